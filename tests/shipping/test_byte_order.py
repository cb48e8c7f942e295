"""The plain C twins give the same results on a big-endian processor."""

import pytest
from support.builder import RELU, Builder
from support.programs import shell
from support.signals import front_end
from support.streaming import lstm

import mcugen

# The toolchain has no big-endian C library, so the program brings its own start and memset, and a core that divides.
MAIN = """
#include "selftest/net_selftest.h"
static net_arena_t arena;
static net_state_t state;

void *memset(void *to, int value, size_t size)
{
    for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = (char)value;
    return to;
}

void _start(void)
{
    register int status __asm__("r0") = net_selftest(&arena, &state, 0);
    __asm__ volatile("mov r7, #1\\nsvc 0" : : "r"(status));
}
"""


def model():
    b = Builder()
    outputs = [lstm(b, b.input((1, 3, 8), scale=4 / 127), 5), front_end(b)]
    for dtype, scale in ("int8", 0.05), ("int16", 0.0002):
        x = b.conv(b.input((1, 7, 6, 3), dtype, scale), 12, activation=RELU)
        x = b.pool(b.binary("ADD", x, b.depthwise(b.conv(x, 12))))
        outputs += [b.dense(b.reshape(x, [1, -1]), 5), b.mean(x, [1, 2])]
    return b.finish(*outputs)


@pytest.mark.parametrize("target", ["host", "cortex-m0plus", "cortex-m4", "cortex-m55", "generic"])
def test_the_selftest_passes(target, tmp_path):
    mcugen.compile(model(), target=target, name="net", selftest=True).write(tmp_path)
    (tmp_path / "main.c").write_text(MAIN)
    flags = "-mbig-endian -mcpu=cortex-a15 -marm -O1 -ffreestanding -nostdlib -DMCUGEN_PORTABLE=1 -I."
    printed = shell(f"arm-none-eabi-gcc {flags} *.c selftest/*.c -o main\nqemu-armeb main\necho passed", tmp_path)
    assert printed.strip() == "passed"

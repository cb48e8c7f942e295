"""The known-answer test passes on right code, and fails on wrong code."""

import re
import shutil

import numpy as np
import pytest
from support.builder import Builder
from support.floats import in_float
from support.programs import DIGITS, ROOT, WARNINGS, calls_libm, delay_line, run_c, shell
from support.streaming import lstm

import mcugen

MAIN = """
#include <stdio.h>
#include "selftest/net_selftest.h"
static net_arena_t arena;
static net_state_t state;
uint32_t ticks = 0xfffffffau;
int main(void) {
    uint32_t cycles = 1;
    const int status = net_selftest(&arena, &state, &cycles);
    printf("%d %lu", status, (unsigned long)cycles);
    return 0;
}
"""


def two_outputs():
    b = Builder()
    x = b.input((1, 16))
    return b.finish(b.dense(x, 8), b.dequantize(b.dense(x, 5)))


def test_a_float_model_without_libm_must_be_exact(tmp_path):
    b = Builder()
    model = in_float(b.finish(b.dense(lstm(b, b.input((1, 3, 5), scale=4 / 127), 6), 4)))
    build = mcugen.compile(model, target="cortex-m4", name="net", selftest=True)
    build.write(tmp_path)
    assert run_c(tmp_path, MAIN) == "0 0"
    (tmp_path / "net.c").write_text(build.files["net.c"].replace("1.0f / 120", "1.0f / 121"))
    assert run_c(tmp_path, MAIN) == "-1 0"


def test_wrong_weights_fail_whichever_output_they_reach(tmp_path):
    build = mcugen.compile(two_outputs(), target="host", name="net", io="keep", selftest=True)
    build.write(tmp_path)
    assert run_c(tmp_path, MAIN) == "0 0"
    source = build.files["net.c"]
    arrays = list(re.finditer(r"MG_DATA int8_t \w+_weights\[\d+\][^;{]*\{([^}]*)\}", source))
    assert len(arrays) == 2
    for array in arrays:
        (tmp_path / "net.c").write_text(f"{source[: array.start(1)]}1{source[array.end(1) :]}")
        assert run_c(tmp_path, MAIN) == "-1 0"


def test_state_that_is_lost_between_runs_fails(tmp_path):
    model = delay_line(np.array([np.nan, np.inf], np.float32), np.arange(3, dtype=np.int16))
    mcugen.compile(model, target="host", name="net", selftest=True).write(tmp_path)
    assert run_c(tmp_path, MAIN) == "0 0"
    assert run_c(tmp_path, MAIN.replace("&state,", "(&state, NULL),"), "-Wno-unused-value") == "1 0"
    assert run_c(tmp_path, MAIN, "'-DNET_BEFORE_STEP(step,layer)=net_reset(state)'") == "-1 0"


def test_a_model_that_calls_libm_may_differ_only_slightly(tmp_path):
    build = mcugen.compile(calls_libm(), target="host", name="net", selftest=True)
    build.write(tmp_path)
    for error, verdict in [("0", "0 0"), ("0.00002f", "0 0"), ("0.001f", "-1 0")]:
        (tmp_path / "mcugen_config.h").write_text(f"#include <math.h>\n#define sinf(x) (sinf(x) + {error})\n")
        assert run_c(tmp_path, MAIN) == verdict


def test_a_clock_of_the_users_own_times_one_run(tmp_path):
    build = mcugen.compile(two_outputs(), target="host", name="net", selftest=True)
    build.write(tmp_path)
    (tmp_path / "mcugen_config.h").write_text("""
        extern uint32_t ticks;
        #define NET_AFTER_STEP(step, layer) ticks += 1000
        #define NET_SELFTEST_CLOCK() ticks
    """)
    assert run_c(tmp_path, MAIN) == f"0 {1000 * len(build._program.steps)}"


@pytest.mark.parametrize(("cpu", "has_counter"), [("cortex-m0plus", False), ("cortex-m4", True)])
def test_it_runs_on_a_core_and_reads_the_counter_only_where_one_exists(tmp_path, cpu, has_counter):
    mcugen.compile(DIGITS, target=cpu, name="net", selftest=True).write(tmp_path)
    (tmp_path / "main.c").write_text(MAIN)
    for file in ("startup.c", "link.ld"):
        shutil.copy(ROOT / "examples/firmware" / file, tmp_path)
    compiler = f"arm-none-eabi-gcc -mcpu={cpu} -O2 -std=c99 {WARNINGS}"
    shell(f"{compiler} -nostartfiles --specs=nano.specs --specs=rdimon.specs -T link.ld *.c selftest/*.c", tmp_path)
    qemu = "qemu-system-arm -M mps2-an386 -display none -nic none -semihosting -kernel a.out 2>/dev/null"
    assert shell(qemu, tmp_path) == "0 0"
    assert ("0xe0001004" in shell(f"{compiler} -E selftest/*.c", tmp_path)) == has_counter

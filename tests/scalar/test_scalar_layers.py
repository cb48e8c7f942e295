"""The tuned C of generic and rv32imc: sums at the ends of their ranges, any compiler, and no unaligned access."""

import re
import shutil
from functools import cache

import numpy as np
import pytest
from support.builder import RELU, VALID, Builder
from support.check import STRICT, assert_same, check, kernels, random_runs, tflm
from support.programs import ROOT, WARNINGS, run_c, shell

import mcugen

TARGETS = ("generic", "rv32imc")
SELFTEST = """
#include "selftest/net_selftest.h"
static net_arena_t arena;
static net_state_t state;
int main(void) { return net_selftest(&arena, &state, 0); }
"""


def rows_that_add_up_to(total, channels, terms, rng):
    """The weights of each row have magnitudes with this sum. The first rows have one sign each."""
    magnitudes = np.full((channels, terms), total // terms) + (np.arange(terms) < total % terms)
    signs = rng.choice([-1, 1], magnitudes.shape)
    signs[0], signs[1] = 1, -1
    return signs * magnitudes


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("pixels", "channels", "terms", "total", "kernel"),
    [
        *((12, 20, 72, total, "tile") for total in (8191, 8192, 8193)),
        (12, 20, 400, 50000, "tile"),
        (12, 3, 72, 8191, "narrow"),
        (12, 3, 72, 8192, "tile"),
        *((1, 20, 520, total, "row") for total in (65535, 65536, 65537)),
    ],
)
def test_sums_at_the_limit_of_a_chain(target, pixels, channels, terms, total, kernel):
    """Neighbouring pixels and channels take opposite extremes, so every borrow between fields happens."""
    b = Builder()
    weights = rows_that_add_up_to(total, channels, terms, b.rng)
    x = b.input((pixels, terms), zero_point=0)
    model = b.finish(b.dense(x, channels, weights=weights, scale=x.scale * 0.012 * total * 1.1, zero_point=0))
    extremes = np.concatenate([np.where(weights > 0, 127, -128), np.where(weights > 0, -128, 127)]).astype(np.int8)
    runs = [[extremes[b.rng.integers(len(extremes), size=pixels)]] for _ in range(30)]
    runs += [[np.tile(extremes[row], (pixels, 1))] for row in (0, 1, channels, channels + 1)]
    build = check(model, target, on=("host",), runs=runs, optimize="speed")
    assert kernels(build)[0].startswith(kernel)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("gain", [2**-12, 0.4, 0.7, 1.0, 3.0, 300.0])
@pytest.mark.parametrize("zero_point", [-128, 5])
def test_every_sum_rounds_as_the_reference_does(target, gain, zero_point):
    """With small weights, outputs sit on and beside ties, on both sides of zero."""
    b = Builder()
    x = b.input((1, 16, 16, 2), zero_point=0)
    small = {"scale": x.scale * 0.008 / gain, "zero_point": zero_point}
    dense = b.conv(x, 16, (1, 1), weights=b.rng.integers(-1, 2, (16, 1, 1, 2)), bias=np.arange(16) - 8, **small)
    planar = b.depthwise(x, weights=b.rng.integers(-1, 2, (1, 3, 3, 2)), bias=[0, 1], **small)
    check(b.finish(dense, planar), target, on=("host",), optimize="speed", passes="none")


@cache
def network(dtype="int8"):
    """Odd sizes and channel counts put tails and unaligned rows in every kernel."""
    b = Builder()
    x = b.conv(b.input((1, 11, 9, 3), dtype, 0.05 if dtype == "int8" else 0.0002), 5, activation=RELU)
    x = b.conv(b.conv(x, 3), 18, activation=RELU)
    y = b.conv(b.depthwise(x, activation=RELU), 18, size=(1, 1))
    features = b.conv(b.pool(b.binary("MUL", b.binary("ADD", x, y), x)), 16, stride=(1, 2))
    pooled = b.pool(b.depthwise(features, (3, 1), padding=VALID, multiplier=2), "AVERAGE", stride=(1, 1))
    return b.finish(features, b.dense(b.reshape(pooled, (1, -1)), 21), b.mean(y, [1, 2]))


@pytest.mark.parametrize("target", TARGETS)
def test_no_layer_of_a_usual_network_is_left_untuned(target):
    build = mcugen.compile(network(), target=target, optimize="speed")
    assert {"narrow", "tile", "depthwise", "row", "pool", "sum"} <= {name.split()[0] for name in kernels(build)}
    assert not any(layer.candidate.untuned for layer in build._program.layers)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("dtype", "mode"), [("int8", "speed"), ("int8", "ram"), ("int16", "speed")])
def test_no_access_is_unaligned(target, dtype, mode, tmp_path):
    """QEMU's RISC-V core does not trap one, so the sanitizer looks. Packed structs would hide one from it."""
    build = mcugen.compile(network(dtype), target=target, name="net", optimize=mode, selftest=True)
    build.write(tmp_path)
    assert shell("cc -E net.c", tmp_path).count("_unaligned(") <= 2, "beyond their two definitions"
    run_c(tmp_path, SELFTEST)


@pytest.mark.parametrize(
    ("compiler", "flags", "target", "dtype"),
    [
        ("riscv64-unknown-elf-gcc", "-O0", "generic", "int8"),
        ("riscv64-unknown-elf-gcc", "-Os -march=rv32imafc -mabi=ilp32f", "rv32imc", "int16"),
        ("riscv64-unknown-elf-gcc", "-O3 -flto", "rv32imc", "int8"),
        ("riscv64-unknown-elf-gcc", "-O2 -march=rv32i -fstack-protector-all", "generic", "int8"),
        ("clang-19", "-O2", "rv32imc", "int8"),
        ("clang-19", "-O1 -fgnuc-version=0", "generic", "int8"),
    ],
)
def test_outputs_are_exact_in_qemu(compiler, flags, target, dtype, monkeypatch):
    monkeypatch.setenv("MCUGEN_RISCV_CC", compiler)
    build = mcugen.compile(network(dtype), target=target, optimize="speed")
    runs = random_runs(build, 2)
    runner = build.on_qemu(cflags=[*STRICT, *flags.split()])
    assert_same(runner.run_many(runs), tflm(network(dtype), runs), flags)
    assert runner.instructions > sum(layer["macs"] for layer in build.manifest["layers"])


def test_generic_needs_no_extension_and_runs_on_a_core_that_traps_unaligned_access(tmp_path):
    mcugen.compile(network(), target="generic", name="net", optimize="speed", selftest=True).write(tmp_path)
    (tmp_path / "main.c").write_text(SELFTEST)
    plain = shell(
        "clang-19 --target=arm-none-eabi -mcpu=cortex-m0 -ffreestanding -fgnuc-version=0 -U__clang__ -E net.c", tmp_path
    )
    assert not re.search(r"__(asm|attribute|builtin(?!_offsetof)|typeof)", plain[plain.index("net_run") :])
    firmware = [f"firmware/{file}" for file in ("board.c", "board.h", "cortex_m.c", "link.ld")]
    for file in firmware:
        shutil.copy(ROOT / file, tmp_path)
    places = "vectors_base=0,--defsym=rom_base=0x400,--defsym=ram_base=0x21000000,--defsym=ram_size=0x100000"
    compiler = "arm-none-eabi-gcc -mcpu=cortex-m0 -O2 -std=c99 -w -nostartfiles --specs=nano.specs -T link.ld"
    shell(f"{compiler} -Wl,--defsym={places} *.c selftest/*.c", tmp_path)
    shell("qemu-system-arm -M mps2-an385 -display none -nic none -semihosting -kernel a.out", tmp_path)


@pytest.mark.parametrize(("fault", "status"), [("", 0), ("-DNET_BEFORE_STEP(step,layer)=*net_input0(arena)^=85", 255)])
def test_the_selftest_runs_on_risc_v(fault, status, tmp_path):
    """With the C library's own start-up code, as in a user's project."""
    mcugen.compile(network(), target="rv32imc", name="net", selftest=True).write(tmp_path)
    (tmp_path / "main.c").write_text(SELFTEST)
    places = "__flash=0x80000000,--defsym=__flash_size=0x100000,--defsym=__ram=0x80100000,--defsym=__ram_size=0x100000"
    library = f"--specs=picolibc.specs --oslib=semihost --crt0=hosted -Wl,--defsym={places}"
    flags = f"-march=rv32imc -mabi=ilp32 -O2 -std=c99 {WARNINGS} {fault and repr(fault)}"
    shell(f"riscv64-unknown-elf-gcc {flags} {library} *.c selftest/*.c", tmp_path)
    shell("qemu-system-riscv32 -M virt -bios none -display none -nic none -semihosting -kernel a.out", tmp_path, status)

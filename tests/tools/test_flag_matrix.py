"""The generated C gives the same bytes under whatever flags a firmware project uses, with interrupts firing."""

import re
from functools import cache

import pytest
from support.builder import RELU, Builder
from support.check import STRICT, assert_same, random_runs, tflm

import mcugen
from mcugen.verify.tools import HOST_CC, Tool, compile_c

GCC, CLANG = "arm-none-eabi-gcc", Tool.find_among(["clang-19", "clang"]) or "clang"
TICKS_BETWEEN_INTERRUPTS = 601  # about 200 instructions

# The first four have instruction sets of their own. The others share theirs, so they take fewer sets of flags.
M0, M3, M4, M55, M7, M23, M33 = (f"cortex-{core}" for core in ("m0plus", "m3", "m4", "m55", "m7", "m23", "m33"))
MATRIX = [
    (GCC, "-O0 -ffixed-r9 -mno-unaligned-access", [M0, M3, M4, M55, M7]),
    (GCC, "-Og -fno-omit-frame-pointer -mfloat-abi=soft", [M0, M3, M4, M55, M33]),
    (GCC, "-Os -mpure-code", [M0, M3, M4, M55, M23]),
    (GCC, "-O2 -mno-unaligned-access", [M0, M3, M4, M55, M7, M23, M33]),
    (GCC, "-O3 -flto -ffixed-r9 -fno-omit-frame-pointer", [M0, M3, M4, M55]),
    (CLANG, "-O0 -ffixed-r9 -mno-unaligned-access", [M0, M3, M4, M55, M23]),
    (CLANG, "-Os -fno-omit-frame-pointer -mpure-code", [M0, M3, M4, M55, M7]),
    (CLANG, "-O3 -mno-unaligned-access", [M0, M4, M55, M33]),
    (CLANG, "-Og -mfloat-abi=soft", [M4]),
    (CLANG, "-O2 -mfloat-abi=softfp", [M55]),
    # A compiler that is not GNU's, and code for a core that lacks what a macro defined as 0 names.
    (CLANG, "-O1 -fgnuc-version=0 -mno-unaligned-access", [M0, M3, M4, M55]),
    (GCC, "-Og -mcpu=cortex-m3 -mfloat-abi=soft -D__ARM_FEATURE_DSP=0 -D__ARM_FEATURE_MVE=0", [M4, M55]),
]


@cache
def network():
    """Odd sizes and channel counts put tails and unaligned rows in every kernel."""
    b = Builder()
    x = b.conv(b.input((1, 11, 9, 3)), 10, activation=RELU)
    y = b.conv(b.depthwise(x, activation=RELU), 10, size=(1, 1))
    features = b.conv(b.pool(b.binary("ADD", x, y)), 16, stride=(1, 2))
    pooled = b.pool(b.depthwise(features), "AVERAGE", stride=(1, 1))
    logits = b.dense(b.reshape(pooled, (1, -1)), 7)
    return b.finish(features, logits, b.softmax(logits))


@cache
def prepared(target):
    build = mcugen.compile(network(), target=target)
    runs = random_runs(build, 3)
    return build, runs, tflm(network(), runs)


@pytest.mark.parametrize(
    ("compiler", "flags", "target"),
    [
        pytest.param(compiler, flags, target, id=f"{target} {'gcc' if compiler == GCC else 'clang'} {flags}")
        for compiler, flags, targets in MATRIX
        for target in targets
    ],
)
def test_outputs_are_exact(compiler, flags, target, monkeypatch):
    monkeypatch.setenv("MCUGEN_ARM_CC", compiler)
    build, runs, expected = prepared(target)
    runner = build.on_qemu(cflags=[*STRICT, *flags.split()])
    records = runner._record(runs, clock_period=TICKS_BETWEEN_INTERRUPTS)
    assert_same([record.outputs for record in records], expected, flags)
    assert runner._interrupts > sum(record.cost for record in records) // 300 > 100


@pytest.mark.parametrize("target", [M0, M3, M4, M55])
def test_a_compiler_without_gnu_extensions_sees_none(target):
    files = prepared(target)[0].files
    text = re.sub(r"# *include.*", "", files["model.h"] + files["model.c"])
    seen = compile_c(HOST_CC.find(), ["-E", "-P", "-undef", "-D__thumb__", "model.c"], {"model.c": text.encode()}, ())
    assert b"model_run" in seen
    assert not re.findall(rb"\b(?:__\w+|asm|typeof)\b", seen)

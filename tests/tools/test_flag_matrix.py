"""The generated C gives the same bytes under whatever flags a firmware project uses, with interrupts firing."""

import re
import subprocess
from functools import cache

import pytest
from support.builder import RELU, Builder
from support.check import STRICT, assert_same, kernels, random_runs, tflm
from support.samples import before_each_step, classifier, with_source

import mcugen
from mcugen.codegen.assembly import Assembly
from mcugen.verify.tools import HOST_CC, Tool, compile_c

GCC, CLANG = "arm-none-eabi-gcc", Tool.find_among(["clang-19", "clang"]) or "clang"
TICKS_BETWEEN_INTERRUPTS = 601  # about 200 instructions

# The first four have instruction sets of their own. The others share one, and stand in for its owner in some rows.
M0, M3, M4, M55, M7, M23, M33 = (f"cortex-{core}" for core in ("m0plus", "m3", "m4", "m55", "m7", "m23", "m33"))
# The modes choose other kernels and plans.
MATRIX = [
    (GCC, "-O0 -ffixed-r9 -mno-unaligned-access", "speed", [M0, M3, M4, M55]),
    (GCC, "-Og -fno-omit-frame-pointer -mfloat-abi=soft", "balanced", [M0, M3, M33, M55]),
    (GCC, "-Os -mpure-code", "balanced", [M0, M3, M4, M55]),
    (GCC, "-Os -mpure-code -mno-unaligned-access", "size", [M0, M4, M55]),
    (GCC, "-O2 -mno-unaligned-access", "ram", [M23, M3, M7, M55]),
    (GCC, "-O3 -flto -ffixed-r9 -fno-omit-frame-pointer", "balanced", [M0, M3, M4, M55]),
    (CLANG, "-O0 -ffixed-r9 -mno-unaligned-access", "balanced", [M0, M3, M4, M55]),
    (CLANG, "-Os -fno-omit-frame-pointer -mpure-code", "speed", [M23, M7, M55]),
    (CLANG, "-O3 -mno-unaligned-access", "balanced", [M0, M3, M33, M55]),
    (CLANG, "-O3", "size", [M3, M55]),
    (CLANG, "-Og -mfloat-abi=soft", "ram", [M4]),
    (CLANG, "-O2 -mfloat-abi=softfp", "ram", [M55]),
    # Checks that need symbols from the firmware.
    (GCC, "-O2 -fstack-protector-strong -ftrapv -funwind-tables -D_FORTIFY_SOURCE=2", "balanced", [M0]),
    (GCC, "-O2 -fstack-protector-all -flto", "balanced", [M4]),
    (CLANG, "-O2 -fstack-protector-all", "balanced", [M55]),
    # A compiler that is not GNU's.
    (CLANG, "-O1 -fgnuc-version=0 -mno-unaligned-access", "balanced", [M0, M4, M55]),
    # A core that lacks what a macro defined as 0 names.
    (GCC, "-Og -mcpu=cortex-m3 -mfloat-abi=soft -D__ARM_FEATURE_DSP=0 -D__ARM_FEATURE_MVE=0", "balanced", [M4, M55]),
]


def uses_assembly(flags, target):
    """Soft float turns Helium off."""
    return not re.search("gnuc-version=0|FEATURE_DSP=0" + r"|abi=soft\b" * (target == M55), flags)


@cache
def network():
    """Odd sizes and channel counts put tails and unaligned rows in every kernel."""
    b = Builder()
    x = b.conv(b.input((1, 11, 9, 3)), 10, activation=RELU)
    y = b.conv(b.depthwise(x, activation=RELU), 10, size=(1, 1))
    features = b.conv(b.pool(b.binary("ADD", x, y)), 16, stride=(1, 2))
    pooled = b.pool(b.depthwise(features), "AVERAGE", stride=(1, 1))
    logits = b.dense(b.reshape(pooled, (1, -1)), 7)
    wide = b.conv(b.input((1, 8, 8, 16)), 16)  # large enough for Winograd to pay
    return b.finish(features, logits, b.softmax(logits), wide)


def routines(build):
    return [routine for layer in build._program.layers for routine in layer.function.routines]


@cache
def prepared(target, mode="balanced"):
    """With -DASSEMBLY=1, the C compiles only if every tuned loop is assembly; with 0, only if one is not."""
    build = mcugen.compile(network(), target=target, optimize=mode)
    guards = {routine.instruction_set.guard for routine in routines(build)}
    assert guards or mode == "size"  # plain C is often the smallest
    check = f"#if defined(ASSEMBLY) && ASSEMBLY != ({' && '.join(sorted(guards))})\n#error wrong twin\n#endif\n"
    if guards:
        with_source(build, lambda source: source + check)
    runs = random_runs(build, 2)
    return build, runs, tflm(network(), runs)


@pytest.mark.parametrize(
    ("compiler", "flags", "mode", "target"),
    [
        pytest.param(compiler, flags, mode, target, id=f"{target} {'gcc' if compiler == GCC else 'clang'} {flags}")
        for compiler, flags, mode, targets in MATRIX
        for target in targets
    ],
)
def test_outputs_are_exact(compiler, flags, mode, target, monkeypatch):
    monkeypatch.setenv("MCUGEN_ARM_CC", compiler)
    build, runs, expected = prepared(target, mode)
    runner = build.on_qemu(cflags=[*STRICT, *flags.split(), f"-DASSEMBLY={uses_assembly(flags, target):d}"])
    records = runner._record(runs, clock_period=TICKS_BETWEEN_INTERRUPTS)
    assert_same([record.outputs for record in records], expected, flags)
    assert runner._interrupts > sum(record.cost for record in records) // 300 > 100


@pytest.mark.parametrize(
    ("target", "mode"), [(M3, "speed"), (M4, "speed"), (M4, "balanced"), (M7, "ram"), (M55, "speed")]
)
def test_without_unaligned_access_only_the_packing_of_inputs_falls_back_to_c(target, mode):
    loose = {r.role for r in routines(prepared(target, mode)[0]) if "MG_ASM_UNALIGNED" in Assembly(r).guards}
    assert loose <= {"pack"}


def test_a_smashed_stack_is_reported():
    smash = "{ volatile char bytes[8], *volatile at = bytes; for (int i = 0; i < 12; i++) at[i] = 1; }"
    build = before_each_step(mcugen.compile(classifier("int8"), target=M4), smash)
    with pytest.raises(mcugen.RunError, match="stack protector"):
        build.on_qemu(cflags=["-fstack-protector-strong"]).run_many(random_runs(build, 2))


def test_the_matrix_reaches_winograd_and_streams():
    assert "winograd" in kernels(prepared(M4, "speed")[0])
    assert any(step.rows for step in prepared(M7, "ram")[0]._program.steps)


@pytest.mark.parametrize("target", [M0, M3, M4, M55])
def test_a_compiler_without_gnu_extensions_sees_none(target):
    files = prepared(target)[0].files
    text = re.sub(r"# *include.*", "", files["model.h"] + files["model.c"])
    seen = compile_c(HOST_CC.find(), ["-E", "-P", "-undef", "-D__thumb__", "model.c"], {"model.c": text.encode()}, ())
    assert b"model_run" in seen
    assert not re.findall(rb"\b(?:__\w+|asm|typeof)\b", seen)


@pytest.mark.parametrize("compiler", [[GCC], [CLANG, "--target=arm-none-eabi", "-ffreestanding"]], ids=["gcc", "clang"])
def test_a_fall_back_to_plain_c_is_announced_without_breaking_werror(compiler):
    prepared(M4)[0].write("out")

    def notices(*flags):
        command = [*compiler, *STRICT, "-mthumb", "-fsyntax-only", *flags, "out/model.c"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert "plain C" in notices("-mcpu=cortex-m3")
    assert notices("-mcpu=cortex-m4") == notices("-mcpu=cortex-m3", "-DMCUGEN_PORTABLE=1") == ""

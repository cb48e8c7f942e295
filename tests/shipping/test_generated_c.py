"""The generated C as a product: people read it, check it, compile it as C++ and debug it."""

import re
import shlex
from functools import cache

import pytest
from support import control, streaming
from support.builder import RELU, Builder
from support.check import random_runs
from support.floats import in_float
from support.programs import DIGITS, ROOT, shell

import mcugen
from mcugen.emit.folding import folded
from mcugen.verify import qemu

CORES = {
    "cortex-m0plus": "-mcpu=cortex-m0plus",
    "cortex-m4": "-mcpu=cortex-m4 -mfloat-abi=hard",
    "cortex-m55": "-mcpu=cortex-m55 -mfloat-abi=hard",
}
TARGETS = [*CORES, "host"]


def image():
    b = Builder()
    x = b.conv(b.input((1, 11, 9, 3)), 10, activation=RELU)
    y = b.conv(b.depthwise(x, activation=RELU), 10, size=(1, 1))
    features = b.conv(b.pool(b.binary("ADD", x, y)), 8, stride=(1, 2))
    return b.finish(b.softmax(b.dense(b.mean(features, [1, 2]), 7)))


def axes_of_one():
    """Where loops of one turn and factors of 1 would come from. It also has state, int16 and a loop."""
    b = Builder()
    x = b.conv(b.depthwise(b.input((1, 1, 5, 1)), size=(1, 3)), 1, size=(1, 1))
    wide = b.dense(b.input((1, 1), "int16", 0.0002), 1)
    cells = streaming.lstm(b, b.input((1, 1, 3), scale=4 / 127), 1)
    looped = control.repeat(
        b, 3, lambda turn, value: [b.binary("MUL", value, value, scale=value.scale)], [b.input((1, 4))]
    )
    return b.finish(b.pad(b.pool(x, size=(1, 2)), [(0, 0), (0, 0), (1, 0), (0, 0)]), wide, cells, looped[-1])


MODELS = {
    "image": (image, {}),
    "streamed": (image, {"optimize": "ram", "ports": "external"}),
    "float": (lambda: in_float(image()), {}),
    "axes of one": (axes_of_one, {}),
}
every_build = pytest.mark.parametrize(("target", "model"), [(target, model) for target in TARGETS for model in MODELS])


@cache
def built(target, model):
    make, options = MODELS[model]
    return mcugen.compile(make(), target=target, **options)


def code_of(build):
    """From the run function to the data, without comments."""
    source = build.files["model.c"]
    code = source[source.index("MG_CODE int model_run") :].partition("MG_BEGIN_DATA")[0]
    return re.sub(r"/\*.*?\*/", "", code, flags=re.S)


_END = r"u?(?![\w.])"
RESIDUE = {
    "a factor of 0 or 1": rf"[*/]=? [01]{_END}|(?<![\w.])(?<!- )[01]u? \* ",
    "a term or shift of 0": rf"(?:[-+|^]|<<|>>)=? 0{_END}|[(\[]0u? \+ ",
    "a loop of one turn": r"for \(\w+ (\w+) = 0; \1 < (?:1;|(\d+); \1 \+= \2\))",
    "a routine's loop of one turn": r"\b(\w+) = 1;\s+do \{[^{}]*\} while \(--\1\b",
    "a sure condition": r"\b(?:if|while) \(\d+\)",
    "an empty block": r"\{\s*\}",
    "a copy to itself": r'(?m)^\s*(\w+) = \1;|"movs? (\w+), \2\\n"',
    "a step of 0": r'"(?:add|sub)[sw]? (\w+), (?:\1, )?#0\\n"',
    "the same cast twice": r"(\(\w+_t\))\1",
    "a comment inside an instruction": r'(?m)^\s*".*(?:@|//).*"$',
    "a long line": r"(?m)^.{121,}",
}


@every_build
def test_there_is_no_residue(target, model):
    code = code_of(built(target, model))
    found = {name: match[0] for name, pattern in RESIDUE.items() if (match := re.search(pattern, code))}
    assert found == {}


@every_build
def test_only_what_is_unused_is_cast_to_void(target, model):
    for body in re.findall(r"^\{\n(.*?)^\}", code_of(built(target, model)), re.M | re.S):
        plain = body.rpartition("#else")[2]
        for name in re.findall(r"\(void\)(\w+);", plain):
            assert len(re.findall(rf"\b{name}\b", plain)) == 1, name


@every_build
def test_assembly_and_twins_compile_as_cpp_with_no_unused_variable(tmp_path, target, model):
    built(target, model).write(tmp_path)
    strict = "-x c++ -std=c++11 -Wall -Wextra -Werror -DMODEL_STEPPING=1 -fsyntax-only model.c"
    shell(f"g++ {strict}", tmp_path)
    if target in CORES:
        assert shell(f"arm-none-eabi-gcc -mthumb {CORES[target]} {strict}", tmp_path) == ""


def test_a_folded_line_hangs_and_breaks_between_arguments():
    arguments = [f'MG_AT(int8_t, memory, {offset}, "a, b")' for offset in range(8)]
    first, *others = folded(f"    layer({', '.join(arguments)});").split("\n")
    assert [line[:18] for line in others] == [" " * 12 + "MG_AT("] * 2
    assert " ".join([first, *map(str.strip, others)]) == f"    layer({', '.join(arguments)});"


def test_a_line_with_no_other_space_breaks_after_its_assignment():
    value = "(int8_t)convert(" * 6 + "sum" + ")" * 6
    assert folded(f"    output[channel] = {value};").split("\n") == ["    output[channel] =", f"{' ' * 12}{value};"]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("model", [DIGITS, ROOT / "examples/digits/redraw.tflite"], ids=lambda path: path.stem)
def test_cppcheck_finds_no_error_and_no_unread_variable(tmp_path, target, model):
    mcugen.compile(model, target=target, name="model").write(tmp_path)
    (tmp_path / "control.c").write_text("int f(void) { int a[2] = {0}, unread = 1; unread = 2; return a[2]; }\n")
    # With a macro given, it checks that one configuration: the twins.
    options = "--enable=style --platform=unix32 --quiet -DMCUGEN_PORTABLE=1 --template='{file} {severity} {id} {line}'"
    findings = shell(f"cppcheck {options} model.c control.c", tmp_path).splitlines()
    serious = [line.split() for line in findings if re.search(" (error|unreadVariable|unusedVariable) ", line)]
    assert [words for words in serious if words[0] != "control.c"] == []
    assert {"arrayIndexOutOfBounds", "unreadVariable"} <= {words[2] for words in serious}


@pytest.mark.parametrize(
    ("target", "flags"), [*((core, "-O2") for core in CORES), ("cortex-m4", "-Og -fno-omit-frame-pointer")]
)
def test_a_backtrace_from_inside_each_routine_reaches_the_run_function(monkeypatch, target, flags):
    build = built(target, "image")
    lines = build.files["model.c"].split("\n")
    statements = [number for number, line in enumerate(lines, 1) if line == "    __asm__ volatile("]
    assert statements and any("MG_LOCALS(" in line for line in lines if line.startswith(" "))
    original, printed = qemu.call, []

    def under_gdb(command, folder, timeout):
        stub = shlex.join([*command, "-semihosting-config", "target=native", "-S", "-gdb", "stdio"])
        script = [
            "set print frame-arguments none",
            f"target remote | exec {stub}",
            *(f"tbreak model.c:{number}" for number in statements),
        ]
        script += ["continue", "stepi 6", "backtrace"] * len(statements)
        (folder / "script").write_text("\n".join([*script, "kill"]))
        # QEMU may close the pipe before it answers `kill`, so gdb's status says nothing.
        printed.append(shell("gdb-multiarch -nx -batch -x script ../model.elf || true", folder))
        return original(command, folder, timeout)

    monkeypatch.setenv("MCUGEN_ARM_CC", "arm-none-eabi-gcc")
    runner = build.on_qemu(cflags=["-g", *flags.split()])
    monkeypatch.setattr(qemu, "call", under_gdb)
    runner.run_many(random_runs(build, 1))
    traces = re.findall(r"^#0 .*model\.c:(\d+)\n#1 .* in (\w+) .*\n#2 .* in (\w+) ", printed[0], re.M)
    assert sorted(int(line) for line, _, _ in traces) == statements, printed[0]
    assert all(re.match(r"layer\d|mg_shared", layer) and run == "model_run" for _, layer, run in traces), printed[0]

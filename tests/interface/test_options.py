"""The macros that act when the source is compiled."""

import re

import numpy as np
import pytest
from support.builder import Builder
from support.check import tflm
from support.programs import DIGITS, WARNINGS, classifier, delay_line, run_c, shell

import mcugen

GCC = "arm-none-eabi-gcc"
CLANG = "clang-19 --target=arm-none-eabi -ffreestanding"


@pytest.mark.parametrize("compiler", [GCC, CLANG])
@pytest.mark.parametrize(
    ("target", "flags", "is_slow"),
    [
        ("cortex-m4", "-mcpu=cortex-m4", False),
        ("cortex-m4", "-mcpu=cortex-m3", True),
        ("cortex-m4", "-mcpu=cortex-m4 -mbig-endian", True),
        ("cortex-m4", "-mcpu=cortex-m3 -DMCUGEN_PORTABLE=0", True),
        ("cortex-m4", "-mcpu=cortex-m3 -DMCUGEN_PORTABLE", False),
        ("cortex-m55", "-mcpu=cortex-m55 -mfloat-abi=hard", False),
        ("cortex-m55", "-mcpu=cortex-m55 -mfloat-abi=soft", True),
        ("host", "-mcpu=cortex-m4", True),
        ("host", "-mcpu=cortex-a7", False),
        ("generic", "-mcpu=cortex-m4", False),
    ],
)
def test_losing_the_assembly_is_said_and_is_no_error(tmp_path, compiler, target, flags, is_slow):
    mcugen.compile(classifier(), target=target, name="net").write(tmp_path)
    said = shell(f"{compiler} -std=c99 {WARNINGS} {flags} -fsyntax-only net.c", tmp_path)
    assert "slower plain C" in said and "--target generic" in said if is_slow else said == ""


@pytest.mark.parametrize("target", ["host", "cortex-m4"])
@pytest.mark.parametrize(
    ("command", "is_refused"),
    [
        (GCC, True),
        (CLANG, True),
        (f"{GCC} -DMCUGEN_PORTABLE=1", True),
        (f"{GCC} -mcpu=arm7tdmi -DMCUGEN_ARM_STATE=1", False),
        (f"{GCC} -mcpu=arm1176jzf-s", False),
        (f"{GCC} -mcpu=cortex-r5 -marm", False),
        ("clang-19 --target=armv4t-linux-gnueabi -ffreestanding", False),
    ],
)
def test_a_forgotten_mcpu_is_an_error_with_the_cure(tmp_path, target, command, is_refused):
    mcugen.compile(classifier(), target=target, name="net").write(tmp_path)
    said = shell(f"{command} {WARNINGS} -Wundef -fsyntax-only net.c", tmp_path, status=int(is_refused))
    assert ("Give it your application's -mcpu" in said) == is_refused


def test_a_desktop_compiler_says_nothing(tmp_path):
    mcugen.compile(classifier(), target="cortex-m4", name="net").write(tmp_path)
    assert shell(f"gcc -std=c99 {WARNINGS} -Wundef -fsyntax-only net.c", tmp_path) == ""


@pytest.mark.parametrize("compiler", [GCC, CLANG])
@pytest.mark.parametrize("model", [DIGITS, delay_line(np.arange(40, dtype=np.int8))], ids=["digits", "streaming"])
def test_sections_take_all_code_and_weights(tmp_path, compiler, model):
    mcugen.compile(model, target="cortex-m4", name="net").write(tmp_path)
    (tmp_path / "mcugen_config.h").write_text('#define NET_CODE_SECTION ".itcm"\n#define NET_WEIGHTS_SECTION ".qspi"\n')
    shell(f"{compiler} -mcpu=cortex-m4 -O2 -ffunction-sections -fdata-sections {WARNINGS} -c net.c", tmp_path)
    used = re.findall(r"^(\.\S+) +[1-9]", shell("arm-none-eabi-size -A net.o", tmp_path), re.M)
    assert {name for name in used if not name.startswith((".ARM", ".comment", ".llvm"))} == {".itcm", ".qspi"}


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_weights_are_placed_by_layer_or_by_size(tmp_path, compiler):
    b = Builder()
    y = b.input((1, 64))
    for width in (100, 8, 24, 90, 80):
        y = b.dense(y, width)
    mcugen.compile(b.finish(y), target="cortex-m4", name="net").write(tmp_path)

    def sections(**macros):
        (tmp_path / "mcugen_config.h").write_text("".join(f"#define NET_{k} {v}\n" for k, v in macros.items()))
        shell(f"{compiler} -mcpu=cortex-m4 -O0 {WARNINGS} -Wundef -c net.c", tmp_path)
        found = re.findall(r" O (\S+)\s+\w+ layer(\d)_", shell("arm-none-eabi-objdump -t net.o", tmp_path))
        return [section for _, section in sorted({(layer, section) for section, layer in found})]

    large, rest = {"WEIGHTS_SECTION_LARGE": '".qspi"'}, {"WEIGHTS_SECTION": '".rest"'}
    assert sections(**large) == [".qspi", ".rodata", ".rodata", ".rodata", ".qspi"]
    placed = sections(**large, **rest, LARGE_WEIGHTS_SIZE="2 * 1024", WEIGHTS_SECTION_LAYER4='".fast"')
    assert placed == [".qspi", ".rest", ".rest", ".qspi", ".fast"]


@pytest.mark.parametrize("options", [{}, {"optimize": "ram"}, {"optimize": "ram", "ports": "external"}])
def test_a_hook_sees_what_each_step_wrote(tmp_path, options):
    b = Builder()
    tensors = [b.input((1, 24, 6, 4), zero_point=5)]
    for channels in (8, 16, 4):
        tensors.append(b.conv(tensors[-1], channels))
    build = mcugen.compile(b.finish(tensors[-1]), target="cortex-m4", name="net", **options)
    build.write(tmp_path)
    assert len(build._program.steps) > 3 or not options
    (tmp_path / "mcugen_config.h").write_text("""
        void dump(int layer, const void *address, size_t size);
        #define NET_STEP_WROTE(step, layer, address, size) dump(layer, address, size)
    """)
    external = "static net_input0_t x; static net_output0_t y; return net_run_external(&arena, 0, x.values, y.values);"
    source = f"""
        #include <stdio.h>
        #include "net.h"
        static net_arena_t arena;
        void dump(int layer, const void *address, size_t size)
        {{
            for (size_t i = 0; i < size; i++) printf("%d %d ", layer, ((const int8_t *)address)[i]);
        }}
        int main(void) {{ {external if "ports" in options else "return net_run(&arena, NULL);"} }}
    """
    layers, values = np.array(run_c(tmp_path, source).split(), int).reshape(-1, 2).T
    for layer, tensor in enumerate(tensors[1:]):
        (expected,) = tflm(b.finish(tensor), [[np.zeros(tensors[0].shape, np.int8)]])[0]
        np.testing.assert_array_equal(values[layers == layer], expected.ravel())


def test_hooks_come_from_the_config_header(tmp_path):
    build = mcugen.compile(classifier(), target="host", name="net")
    build.write(tmp_path)
    (tmp_path / "mcugen_config.h").write_text("""
        #include <stdio.h>
        #define NET_BEFORE_STEP(step, layer) printf("(%d %d", (int)(step), (int)(layer))
        #define NET_AFTER_STEP(step, layer) printf(" %d)", (int)(step))
    """)
    source = '#include "net.h"\nstatic net_arena_t arena;\nint main(void) { return net_run(&arena, NULL); }\n'
    calls = "".join(f"({index} {step.layer.index} {index})" for index, step in enumerate(build._program.steps))
    assert run_c(tmp_path, source) == calls != ""
    assert run_c(tmp_path, source, "-DMCUGEN_CONFIG=0") == ""
    (tmp_path / "mcugen_config.h").unlink()
    assert "mcugen_config.h" in shell("gcc -DMCUGEN_CONFIG=1 -fsyntax-only net.c", tmp_path, status=None)


@pytest.mark.parametrize(("flags", "step"), [("", []), ("-DNET_STEPPING=0", []), ("-DNET_STEPPING", ["net_step"])])
def test_only_the_documented_functions_are_exported(tmp_path, flags, step):
    mcugen.compile(classifier(), target="cortex-m4", name="net").write(tmp_path)
    symbols = shell(f"{GCC} -mcpu=cortex-m4 -O2 {flags} -c net.c && arm-none-eabi-nm net.o", tmp_path)
    assert re.findall(r" [A-TV-Zbd] (\w+)", symbols) == ["net_reset", "net_run", *step]


def test_external_ports_step_as_they_run_and_refuse_what_they_must(tmp_path):
    mcugen.compile(DIGITS, target="cortex-m4", name="net", ports="external", optimize="ram").write(tmp_path)
    source = """
        #include <stdio.h>
        #include <string.h>
        #include "net.h"
        static net_arena_t arena;
        static const net_input0_t image = {{3, 100, -7, 90, 127, 127}};
        int main(void) {
            net_output0_t ran = {{1}}, stepped = {{2}};
            int status = net_run_external(&arena, NULL, image.values, ran.values);
            memset(&arena, 0x5a, sizeof arena);
            for (uint32_t step = 0; step < NET_STEP_COUNT; step++)
                status |= net_step_external(&arena, NULL, step, image.values, stepped.values);
            printf("%d %d", status, memcmp(ran.values, stepped.values, NET_OUTPUT0_SIZE));
            return net_step_external(&arena, NULL, NET_STEP_COUNT, image.values, ran.values) != NET_ERROR_INDEX ||
                   net_run_external(&arena, NULL, image.values + 1, ran.values) != NET_ERROR_ALIGNMENT ||
                   net_run_external(&arena, NULL, image.values, ran.values + 2) != NET_ERROR_ALIGNMENT;
        }
    """
    assert run_c(tmp_path, source, "-DNET_STEPPING") == "0 0"

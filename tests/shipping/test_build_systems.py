"""What the docs' own examples leave out: awkward paths, several models, changing models, and library formats."""

import json
import shutil

import pytest
from support.programs import DIGITS, calls_libm, classifier, shell

import mcugen

PROJECT = "cmake_minimum_required(VERSION 3.18)\nproject(app C)\nadd_executable(app main.c)\n"
MODULE = """
execute_process(COMMAND mcugen cmake-module OUTPUT_VARIABLE module OUTPUT_STRIP_TRAILING_WHITESPACE)
include("${module}")
"""
SHOW_HASH = """
#include <stdio.h>
#include "selftest/net_selftest.h"
static net_arena_t arena;
int main(void) { printf("%08x", NET_BUILD_HASH); return net_selftest(&arena, NULL, NULL); }
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my données [2]"
    folder.mkdir()
    (folder / "main.c").write_text(SHOW_HASH)
    return folder


def hash_of(model, **options):
    return mcugen.compile(model, target="cortex-m4", name="net", **options).manifest["build_hash"]


def test_add_subdirectory_gives_every_model_in_the_folder(project):
    folder = project / "modèles ici"
    mcugen.compile(calls_libm(), target="cortex-m4", name="net", selftest=True, library=True).write(folder)
    mcugen.compile(classifier(), target="cortex-m4", name="other").write(folder)
    (folder / "toolchain.cmake").write_text("message(FATAL_ERROR mine)")
    links = "target_link_libraries(app mcugen_net mcugen_other)\n"
    (project / "CMakeLists.txt").write_text(f'{PROJECT}add_subdirectory("{folder.name}")\n{links}')
    shell("cmake -B build && cmake --build build", project)
    assert shell("build/app", project) == hash_of(calls_libm())


def test_mcugen_add_model_follows_the_model_and_the_options(project):
    def configure(options):
        call = f'mcugen_add_model(net MODEL "mon modèle.tflite" TARGET cortex-m4 SELFTEST {options})\n'
        (project / "CMakeLists.txt").write_text(f"{PROJECT}{MODULE}{call}target_link_libraries(app mcugen_net)\n")
        shell("cmake -B build", project)

    def build():
        return shell("cmake --build build", project).count("Generating C"), shell("build/app", project)

    model = project / "mon modèle.tflite"
    model.write_bytes(calls_libm())
    configure("")
    assert build() == (1, hash_of(model))
    assert build() == (0, hash_of(model))
    shutil.copyfile(DIGITS, model)
    assert build() == (1, hash_of(DIGITS))
    configure("OPTIONS --io keep")
    assert build() == (1, hash_of(DIGITS, io="keep"))
    model.write_bytes(b"")
    assert "mcugen: error" in shell("cmake --build build", project, status=None)


CPU = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard"
FROM_FOLDER = "add_subdirectory(net)"
FROM_MODEL = f"{MODULE}mcugen_add_model(net MODEL net.tflite TARGET cortex-m4 SELFTEST)"


@pytest.mark.parametrize(
    ("add_model", "set_flags"),
    [
        (FROM_MODEL, f"target_compile_options(app PRIVATE {CPU})"),
        (FROM_FOLDER, f'set_target_properties(app PROPERTIES COMPILE_FLAGS "{CPU}")'),
        (
            FROM_FOLDER,  # as Zephyr does it
            f'add_library(os INTERFACE)\ntarget_compile_options(os INTERFACE "$<$<COMPILE_LANGUAGE:C>:SHELL:{CPU}>")\n'
            "target_link_libraries(app os)",
        ),
    ],
    ids=["options", "legacy flags", "interface library"],
)
def test_cpu_flags_on_a_target_are_an_error_until_the_library_takes_them(project, add_model, set_flags):
    (project / "net.tflite").write_bytes(classifier())
    mcugen.compile(classifier(), target="cortex-m4", name="net", selftest=True).write(project / "net")
    (project / "config").mkdir()
    (project / "config/mcugen_config.h").write_text("#define NET_STEPPING WANTED")
    (project / "CMakeLists.txt").write_text(
        f"{PROJECT}{add_model}\n{set_flags}\ntarget_link_libraries(app mcugen_net)\n"
        "target_include_directories(app PRIVATE config)\ntarget_compile_definitions(app PRIVATE WANTED=1)\n"
    )
    cross = "-DCMAKE_SYSTEM_NAME=Generic -DCMAKE_C_COMPILER=arm-none-eabi-gcc -DCMAKE_C_COMPILER_WORKS=1"
    build = "cmake --build build --target mcugen_net"
    assert "set(MCUGEN_FLAGS_FROM" in shell(f"cmake -B build {cross} && {build}", project, status=None)
    assert "plain C" not in shell(f"cmake -B build -DMCUGEN_FLAGS_FROM=app && {build}", project)
    facts = shell("find build -name libmcugen_net.a | xargs arm-none-eabi-readelf -As", project)
    assert facts.count("Tag_CPU_arch: v7E-M") == facts.count("Tag_ABI_VFP_args") == 2
    assert "net_step" in facts


def test_mcugen_add_model_explains_a_wrong_call(project):
    (project / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.18)\n{MODULE}mcugen_add_model(net x)\n")
    assert "MODEL <file> TARGET" in shell("cmake -P CMakeLists.txt", project, status=None)


@pytest.mark.parametrize("library", [False, True])
def test_the_make_fragment_names_every_source(project, library):
    mcugen.compile(calls_libm(), target="cortex-m4", name="net", selftest=True, library=library).write(project / "ml")
    rule = "app: main.c $(NET_SOURCES) $(NET_HEADER)\n\t$(CC) $(NET_CPPFLAGS) $(filter %.c,$^) $(NET_LDLIBS) -o $@\n"
    (project / "Makefile").write_text(f"include ml/net.mk\n{rule}")
    assert shell("make -s && ./app", project) == hash_of(calls_libm())


# An Arduino board that is this computer.
DESKTOP = {
    "boards.txt": "pc.name=PC\npc.build.core=pc\npc.build.board=PC\n",
    "platform.txt": """name=Desktop
version=1.0.0
recipe.c.o.pattern=gcc -c -Wall -Wextra -Werror {includes} "{source_file}" -o "{object_file}"
recipe.cpp.o.pattern=g++ -c -Wall -Wextra -Werror {includes} "{source_file}" -o "{object_file}"
recipe.preproc.macros=g++ -w -x c++ -E -CC {includes} "{source_file}" -o "{preprocessed_file_path}"
recipe.ar.pattern=ar rcs "{archive_file_path}" "{object_file}"
recipe.c.combine.pattern=g++ {object_files} "{archive_file_path}" -o "{build.path}/sketch.elf"
""",
    "cores/pc/Arduino.h": """#include <stdio.h>
struct Port {
    void begin(long) const {}
    void print(const char *text) const { fputs(text, stdout); }
    void println(unsigned long number) const { printf("%lu\\n", number); }
};
static const Port Serial;
inline void delay(long) {}
""",
    "cores/pc/main.cpp": "void setup();\nvoid loop();\nint main() { setup(); loop(); }\n",
}


@pytest.mark.parametrize("ports", ["arena", "external"])
def test_arduino_builds_the_librarys_sketch(tmp_path, ports):
    for path, text in DESKTOP.items():
        (tmp_path / "hardware/test/desktop" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "hardware/test/desktop" / path).write_text(text)
    build = mcugen.compile(DIGITS, target="cortex-m4", library=True, selftest=True, ports=ports)
    build.write(tmp_path / "libraries/digits")
    said = shell(
        'mkdir build tools && arduino-builder -hardware /usr/share/arduino-builder -hardware "$PWD/hardware" '
        '-tools tools -libraries "$PWD/libraries" -fqbn test:desktop:pc -build-path "$PWD/build" '
        "libraries/digits/examples/selftest/selftest.ino",
        tmp_path,
    )
    assert "warning" not in said.lower()
    assert shell("build/sketch.elf", tmp_path) == "digits passed. Cycles: 0\n"


def test_platformio_accepts_the_manifest(tmp_path):
    from platformio.package.manifest.parser import ManifestParserFactory
    from platformio.package.manifest.schema import ManifestSchema

    build = mcugen.compile(DIGITS, target="cortex-m4", library=True, selftest=True)
    build.write(tmp_path)
    parsed = ManifestParserFactory.new_from_dir(str(tmp_path)).as_dict()
    assert "license" not in parsed  # the schema would go online to check one
    checked = ManifestSchema().load_manifest(parsed)
    assert (checked["name"], checked["headers"]) == ("digits", ["digits.h"])
    assert checked["version"] == json.loads(build.files["library.json"])["version"]
    assert (tmp_path / "src/digits.h").exists()

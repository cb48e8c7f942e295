"""Names come from outside, and must never become code."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.builder import Builder
from support.programs import DIGITS, WARNINGS, classifier, run_c, shell

import mcugen
from mcugen.emit import identifier

HOSTILE = [
    '*/ #error no /*"',
    "line\n#error no\r\n",
    "splice\\",
    "trigraph??/",
    '"); abort(); ("',
    "{{ 1 + 1 }} {% endfor %} %s ${PATH}",
    "é\N{RIGHT-TO-LEFT OVERRIDE}\x1b[2J\x017",
    "a\0hash\0b",
    "NAN mg_load32 #include <math.h>",
    "é" * 2000,
]


def test_hostile_tensor_names_stay_text(tmp_path):
    b = Builder()
    model = b.finish(*(b.dense(b.input((1, 4), name=name), 2) for name in HOSTILE))
    build = mcugen.compile(model, target="host", name="net", selftest=True)
    build.write(tmp_path)
    shown = "".join(f"SHOW(NET_INPUT{index}_NAME)" for index in range(len(HOSTILE)))
    source = f"""
        #include <stdio.h>
        #include "net.h"
        #define SHOW(s) for (size_t i = 0; i + 1 < sizeof s; i++) printf("%02x", s[i] & 255); puts("");
        int main(void) {{ {shown} }}
    """
    assert list(map(bytes.fromhex, run_c(tmp_path, source).split())) == [name.encode()[:500] for name in HOSTILE]
    assert [port["name"] for port in json.loads(build.files["net.json"])["inputs"]] == HOSTILE
    assert all(re.fullmatch("[ -~\n]*", text) for text in build.files.values())


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("kws", "kws"),
        ("My-Model v2.1", "My_Model_v2_1"),
        ("détecteur", "detecteur"),
        ("3d", "model_3d"),
        ("模型", "model"),
        ("../../x", "x"),
        ("_private__name_", "private_name"),
        ("int", "int"),
        ("Signal", "model_Signal"),
        ("mg_copy", "model_mg_copy"),
        ("layers", "layers"),
    ],
)
def test_names_become_identifiers(text, name):
    assert identifier(text) == name


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.text() | st.text("mg_layer01 "))
def test_any_text_gives_a_name_that_is_then_kept(text):
    name = identifier(text)
    assert re.fullmatch("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name)
    assert identifier(name) == name


def test_awkward_model_names_link_into_one_program(tmp_path):
    wanted = [
        "int",
        "class",
        "restrict",
        "main",
        "stdint",
        "stddef",
        "math",
        "features",
        "time",
        "mg",
        "layer0",
        "mcugen_config",
        "library",
        "same",
    ]
    builds = [mcugen.compile(classifier(), target="cortex-m4", name=name, selftest=True) for name in wanted]
    for build in builds:
        build.write(tmp_path / "models")
    includes = "".join(f'#include "selftest/{build.name}_selftest.h"\n' for build in builds)
    calls = " || ".join(f"{build.name}_selftest(&arena, 0, 0)" for build in builds)
    (tmp_path / "main.cpp").write_text(
        f"#include <cmath>\n#include <ctime>\n{includes}int_arena_t arena;\nint main() {{ return {calls}; }}\n"
    )
    compile_c = f"gcc -std=c99 {WARNINGS} -Imodels -c models/*.c models/selftest/*.c"
    shell(f"{compile_c} && g++ {WARNINGS} -Imodels main.cpp *.o && ./a.out", tmp_path)


def test_the_command_says_when_it_changes_a_name(tmp_path):
    assert "are named model_math" in shell(f"mcugen build '{DIGITS}' --target host --name math", tmp_path)
    assert (tmp_path / "generated/model_math/model_math.h").exists()

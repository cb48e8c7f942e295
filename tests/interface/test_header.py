"""What the header promises, seen from C and C++."""

import hashlib

import numpy as np
import pytest
from support.builder import Builder
from support.check import tflm
from support.programs import DIGITS, WARNINGS, classifier, delay_line, run_c, shell

import mcugen

EDGES = [("int8", 0.05, -7), ("int8", 1 / 255, -128), ("int8", 0.25, 127), ("int16", 0.000731, 0), ("int8", 3e-9, 3)]


def awkward_reals(dtype, scale, zero_point):
    """Every kind of tie with its neighbours, and both ends of the range."""
    info = np.iinfo(dtype)
    steps = np.concatenate([np.arange(-300, 300), np.arange(-20, 20) + info.min, np.arange(-20, 20) + info.max])
    ties = ((steps - zero_point + 0.5) * np.float32(scale)).astype(np.float32)
    return np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), ties * np.float32(0.37)])


@pytest.mark.parametrize("flags", ["-O0", "-O3 -ffp-contract=fast"])
def test_helpers_give_the_bits_of_quantize_and_dequantize(tmp_path, flags):
    reals = [awkward_reals(*edge) for edge in EDGES]
    b = Builder()
    stored = [b.quantize(b.input(reals[0].shape, "float32"), scale, zero, dtype) for dtype, scale, zero in EDGES]
    model = b.finish(*(y for x in stored for y in (x, b.dequantize(x))))
    mcugen.compile(model, target="host", name="net").write(tmp_path)
    (tmp_path / "reals.bin").write_bytes(np.concatenate(reals).tobytes())
    loops = "\n".join(f"CONVERT({index}, {2 * index + 1})" for index in range(len(EDGES)))
    source = f"""
        #include <stdio.h>
        #include "net.h"
        #define CONVERT(in, out) \\
            for (int i = 0; i < NET_INPUT##in##_COUNT && fread(&real, sizeof real, 1, file); i++) \\
                printf("%d %a\\n", net_input##in##_quantize(real), \\
                       net_output##out##_dequantize(net_input##in##_quantize(real)));
        int main(void) {{ FILE *file = fopen("reals.bin", "rb"); float real; {loops} return fclose(file); }}
    """
    words = run_c(tmp_path, source, flags).split()
    (expected,) = tflm(model, [reals])
    assert list(map(int, words[0::2])) == np.concatenate(expected[0::2]).tolist()
    assert list(map(float.fromhex, words[1::2])) == np.concatenate(expected[1::2]).tolist()


def test_quantize_saturates_and_takes_nan_to_the_zero_point(tmp_path):
    b = Builder()
    mcugen.compile(b.finish(b.dense(b.input((1, 4), zero_point=5), 2)), target="host", name="net").write(tmp_path)
    source = """
        #include <math.h>
        #include <stdio.h>
        #include "net.h"
        int main(void) {
            const float reals[] = {NAN, INFINITY, -INFINITY, 3e38f, -3e38f, -0.0f};
            for (int i = 0; i < 6; i++) printf("%d ", net_input0_quantize(reals[i]));
        }
    """
    assert run_c(tmp_path, source, "-fsanitize=float-cast-overflow") == "5 127 -128 127 -128 5 "


def test_uint8_helpers_give_the_models_own_bytes(tmp_path):
    b = Builder()
    inner = b.dense(b.quantize(b.input((1, 256), "uint8", 0.05, 120), 0.05, -8), 16, zero_point=3)
    model = b.finish(b.quantize(inner, inner.scale, 131, "uint8"))
    build = mcugen.compile(model, target="host", name="net")
    build.write(tmp_path)
    source = """
        #include <stdio.h>
        #include "net.h"
        int main(void) {
            static net_arena_t arena;
            for (int i = 0; i < 256; i++) net_input0(&arena)[i] = net_input0_from_uint8((uint8_t)i);
            if (net_run(&arena, NULL)) return 1;
            for (int i = 0; i < 16; i++) printf("%d ", net_output0_to_uint8(net_output0(&arena)[i]));
        }
    """
    expected = tflm(model, [[np.arange(256, dtype=np.uint8)[None]]])[0][0]
    assert list(map(int, run_c(tmp_path, source).split())) == expected.ravel().tolist()
    assert build.files["net.h"].count("XOR 0x80") == 2
    assert "XOR" not in mcugen.compile(model, target="host", name="net", io="keep").files["net.h"]


def test_macros_describe_the_ports(tmp_path):
    mcugen.compile(DIGITS, target="host", input_layout="NCHW").write(tmp_path)
    source = """
        #include <stdio.h>
        #include "digits.h"
        #if DIGITS_OUTPUT0_DIM1 != 10 || DIGITS_OUTPUT0_ZERO_POINT != -128
        #error
        #endif
        int main(void) {
            const int shape[] = DIGITS_INPUT0_SHAPE;
            printf("%s %s", DIGITS_INPUT0_NAME, DIGITS_INPUT0_LAYOUT);
            for (int i = 0; i < DIGITS_INPUT0_RANK; i++) printf(" %d", shape[i]);
            return sizeof(digits_arena_t) != DIGITS_ARENA_SIZE || __alignof__(digits_arena_t) != DIGITS_ARENA_ALIGN;
        }
    """
    assert run_c(tmp_path, source) == "image NCHW 1 1 8 8"


def test_the_header_and_manifest_say_what_made_them(tmp_path):
    build = mcugen.compile(DIGITS, target="host")
    build.write(tmp_path)
    source = """
        #include <stdio.h>
        #include "digits.h"
        int main(void) { puts(DIGITS_MCUGEN_VERSION " " DIGITS_MODEL_SHA256); }
    """
    version, digest = run_c(tmp_path, source).split()
    assert version == build.manifest["mcugen_version"] == shell("mcugen --version", tmp_path).split()[-1]
    assert digest == hashlib.sha256(DIGITS.read_bytes()).hexdigest()


@pytest.mark.parametrize("compiler", ["g++ -std=c++11", "clang++-19 -std=c++20"])
def test_models_of_every_kind_meet_in_one_cpp_file(tmp_path, compiler):
    scalar = Builder()
    streaming = delay_line(np.arange(3, dtype=np.int64), np.ones(2, np.float32))
    mcugen.compile(DIGITS, target="cortex-m4", name="a", selftest=True).write(tmp_path)
    mcugen.compile(classifier(), target="cortex-m4", name="b", selftest=True, ports="external").write(tmp_path)
    mcugen.compile(streaming, target="cortex-m0", name="c", selftest=True).write(tmp_path)
    mcugen.compile(scalar.finish(scalar.dequantize(scalar.input(()))), target="host", name="d").write(tmp_path)
    (tmp_path / "main.cpp").write_text("""
        #include "selftest/a_selftest.h"
        #include "selftest/b_selftest.h"
        #include "selftest/c_selftest.h"
        #include "a.h"
        #include "d.h"
        static union { a_arena_t a; b_arena_t b; c_arena_t c; d_arena_t d; } arena;
        int main() {
            b_output0_t scores;
            c_state_t state;
            return a_selftest(&arena, nullptr, nullptr) || b_selftest(&arena, nullptr, nullptr, scores.values) ||
                   c_selftest(&arena, &state, nullptr) || d_run(&arena, nullptr) || D_INPUT0_RANK;
        }
    """)
    picky = f"{WARNINGS} -Wconversion -Wshadow -Wundef -Wcast-qual -Wcast-align -Wdouble-promotion"
    shell(f"gcc -std=c99 {WARNINGS} -c *.c selftest/*.c && {compiler} {picky} main.cpp *.o && ./a.out", tmp_path)


@pytest.mark.parametrize("file", ["net.c", "selftest/net_selftest.c"])
def test_files_from_different_builds_do_not_compile(tmp_path, file):
    old, new = (mcugen.compile(classifier(seed), target="host", name="net", selftest=True) for seed in (1, 2))
    new.write(tmp_path)
    shell(f"gcc -fsyntax-only {file}", tmp_path)
    (tmp_path / file).write_text(old.files[file])
    assert "come from different builds" in shell(f"gcc -fsyntax-only {file}", tmp_path, status=None)


def test_the_same_model_gives_the_same_bytes_anywhere(tmp_path):
    for seed in "12":
        (tmp_path / seed).mkdir()
        command = f"cp '{DIGITS}' . && mcugen build \"$PWD/digits.tflite\" --target cortex-m4 --selftest --library"
        shell(command, tmp_path / seed, PYTHONHASHSEED=seed)
    shell("diff -r 1 2", tmp_path)

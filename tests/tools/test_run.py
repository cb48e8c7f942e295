import json
from pathlib import Path

import numpy as np
import pytest
from support.check import tflm
from support.samples import classifier, delay, noise, two_in_two_out

LEFT, RIGHT = noise((3, 1, 5)), noise((3, 1, 5), seed=1)


def expected():
    return [[y.tolist() for y in outputs] for outputs in tflm(two_in_two_out(), zip(LEFT, RIGHT, strict=True))]


@pytest.mark.parametrize("names", [("input0", "input1"), ("left", "right"), ("arr_0", "arr_1")])
def test_an_archive_names_its_inputs(cli, names):
    np.savez("in.npz", **{names[1]: RIGHT, names[0]: LEFT})
    assert json.loads(cli("run", two_in_two_out(), "--input", "in.npz", "--json").out)["runs"] == expected()


def test_the_models_own_names_go_before_numbers(cli):
    np.savez("in.npz", input1=LEFT, input0=RIGHT)
    done = cli("run", two_in_two_out(("input1", "input0")), "--input", "in.npz", "--json")
    assert json.loads(done.out)["runs"] == expected()


def test_each_input_may_have_a_file_of_its_own(cli):
    np.save("left.npy", LEFT[:, 0])
    RIGHT.tofile("right.bin")
    inputs = ["--input", "left.npy", "--input", "right.bin"]
    done = cli("run", two_in_two_out(), *inputs, "--target", "cortex-m3", "--on", "qemu", "-o", "new/out.npz")
    assert (done.status, done.out) == (0, "")
    with np.load("new/out.npz") as saved:
        assert [[saved[f"output{i}"][run].tolist() for i in (0, 1)] for run in range(3)] == expected()


def test_dequantized_outputs_are_the_models_own_floats(cli):
    x = noise((1, 8, 8, 3), "float32")
    np.save("x.npy", x[0])
    label, values = cli("run", classifier(), "--input", "x.npy", "--dequantize").out.split(":")
    assert label == "output 0"
    np.testing.assert_array_equal(np.array(values.split(), np.float32), tflm(classifier(), [[x]])[0][0][0])


def test_state_carries_from_run_to_run(cli):
    np.arange(10, dtype=np.int8).tofile("x.bin")
    assert cli("run", delay(), "--input", "x.bin").out == "run 0, output 0: 0 0 0 0 0\nrun 1, output 0: 0 1 2 3 4\n"


def test_raw_bytes_for_a_folded_uint8_port_earn_a_warning(cli):
    noise((8, 8, 3), "uint8").tofile("x.bin")
    assert "x.bin is read as int8" in cli("run", classifier("uint8"), "--input", "x.bin").err
    assert not cli("run", classifier("uint8"), "--input", "x.bin", "--io", "keep").err


@pytest.mark.parametrize(
    ("file", "write", "message"),
    [
        (
            "x.npy",
            lambda f: np.save(f, noise((3, 8, 8))),
            "x.npy: input 0 must be int8[1x8x8x3] (or float32 of that shape), not int8[3x8x8]",
        ),
        ("x.npy", lambda f: np.save(f, noise((1, 8, 8, 3), "int16")), "of that shape), not int16"),
        ("x.npy", lambda f: np.save(f, noise((0, 8, 8, 3))), "at least one"),
        ("x.npy", lambda f: np.save(f, np.int8(1)), "must be int8[1x8x8x3]"),
        ("x.npy", lambda f: np.save(f, np.array([{}])), "other than arrays of numbers"),
        ("x.npy", lambda f: f.write(b"\x93NUMPY\x01"), "damaged"),
        ("x.npy", lambda f: f.write(bytes(192)), "ends in .bin"),
        ("x.npy", lambda f: np.savez(f, a=1), "is a .npz archive"),
        ("x.npz", lambda f: f.write(b"PK\x03\x04"), "damaged"),
        ("x.npz", lambda f: np.savez(f, a=1, b=2), "named ['input0'] or ['image'], but it has ['a', 'b']"),
        ("x.bin", lambda f: f.write(bytes(200)), "200 bytes, but each run of int8[1x8x8x3] takes 192"),
        ("x.bin", lambda f: None, "0 bytes"),
        ("x.bin", lambda f: np.save(f, noise(64)), "End its name in .npy"),
        ("x.bin", None, "cannot read x.bin"),
    ],
)
def test_a_wrong_file_is_told_what_was_expected(cli, file, write, message):
    if write:
        with Path(file).open("wb") as stream:
            write(stream)
    done = cli("run", classifier("int8"), "--input", file)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_inputs_must_match_in_number(cli):
    np.save("a.npy", LEFT)
    np.save("b.npy", RIGHT[:2])
    assert "--input FILE" in cli("run", two_in_two_out()).err
    assert "one file for each input" in cli("run", two_in_two_out(), "--input", "a.npy").err
    assert "3 and 2" in cli("run", two_in_two_out(), "--input", "a.npy", "--input", "b.npy").err

"""Edge folding, by the table in the docs."""

import numpy as np
import pytest
from support.builder import Builder
from support.check import assert_same, check, random_runs, tflm
from support.layouts import TO_NCHW, TO_NHWC, steps

import mcugen
from mcugen.report.summary import print_summary


def ports(build):
    return [(port["dtype"], port["folded_from"]) for port in build.manifest["inputs"] + build.manifest["outputs"]]


def test_float_ports_become_the_integer_tensors_next_to_them():
    b = Builder()
    y = b.dense(b.quantize(b.input((1, 8), "float32"), 0.25, 7), 4, scale=0.5, zero_point=-3)
    model = b.finish(b.dequantize(y))
    assert ports(check(model, on=("numpy",))) == [("float32", None)] * 2
    build = mcugen.compile(model, target="host")
    assert ports(build) == [("int8", "float32")] * 2
    assert steps(build) == ["Dense"]
    (first,), (last,) = build.manifest["inputs"], build.manifest["outputs"]
    assert [(port["scale"], port["zero_point"]) for port in (first, last)] == [(0.25, 7), (0.5, -3)]
    runs = random_runs(build)
    expected = tflm(model, [[(x.astype(np.float32) - 7) * np.float32(0.25)] for (x,) in runs])
    results = [[(y.astype(np.float32) + 3) * np.float32(0.5)] for (y,) in build.on_host().run_many(runs)]
    assert_same(results, expected, "host")


@pytest.mark.parametrize(("scale", "expected"), [(0.05, ["Dense"]), (0.07, ["Lookup", "Dense"])])
def test_uint8_ports_become_int8_and_a_change_of_scale_stays(scale, expected):
    b = Builder()
    y = b.dense(b.quantize(b.input((1, 8), "uint8", 0.05, 130), scale, 2), 4, scale=0.25, zero_point=-3)
    model = b.finish(b.quantize(y, 0.25, 125, "uint8"))
    build = mcugen.compile(model, target="host")
    assert ports(build) == [("int8", "uint8")] * 2
    assert [port["zero_point"] for port in build.manifest["inputs"] + build.manifest["outputs"]] == [2, -3]
    assert steps(build) == expected
    runs = random_runs(build)
    results = [[y.view(np.uint8) ^ 0x80] for (y,) in build.on_host().run_many(runs)]
    assert_same(results, tflm(model, [[x.view(np.uint8) ^ 0x80] for (x,) in runs]), "host")


def test_a_float_with_no_one_integer_neighbour_stays():
    b = Builder()
    unused, reshaped, two_scales, also_output = (b.input((1, 4), "float32") for _ in range(4))
    outputs = [b.quantize(b.reshape(reshaped, (2, 2)), 0.1), b.quantize(two_scales, 0.1), b.quantize(two_scales, 0.2)]
    outputs += [b.quantize(also_output, 0.1), also_output, b.reshape(b.dequantize(outputs[0]), (4,))]
    build = check(b.finish(*outputs), io="fold")
    assert unused.index in b.graph.inputs
    assert ports(build) == [("float32", None)] * 4 + [("int8", None)] * 4 + [("float32", None)] * 2


def test_equal_quantizers_of_one_input_fold_together():
    b = Builder()
    x = b.input((1, 4), "float32")
    build = mcugen.compile(b.finish(*(b.dense(b.quantize(x, 0.1, 3), 2) for _ in range(2))), target="host")
    assert ports(build)[0] == ("int8", "float32")
    assert steps(build) == ["Dense", "Dense"]


def torch_export():
    """Float NCHW ports, with transposes between them and the conversions. The input is read twice."""
    b = Builder()
    x = b.input((1, 3, 4, 5), "float32")
    image, row = (b.quantize(moved, 0.25, 7) for moved in (b.transpose(x, TO_NHWC), b.reshape(x, (1, 60))))
    y = b.dequantize(b.conv(image, 4, scale=2.0, zero_point=-3))
    z = b.dequantize(b.dense(row, 6, scale=2.0, zero_point=-3))
    return b.finish(b.transpose(y, TO_NCHW), b.transpose(b.reshape(z, (2, 3)), (1, 0)))


def test_io_integer_folds_through_transposes_and_reshapes():
    build = mcugen.compile(torch_export(), target="host", io="integer")
    assert ports(build) == [("int8", "float32")] * 3
    assert [port["shape"] for port in build.manifest["inputs"] + build.manifest["outputs"]] == [
        *([1, 3, 4, 5], [1, 4, 4, 5], [3, 2])
    ]
    assert steps(build) == ["Conv2D NCHW>NCHW", "Dense"]
    runs = random_runs(build)
    expected = tflm(torch_export(), [[(x.astype(np.float32) - 7) * np.float32(0.25)] for (x,) in runs])
    results = [[(y.astype(np.float32) + 3) * np.float32(2) for y in ys] for ys in build.on_host().run_many(runs)]
    assert_same(results, expected, "host")


def test_io_integer_leaves_a_port_whose_floats_are_needed():
    b = Builder()
    also_output, two_scales = (b.transpose(b.input((2, 3), "float32"), (1, 0)) for _ in range(2))
    outputs = [b.quantize(also_output, 0.1), also_output, b.quantize(two_scales, 0.1), b.quantize(two_scales, 0.2)]
    build = check(b.finish(*outputs), io="integer")
    assert [port["dtype"] for port in build.manifest["inputs"]] == ["float32"] * 2


@pytest.mark.parametrize(("io", "notes"), [("fold", 3), ("integer", 0), ("keep", 0)])
def test_the_summary_names_the_flag_for_a_port_that_stayed_float(capsys, io, notes):
    print_summary(mcugen.compile(torch_export(), target="host", io=io))
    assert capsys.readouterr().out.count("--io integer") == notes

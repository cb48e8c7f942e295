"""desired_layouts, input_layout and output_layout."""

import numpy as np
import pytest
from support.check import assert_same, check, random_runs, tflm
from support.layouts import TO_NCHW, TO_NHWC, Exporter, steps

import mcugen
from mcugen.ir import Evaluator
from mcugen.kernels.geometry import Geometry

NCHW = " NCHW>NCHW"


def network(channels_first=False):
    b = Exporter()
    x = b.transpose(b.input((1, 3, 6, 8)), TO_NHWC) if channels_first else b.input((1, 6, 8, 3))
    y = b.conv(b.pool(b.depthwise(b.sigmoid(b.conv(x, 4, (3, 2))))), 5)
    return b.finish(b.transpose(y, TO_NCHW) if channels_first else y)


@pytest.mark.parametrize(
    ("channels_first", "layouts", "expected"),
    [
        (False, {"conv2d": ["NHWC", "default"]}, ["Conv2D", "Lookup", "Conv2D", "MaxPool2D", "Conv2D"]),
        (
            True,
            {"nn.conv2d": ["NCHW", "default"]},
            ["Conv2D" + NCHW, "Lookup", "Conv2D NCHW>NHWC", "MaxPool2D NHWC>NCHW", "Conv2D" + NCHW],
        ),
        (
            True,
            {"qnn.conv2d": ["NHWC", "HWIO"]},
            ["Transpose", "Conv2D", "Lookup", "Conv2D", "MaxPool2D", "Conv2D", "Transpose"],
        ),
        (
            False,
            {"max_pool2d": ["NCHW"]},
            ["Conv2D", "Lookup", "Conv2D NHWC>NCHW", "MaxPool2D" + NCHW, "Conv2D NCHW>NHWC"],
        ),
        (
            False,
            {"conv2d": ["NHWC", "HWIO"], "depthwise_conv2d": ["NCHW", "OIHW"], "max_pool2d": ["NCHW"]},
            ["Conv2D", "Lookup", "Transpose", "Conv2D" + NCHW, "MaxPool2D" + NCHW, "Transpose", "Conv2D"],
        ),
    ],
)
def test_named_operators_get_their_layouts_and_others_follow(channels_first, layouts, expected):
    build = check(network(channels_first), desired_layouts=layouts)
    assert sorted(steps(build)) == sorted(expected)
    assert build.manifest["runtime_transposes"] == expected.count("Transpose")
    assert all("by request" in each["reason"] for each in build.manifest["transposes"]["survivors"])


@pytest.mark.parametrize("target", ["host", "cortex-m4"])
def test_each_kernel_layout_is_the_order_of_the_weights_in_flash(target):
    sources = set()
    for kernel in ("OHWI", "OIHW", "HWIO", "HWOI"):
        build = check(
            network(), target, on=("host",) * (target == "host"), desired_layouts={"conv2d": ["NHWC", kernel]}
        )
        layer = build._program.layers[0]
        expected = np.einsum(f"OHWI->{kernel}", layer.node.op.filters.weights)
        assert layer.candidate.constants["weights"].tobytes() == expected.tobytes()
        sources.add(build.files["model.c"])
    assert len(sources) == 4


def test_the_default_kernel_layout_leaves_the_packing_to_the_kernel():
    free, default, fixed = (
        mcugen.compile(network(), target="cortex-m4", desired_layouts=layouts)
        for layouts in ({}, {"conv2d": ["NHWC", "default"]}, {"conv2d": ["NHWC", "OHWI"]})
    )
    assert default.files["model.c"] == free.files["model.c"] != fixed.files["model.c"]
    assert ["default" in " ".join(build.manifest["warnings"]) for build in (default, fixed)] == [False, True]


def test_a_data_layout_changes_the_indexing():
    def strides(data):
        build = mcugen.compile(network(), target="host", desired_layouts={"max_pool2d": [data]})
        (pool,) = (layer for layer in build._program.layers if layer.node.op.name == "MaxPool2D")
        return tuple(Geometry.of(pool.candidate.query).input.stride[1:])

    assert (strides("NHWC"), strides("NCHW")) == ((32, 4, 1), (8, 1, 48))


def test_a_transposed_convolution_has_a_key_of_its_own():
    b = Exporter()
    x = b.conv(b.input((1, 4, 5, 3)), 4)
    weights = b.tensor((2, 3, 3, 4), scale=0.01, data=b.rng.integers(-127, 128, (2, 3, 3, 4)))
    y = b.activation((1, 4, 5, 2), 1.0)
    b.op("TRANSPOSE_CONV", [b.ints(y.shape), weights, x], y, "TransposeConvOptions", strideH=1, strideW=1)
    build = check(b.finish(y), on=("numpy",), desired_layouts={"transpose_conv2d": ["NCHW", "default"]})
    assert steps(build) == ["Conv2D NHWC>NCHW", "Conv2D" + NCHW, "Transpose"]


@pytest.mark.parametrize(
    ("layouts", "choices"),
    [
        ({"conv2d": ["default", "default"]}, "NHWC, NCHW"),
        ({"conv2d": ["NCHW"]}, "OHWI, OIHW, HWIO, HWOI, default"),
        ({"conv2d": "NCHW"}, "NHWC, NCHW"),
        ({"conv2d": ["NCHW", "OIHW", "OIHW"]}, "NHWC, NCHW"),
        ({"conv2d": ["NCHW", "IOHW"]}, "OHWI, OIHW, HWIO, HWOI, default"),
        ({"avg_pool2d": ["NCHW", "default"]}, "NHWC, NCHW"),
        ({"dense": ["NCHW"]}, "conv2d, depthwise_conv2d, transpose_conv2d, max_pool2d, avg_pool2d"),
        ({"conv2d": ["NCHW", "default"], "nn.conv2d": ["NHWC", "default"]}, "two different"),
        (["conv2d"], "maps operators to lists"),
    ],
)
def test_a_wrong_request_lists_the_choices(layouts, choices):
    with pytest.raises(mcugen.UsageError, match=choices):
        mcugen.compile(network(), target="host", desired_layouts=layouts)


def port_orders(build):
    return [(port["layout"], port["shape"]) for port in build.manifest["inputs"] + build.manifest["outputs"]]


def assert_ports_turned(model, input_perm, output_perm, **options):
    build = mcugen.compile(model, target="host", **options)
    runs = random_runs(mcugen.compile(model, target="host"))
    expected = [[y.transpose(output_perm)] for (y,) in tflm(model, runs)]
    assert_same([Evaluator(build._program.graph).run(x.transpose(input_perm)) for (x,) in runs], expected, "numpy")
    assert build.manifest["runtime_transposes"] == 0
    return build


def test_ports_keep_their_order_and_state_it():
    build = mcugen.compile(network(channels_first=True), target="host")
    assert port_orders(build) == [("NCHW", [1, 3, 6, 8]), ("NCHW", [1, 5, 3, 4])]
    assert "NCHW" in build.files["model.h"]


def test_ports_change_their_order_on_request():
    build = assert_ports_turned(network(True), TO_NHWC, TO_NHWC, input_layout="NHWC", output_layout="NHWC")
    assert port_orders(build) == [("NHWC", [1, 6, 8, 3]), ("NHWC", [1, 3, 4, 5])]
    assert steps(build) == ["Conv2D", "Lookup", "Conv2D", "MaxPool2D", "Conv2D"]
    build = assert_ports_turned(network(), TO_NCHW, (0, 1, 2, 3), input_layout="NCHW", output_layout="NHWC")
    assert port_orders(build) == [("NCHW", [1, 3, 6, 8]), ("NHWC", [1, 3, 4, 5])]


def test_a_port_of_three_axes_takes_the_letters_that_it_has():
    b = Exporter()
    y = b.conv(b.reshape(b.transpose(b.input((1, 3, 20)), (0, 2, 1)), (1, 1, 20, 3)), 4, (1, 3))
    model = b.finish(b.reshape(y, (1, 20, 4)))
    assert port_orders(mcugen.compile(model, target="host")) == [("NCW", [1, 3, 20]), ("NWC", [1, 20, 4])]
    build = assert_ports_turned(model, (0, 2, 1), (0, 2, 1), input_layout="NHWC", output_layout="NCHW")
    assert port_orders(build) == [("NWC", [1, 20, 3]), ("NCW", [1, 4, 20])]


def test_the_order_of_a_grey_image_shows_through_its_reshape():
    b = Exporter()
    model = b.finish(b.mean(b.conv(b.reshape(b.input((1, 1, 6, 6)), (1, 6, 6, 1)), 4), [1, 2]))
    assert port_orders(mcugen.compile(model, target="host")) == [("NCHW", [1, 1, 6, 6]), (None, [1, 4])]


@pytest.mark.parametrize(
    ("option", "problem"),
    [
        ({"input_layout": "NCHW"}, "axis order of the input 'picture'"),
        ({"output_layout": "NCHW"}, "axis order of any output"),
        ({"input_layout": "CHW"}, "NHWC, NCHW"),
    ],
)
def test_an_unknown_order_is_never_guessed(option, problem):
    b = Exporter()
    model = b.finish(b.dense(b.reshape(b.input((1, 3, 4, 5), name="picture"), (1, -1)), 2))
    with pytest.raises(mcugen.UsageError, match=problem):
        mcugen.compile(model, target="host", **option)

"""LSTM, SVDF and resource variables."""

import numpy as np
import pytest
from support.builder import VALID, Builder
from support.check import assert_same, check, random_runs, tflm
from support.streaming import assign, call_once, delay_line, lstm, read, svdf

import mcugen
from mcugen.kernels.portable.lstm import sigmoid_lines
from mcugen.ops.activation16 import sigmoid16, tanh16


def check_stream(model, count=8, **options):
    runs = random_runs(mcugen.compile(model, target="host", io="keep"), count)
    for output in zip(*tflm(model, runs), strict=True):
        assert len(np.unique(output)) > 2, "the test's own output barely varies"
    return check(model, runs=runs, **options)


def lstm_variants(dtype):
    b = Builder(1)
    x = b.input((2, 3, 5), dtype, scale=4 / np.iinfo(dtype).max)
    return b.finish(
        lstm(b, x, 6),
        lstm(b, x, 5, time_major=True, clip=10.0),
        lstm(b, x, 4, clip=0.7, cell_scale=2.0**-11),
        lstm(b, x, 7, cell_scale=2.0**-15, gain=20),
        lstm(b, x, 3, cell_scale=2.0**-14, clip=100.0, gain=5),
        lstm(b, x, 3, cell_scale=2.0**-17),
        lstm(b, lstm(b, x, 4, cell_scale=2.0**-9, gain=8), 3, cell_scale=0.0003),
    )


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_lstm_options(dtype):
    check_stream(lstm_variants(dtype), 30)


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "cortex-m55"])
def test_saturating_lstm_on_boards(target):
    b = Builder(2)
    x = b.input((1, 3, 8))
    check_stream(b.finish(lstm(b, x, 8, clip=10.0, cell_scale=2.0**-15, gain=9)), target=target, on=("qemu",))


def test_a_long_sequence_gives_no_layer_many_arguments():
    b = Builder(3)
    build = check_stream(b.finish(lstm(b, b.input((1, 70, 3)), 3)), 3)
    assert max(len(step.inputs) for step in build._program.steps) <= 16


def test_the_table_of_lines_is_exact_for_every_argument():
    def line(arguments):
        words = sigmoid_lines().astype(np.int64)[(arguments >> 9) + 256]
        return ((words >> 16) * arguments + (words << 9) + (arguments >> 31)) % 2**25

    gates, cells = 3 * np.arange(-32768, 32768), np.arange(-70000, 70000)
    np.testing.assert_array_equal(line(gates) >> 10, sigmoid16(gates))
    doubled = np.clip(2 * cells, -(2**17), 2**17 - 1)
    np.testing.assert_array_equal((line(doubled) - 256) % 2**25 // 512 - 32768, tanh16(cells))


def test_svdf_options():
    b = Builder(4)
    x, pair = b.input((1, 9)), b.input((2, 6))
    outputs = [
        svdf(b, x, 5, 1, 4),
        svdf(b, x, 4, 3, 2, gain=6),  # the state saturates, and its zero point then wraps it
        svdf(b, x, 1, 2, 1),
        svdf(b, pair, 3, 2, 5, "int16"),
        svdf(b, svdf(b, pair, 8, 1, 3, "int16", gain=4), 4, 1, 6),
    ]
    check_stream(b.finish(*outputs), 20)


def streaming_convolution():
    b = Builder(5)
    x = b.input((1, 2, 1, 4))
    with call_once(b):
        assign(b, "rows", b.tensor((1, 3, 1, 4), "int8", x.scale, x.zero_point, data=b.rng.integers(-99, 99, 12)))
    y = b.conv(delay_line(b, "rows", x, 3), 6, size=(5, 1), padding=VALID)
    return b.finish(b.depthwise(delay_line(b, "features", y, 2), size=(3, 1), padding=VALID))


def test_variables_start_at_their_initial_value_or_their_zero_point():
    assert check_stream(streaming_convolution()).manifest["state_size"] == 20 + 20  # with the new rows, in words


def test_variables_follow_the_order_of_their_operators():
    b = Builder(6)
    x = b.input((1, 6))
    first, second = read(b, "a", x), read(b, "b", x)
    assign(b, "a", second)
    assign(b, "b", first)
    swapped = read(b, "a", x)
    assign(b, "b", b.binary("ADD", read(b, "b", x), x, scale=x.scale, zero_point=x.zero_point))
    assign(b, "scratch", x)
    older = read(b, "late", x)
    assign(b, "late", read(b, "scratch", x))
    build = check_stream(b.finish(first, swapped, read(b, "b", x), older))
    assert len(build._program.graph.states) == 3


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_variables_of_other_types(dtype):
    b = Builder(7)
    x = b.input((3, 3), dtype)
    before = read(b, "v", x)
    assign(b, "v", x)
    check_stream(b.finish(before))


@pytest.mark.parametrize(("initial", "state_size"), [(0.0, 8), (0.123, 32)])
def test_a_float_variable_between_quantized_layers_is_kept_as_int8_where_exact(initial, state_size):
    b = Builder(8)
    x = b.input((1, 8))
    with call_once(b):
        assign(b, "v", first := b.tensor(x.shape, "float32", data=[initial] * 8))
    before = read(b, "v", first)
    y = b.binary("SUB", x, b.quantize(before, 0.07), scale=0.09)
    assign(b, "v", b.dequantize(y))
    assert check_stream(b.finish(y, before)).manifest["state_size"] == state_size


def test_a_variable_that_no_run_assigns_is_a_constant():
    b = Builder(8)
    x = b.input((1, 5))
    with call_once(b):
        assign(b, "weights", weights := b.tensor((4, 5), "int8", 0.01, data=b.rng.integers(-127, 128, 20)))
    y = b.op(
        "FULLY_CONNECTED", [x, read(b, "weights", weights), None], b.activation((1, 4), 0.1), "FullyConnectedOptions"
    )
    assert check_stream(b.finish(y)).manifest["state_size"] == 0


@pytest.mark.parametrize("model", [streaming_convolution(), lstm_variants("int8")], ids=["variables", "lstm"])
def test_instances_are_independent_and_reset_restores_the_start(model):
    build = mcugen.compile(model, target="host")
    runs, others = random_runs(build, 5), random_runs(build, 5, seed=1)
    first, second = build.on_host(), build.on_host()
    interleaved = [(first.run(*mine), second.run(*theirs)) for mine, theirs in zip(runs, others, strict=True)]
    assert_same([pair[0] for pair in interleaved], tflm(model, runs), "first")
    assert_same([pair[1] for pair in interleaved], tflm(model, others), "second")
    assert not np.array_equal(first.run(*runs[0])[0], interleaved[0][0][0])
    first.reset()
    assert_same(first.run_many(runs), tflm(model, runs), "after the reset")


def test_svdf_multipliers_to_their_last_bit():
    """The biases put each sum where the precision of the two multipliers decides the output."""
    b = Builder(9)
    x, units, outputs = b.input((1, 16), scale=0.0123, zero_point=-128), 4000, []
    values = b.rng.integers(64, 128, (1, 16), np.int8)

    def layer(weights, scales, bias):
        features, state, times, result = scales
        inputs = [
            x,
            b.tensor(weights.shape, "int8", features, data=weights),
            b.tensor((units, 1), "int16", times, data=np.ones(units)),
            b.tensor((units,), "int32", state * times, data=bias),
            b.tensor((1, units), "int16", state, variable=True),
        ]
        return b.op("SVDF", inputs, b.tensor((1, units), "int8", result), "SVDFOptions", rank=1)

    for features, state, times in b.rng.uniform(0.01, 0.012, (4, 3)):
        weights = b.rng.integers(64, 128, (units, 16))
        expected = weights @ (values[0] + np.int64(128)) * x.scale * features / (state / 5)
        outputs.append(layer(weights, (features, state / 5, 1.0, state / 5), -np.round(expected)))
        outputs.append(
            layer(0 * weights, (features, state, times, state * times * 1e7), 1.005e9 + np.arange(units) - 2000)
        )
    check(b.finish(*outputs), runs=[[values]], on=("numpy",))

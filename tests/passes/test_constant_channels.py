"""Removal of channels that the weights prove constant or unread."""

import numpy as np
from support.builder import RELU, SAME, VALID
from support.check import check
from support.layouts import Exporter, steps, weight_shapes

HUGE = 2**24


def sparse(b, x, count, constant, bias=-HUGE, **options):
    """A pointwise layer in which a bias swamps some channels."""
    biases = b.rng.integers(-4000, 4000, count)
    biases[list(constant)] = bias
    return b.conv(x, count, (1, 1), activation=RELU, bias=biases, **options)


def shapes(b, *outputs, **options):
    return [(shape[0], shape[-1]) for shape in weight_shapes(check(b.finish(*outputs), on=("numpy",), **options))]


def test_constant_channels_go_through_depthwise_pool_table_and_flatten():
    b = Exporter()
    x = b.sigmoid(b.pool(b.depthwise(sparse(b, b.input((1, 4, 6, 3)), 16, range(1, 16, 2)), activation=RELU)))
    y = b.dense(b.reshape(x, (1, -1)), 5)
    assert shapes(b, y) == [(8, 3), (8, 1), (5, 2 * 3 * 8)]
    assert shapes(b, y, passes="none") == [(16, 3), (16, 1), (5, 2 * 3 * 16)]
    check(b.finish(y), "cortex-m4", on=("qemu",))


def test_a_multiple_of_four_stays_one():
    b = Exporter()
    x = b.input((1, 4, 4, 3))
    outputs = [b.conv(sparse(b, x, count, range(dead)), 2) for count, dead in [(12, 7), (11, 6), (8, 8), (3, 3)]]
    assert shapes(b, *outputs)[::2] == [(8, 3), (5, 3), (4, 3), (1, 3)]


def test_a_constant_other_than_the_zero_point_stays_where_padding_would_see_it():
    b = Exporter()
    x = b.input((1, 5, 5, 3))
    outputs = [b.conv(sparse(b, x, 7, [0, 1], HUGE), 2, padding=padding) for padding in (SAME, VALID)]
    outputs.append(b.conv(b.depthwise(sparse(b, x, 7, [0, 1], HUGE)), 2, (1, 1)))
    outputs.append(b.conv(b.pad(sparse(b, x, 7, [0, 1], HUGE), [[0, 0], [1, 0], [0, 0], [0, 0]]), 2, (1, 1)))
    assert [shape for shape in shapes(b, *outputs) if shape[1] == 3] == [(7, 3), (5, 3), (7, 3), (7, 3)]


def test_channels_that_nothing_reads_go_back_through_several_layers():
    b = Exporter()
    middle, last = b.rng.integers(1, 128, (5, 1, 1, 7)), b.rng.integers(1, 128, (2, 3, 3, 5))
    middle[:3, ..., 4:] = last[..., 3:] = 0
    y = b.conv(b.conv(b.conv(b.input((1, 4, 4, 3)), 7), 5, (1, 1), weights=middle), 2, weights=last)
    assert shapes(b, y) == [(4, 3), (3, 4), (2, 3)]


def test_a_slice_of_channels_moves_into_the_weights():
    b = Exporter()
    build = check(b.finish(b.part(b.sigmoid(b.conv(b.input((1, 4, 4, 3)), 8)), 3, 1, 7, 2)), on=("numpy",))
    assert (steps(build), weight_shapes(build)) == (["Conv2D", "Lookup"], [(3, 3, 3, 3)])


def test_the_parts_of_a_join_shrink_apart():
    b = Exporter()
    x = b.input((1, 4, 4, 3))
    joined = b.concat([sparse(b, x, 8, range(4)), x, sparse(b, x, 5, [1])], 3)
    assert shapes(b, b.conv(joined, 2, (1, 1))) == [(4, 3), (4, 3), (2, 11)]


def test_a_sum_loses_only_the_channels_that_are_constant_on_both_sides():
    b = Exporter()
    x = b.input((1, 4, 4, 3))
    y = b.binary("MUL", b.binary("ADD", sparse(b, x, 7, [0, 1, 2]), sparse(b, x, 7, [1, 2, 3])), b.constant((7,)))
    assert shapes(b, b.conv(y, 2, (1, 1))) == [(5, 3), (5, 3), (2, 5)]


def test_an_output_keeps_its_constant_channels():
    b = Exporter()
    x = b.input((1, 4, 4, 3))
    outputs = [sparse(b, x, 8, range(5), bias, per_channel=each) for bias in (HUGE, -HUGE) for each in (True, False)]
    assert shapes(b, *outputs) == [(8, 3)] * 4


def test_a_channel_that_one_input_can_wake_is_kept():
    b = Exporter()
    x = b.input((1, 1, 1, 4), zero_point=0)
    weights, bias = np.full((3, 1, 1, 4), 100), np.array([0, -4 * 127 * 100 + 400, -4 * 127 * 100])
    y = b.conv(x, 3, (1, 1), activation=RELU, weights=weights, bias=bias, scale=0.01)
    runs = [[np.full(x.shape, value, np.int8)] for value in (127, 126, -128)]
    assert shapes(b, b.conv(y, 2, (1, 1)), runs=runs) == [(2, 4), (2, 2)]


def test_a_sum_that_wraps_round_is_not_taken_for_constant():
    b = Exporter()
    y = b.conv(b.input((1, 4, 4, 3)), 3, (1, 1), bias=np.array([2**20, 0, 2**22]), scale=2e-7)
    assert shapes(b, b.conv(y, 2, (1, 1))) == [(3, 3), (2, 3)]


def test_int16_channels_with_wide_sums():
    b = Exporter()
    x = b.input((1, 4, 4, 3), "int16", scale=0.001)
    kept, dropped = (sparse(b, x, 6, [0, 3], bias) for bias in (2**26, -(2**26)))
    assert shapes(b, kept, b.conv(dropped, 2)) == [(6, 3), (4, 3), (2, 4)]

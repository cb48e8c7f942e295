"""Steps that merge or vanish, and those that must not."""

import pytest
from support.builder import VALID
from support.check import check
from support.layouts import Exporter, steps

from mcugen.ir import Const, Graph, Node, Port
from mcugen.ops.movement import Slice
from mcugen.passes import PASSES

BORDER = [[0, 0], [1, 2], [2, 1], [0, 0]]


def dead_operator(b, x):
    b.conv(x, 4)
    return [b.pool(x)], ["MaxPool2D"]


def equal_operators(b, x):
    return [b.pool(b.sigmoid(x)), b.pool(b.sigmoid(x), "AVERAGE")], ["Lookup", "MaxPool2D", "AveragePool2D"]


def run_of_tables(b, x):
    return [b.scalar("SUB", b.reshape(b.scalar("MUL", b.sigmoid(x)), (1, -1)))], ["Lookup"]


def swish(b, x):
    y = b.conv(x, 4)
    return [b.binary("MUL", y, b.sigmoid(y))], ["Conv2D", "Lookup"]


def tables_with_a_tap(b, x):
    y = b.scalar("ADD", b.sigmoid(x))
    return [b.scalar("MUL", b.sigmoid(y)), b.pool(y)], ["Lookup", "Lookup", "MaxPool2D"]


def tables_before_a_float(b, x):
    return [b.dequantize(b.sigmoid(b.scalar("ADD", x)))], ["Lookup", "Dequantize"]


def broadcast_against_itself(b, x):
    row = b.mean(x, [1, 2], keep_dims=True)
    return [b.binary("MUL", row, b.reshape(row, (1, 1, 4, 1)))], ["Sum", "Mul"]


def relu_after_layers(b, x):
    y = b.relu(b.pool(b.relu(b.conv(x, 4)), "AVERAGE"))
    z = b.relu(b.reshape(b.binary("ADD", y, b.constant((4,))), (1, -1)))
    return [z, b.relu(b.pool(x))], ["Conv2D", "AveragePool2D", "Add", "MaxPool2D"]


def relu_on_one_of_two_paths(b, x):
    y = b.conv(x, 4)
    return [b.relu(y), b.pool(y)], ["Conv2D", "Lookup", "MaxPool2D"]


def pads_before_convolutions(b, x):
    y = b.pad(b.pad(x, BORDER), [[0, 0], [3, 0], [0, 0], [0, 0]])
    return [b.conv(y, 4, padding=VALID), b.depthwise(y, stride=(2, 2))], ["Conv2D", "Conv2D"]


def pad_before_dense(b, x):
    return [b.dense(b.pad(x, [[0, 0], [0, 0], [0, 0], [1, 3]]), 3)], ["Dense"]


def pads_that_pools_would_see(b, x):
    y = b.pad(x, BORDER)
    return [b.pool(y), b.pool(y, "AVERAGE")], ["Pad", "MaxPool2D", "AveragePool2D"]


def pad_with_the_lowest_value(b, x):
    return [b.pool(b.pad(b.sigmoid(x), BORDER), size=(3, 3))], ["Lookup", "MaxPool2D"]


def channel_pad_before_depthwise(b, x):
    return [b.depthwise(b.pad(x, [[0, 0], [0, 0], [0, 0], [0, 4]]))], ["Pad", "Conv2D"]


def slice_of_slice(b, x):
    return [b.part(b.gather(b.part(x, 2, 5, 0, -1), 2, [0, 2, 4]), 3, 1, 3)], ["Slice"]


def slice_of_one_part(b, x):
    return [b.part(b.concat([b.conv(x, 4), x], 3), 3, 0, 4)], ["Conv2D"]


def slice_of_some_parts(b, x):
    return [b.part(b.concat([x, x, b.sigmoid(x)], 3), 3, 6, 1, -1)], ["Concat", "Slice"]


def join_of_joins(b, x):
    return [b.concat([x, b.concat([x, x], 3)], 3)], ["Concat"]


CASES = [
    dead_operator,
    equal_operators,
    run_of_tables,
    swish,
    tables_with_a_tap,
    tables_before_a_float,
    broadcast_against_itself,
    relu_after_layers,
    relu_on_one_of_two_paths,
    pads_before_convolutions,
    pad_before_dense,
    pads_that_pools_would_see,
    pad_with_the_lowest_value,
    channel_pad_before_depthwise,
    slice_of_slice,
    slice_of_one_part,
    slice_of_some_parts,
    join_of_joins,
]


@pytest.mark.parametrize("case", CASES)
def test_the_steps_that_are_left(case):
    b = Exporter()
    outputs, expected = case(b, b.input((1, 6, 6, 4)))
    assert steps(check(b.finish(*outputs), on=("numpy",))) == expected


@pytest.mark.parametrize(("target", "where"), [("host", "host"), ("cortex-m4", "qemu")])
def test_the_c_of_every_case_is_exact(target, where):
    b = Exporter()
    check(b.finish(*(y for case in CASES for y in case(b, b.input((1, 6, 6, 4)))[0])), target, on=(where,))


@pytest.mark.parametrize(("repeats", "folds"), [(3, True), (1000, False)])
def test_constants_fold_unless_they_would_fill_the_flash(repeats, folds):
    row = Node(Const(Exporter().rng.integers(0, 9, (1, 8), "int8")))
    graph = Graph((), (Port("rows", Node(Slice((0, 0), (0, 1), (repeats, 8)), (row,))),))
    value = PASSES["fold-constants"].run(graph, None).outputs[0].node.constant
    assert value.tolist() == row.constant.tolist() * repeats if folds else value is None

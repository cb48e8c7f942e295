"""Adds loops and branches to a Builder."""

import math

from ai_edge_litert import schema_py_generated as schema


def subgraph(b, arguments, function):
    """`function` gets a tensor like each argument, and gives a list of outputs. Gives the index, and those."""
    outer, index = b.graph, len(b.model.subgraphs)
    b.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
    b.model.subgraphs.append(b.graph)
    try:
        inputs = [b.like(x) for x in arguments]
        b.graph.inputs = [x.index for x in inputs]
        outputs = function(*inputs)
        b.graph.outputs = [y.index for y in outputs]
    finally:
        b.graph = outer
    return index, outputs


def while_loop(b, condition, body, values):
    test, _ = subgraph(b, values, lambda *inputs: [condition(*inputs)])
    turn, _ = subgraph(b, values, body)
    return b.op(
        "WHILE", values, list(map(b.like, values)), "WhileOptions", condSubgraphIndex=test, bodySubgraphIndex=turn
    )


def branch(b, flag, then, otherwise, values):
    (first, outputs), (second, _) = subgraph(b, values, then), subgraph(b, values, otherwise)
    results = list(map(b.like, outputs))
    return b.op("IF", [flag, *values], results, "IfOptions", thenSubgraphIndex=first, elseSubgraphIndex=second)


def plus(b, counter, amount):
    return b.op("ADD", [counter, b.ints(amount)], b.like(counter), "AddOptions")


def compare(b, name, x, y):
    return b.op(name, [x, y], b.tensor(x.shape, "bool"))


def repeat(b, turns, body, values, test="LESS"):
    """`body` also gets the number of the turn, first. The compiler counts the turns of LESS, and not of NOT_EQUAL."""
    return while_loop(
        b,
        lambda turn, *_: compare(b, test, turn, b.ints(turns)),
        lambda turn, *rest: [plus(b, turn, 1), *body(turn, *rest)],
        [b.ints(0), *values],
    )[1:]


def starts_positive(b, x):
    """Whether the first element is above 0."""
    first = b.op("SLICE", [b.reshape(x, (math.prod(x.shape),)), b.ints([0]), b.ints([1])], b.like(x, (1,)))
    return compare(b, "GREATER", first, b.tensor((1,), x.dtype, x.scale, x.zero_point, data=[x.zero_point]))


def position(b, index, rest):
    return b.op(
        "CONCATENATION",
        [b.reshape(index, (1,)), b.ints(rest)],
        b.tensor((1 + len(rest),), "int32"),
        "ConcatenationOptions",
    )


def put_row(b, whole, index, row, gap=1):
    """As Keras 3 collects the outputs of a loop."""
    others = len(whole.shape) - 1
    sizes, begin = position(b, index, [-1] * others), position(b, plus(b, index, gap), [0] * others)
    head = b.op("SLICE", [whole, b.ints([0] * (others + 1)), sizes], b.like(whole, (1,) * (others + 1)))
    tail = b.op("SLICE", [whole, begin, b.ints([-1] * (others + 1))], b.like(row))
    for part in head, tail:
        b.graph.tensors[part.index].shapeSignature = [-1] * (others + 1)
    return b.op("CONCATENATION", [head, row, tail], b.like(whole), "ConcatenationOptions")


def get_row(b, whole, index):
    shape = (1, *whole.shape[1:])
    return b.op("SLICE", [whole, position(b, index, [0] * (len(shape) - 1)), b.ints(shape)], b.like(whole, shape))

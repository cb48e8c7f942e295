"""Loops, branches and recurrent layers in random graphs."""

import math

from support import control, streaming
from support.random_graphs.graph import need, step
from support.random_graphs.steps import INT8, SIGNED, _channels, _image


def _changed(b, x, other, depth):
    """Some layers whose result is like x. They may read `other`, which is like it too."""
    y = x
    for _ in range(b.between(0, 2)):
        kind = b.pick("layers", "layers", "add", *["loop", "branch"] * (depth < 2))
        if kind == "layers":
            y = b.weighted("conv", y, _channels(b), size=(min(3, x.shape[1]), 1))
            y = b.weighted("conv", y, x.shape[3], size=(b.pick(1, 2), 1))
        elif kind == "add":
            y = b.binary("ADD", y, other)
        else:
            y = (_branch if kind == "branch" and b.dtype == "int8" else _loop)(b, y, other, depth + 1)
        y = b.op("RESHAPE", [y, b.ints(x.shape)], b.like(x))
    return y


def _two_results(b, x, y, depth):
    changed = _changed(b, x, y, depth)
    results = b.pick((changed, y), (changed, y), (y, changed), (changed, x), (changed, changed), (y, x))
    # The references want a tensor of its own for each result that has moved.
    return [
        new if new is old else b.op("RESHAPE", [new, b.ints(x.shape)], b.like(old))
        for new, old in zip(results, (x, y), strict=True)
    ]


def _loop(b, x, other, depth):
    turns, test = b.between(0, 3), b.pick("LESS", "NOT_EQUAL")
    results = control.repeat(b, turns, lambda _, x, y: _two_results(b, x, y, depth), [x, other], test)
    return b.pick(results[0], results[0], results[1], None) or b.binary("ADD", *results)


def _branch(b, x, other, depth):
    def side(x, y):
        return _two_results(b, x, y, depth)

    results = control.branch(b, control.starts_positive(b, x), side, side, [x, other])
    return b.pick(*results, None) or b.binary("ADD", *results)


def _partner(b, x):
    return b.pick(*(y for y in b.tensors if y.shape == x.shape), x)


@step(tall=2)
def loop(b, x):
    x = _image(b, x)
    return _loop(b, x, _partner(b, x), 0)


@step(tall=2, types=INT8)
def branch(b, x):
    x = _image(b, x)
    return _branch(b, x, _partner(b, x), 0)


@step(types=SIGNED)
def recurrent(b, x):
    need(len(x.shape) > 1)
    time_major, batch = b.chance(0.3), x.shape[0] if len(x.shape) > 2 else 1
    x = b.reshape(x, (-1, batch, x.shape[-1]) if time_major else (batch, -1, x.shape[-1]))
    y = streaming.lstm(b, x, b.pick(3, 4, 8), time_major=time_major)
    if b.chance(0.5):
        return y
    shape = (1, *y.shape[1:]) if time_major else (batch, 1, y.shape[2])
    begin = [whole - part for whole, part in zip(y.shape, shape, strict=True)]
    return b.op("SLICE", [y, b.ints(begin), b.ints(shape)], b.like(y, shape))


@step(types=SIGNED)
def channel_first_recurrent(b, x):
    """Long enough to stay a loop."""
    features = next((count for count in (3, 2) if math.prod(x.shape) % count == 0), 1)
    need(16 <= math.prod(x.shape) // features <= 64)
    x = b.transpose(b.reshape(x, (1, features, -1)), [0, 2, 1])
    return b.transpose(streaming.lstm(b, x, b.pick(3, 4, 8)), [0, 2, 1])

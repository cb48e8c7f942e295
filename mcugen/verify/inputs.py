"""Varied, seeded inputs. Noise alone is a weak test: pooling averages it away, so every run gives the same output."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from mcugen.ir import BOOL, FLOAT32, INT16, Array, Graph, Port, Shape, limits
from mcugen.ops.convert import Quantize
from mcugen.ops.gather import Gather
from mcugen.ops.reduce import ArgExtreme

# RandomState's stream is frozen, so generated self-tests keep their bytes under any version of numpy.
Random: TypeAlias = "np.random.RandomState"


def varied_inputs(graph: Graph, count: int, seed: int = 0) -> list[list[Array]]:
    """For each of `count` runs, one array for each input port. A larger count gives the same runs and more."""
    random = np.random.RandomState(seed)
    return [
        [_draw(port, graph, _PATTERNS[run % len(_PATTERNS)], random) for port in graph.inputs] for run in range(count)
    ]


def _noise(shape: Shape, random: Random) -> Array:
    return np.asarray(random.uniform(-1, 1, shape))


def _smooth(shape: Shape, random: Random) -> Array:
    """A few random knots along each axis, with straight lines between them."""
    values = _noise(tuple(min(size, random.randint(3, 8)) for size in shape), random)
    for axis, size in enumerate(shape):
        positions = np.linspace(0, values.shape[axis] - 1, size)
        below = positions.astype(int)
        share = (positions - below).reshape(-1, *[1] * (len(shape) - axis - 1))
        values = values.take(below, axis) * (1 - share) + values.take(below + 1, axis, mode="clip") * share
    return values


def _textured(shape: Shape, random: Random) -> Array:
    return _smooth(shape, random) + 0.3 * _noise(shape, random)


def _faint(shape: Shape, random: Random) -> Array:
    return 0.15 * _textured(shape, random)


def _extremes(shape: Shape, random: Random) -> Array:
    return np.where(_noise(shape, random) < 0, -1.0, 1.0)


def _patches(shape: Shape, random: Random) -> Array:
    return 6 * _smooth(shape, random)


def _sparse(shape: Shape, random: Random) -> Array:
    return np.asarray(_noise(shape, random) * (_noise(shape, random) > 0.7))


# Each gives values from -1 to 1, for the port's lowest and highest value. 0 is its middle.
_PATTERNS = (_textured, _noise, _faint, _extremes, _smooth, _sparse, _patches)


def _draw(port: Port, graph: Graph, pattern: Callable[[Shape, Random], Array], random: Random) -> Array:
    kind = port.node.type
    low, high = _value_range(port, graph)
    middle = (low + high) / 2
    if pattern in (_faint, _sparse):
        middle = np.clip(port.quant.zero_point if port.quant else 0, low, high)
    values = np.clip(middle + pattern(kind.shape, random) * (high - low + (kind.dtype != FLOAT32)) / 2, low, high)
    return np.asarray(values if kind.dtype == FLOAT32 else np.rint(values), kind.dtype)


def _value_range(port: Port, graph: Graph) -> tuple[float, float]:
    dtype = port.node.type.dtype
    if dtype == FLOAT32:
        for reader in graph.users[port.node]:
            if isinstance(op := reader.op, Quantize):
                low, high = ((end - op.quant.zero_point) * op.quant.scale for end in limits(op.dtype))
                return low, high
        return -4, 4
    if dtype == BOOL:
        return 0, 1
    if (count := _index_count(port, graph)) is not None:
        return 0, min(count - 1, limits(dtype)[1])
    if dtype.kind == "u" and dtype.itemsize > 2:  # energies, whose operators wrap round
        return 0, min(limits(dtype)[1], 2**48)
    return limits(dtype if dtype.itemsize <= 2 else INT16)  # wider values would overflow, which proves nothing


def _index_count(port: Port, graph: Graph) -> int | None:
    """Where the port's values serve as indices, how many are valid for every table that they reach."""
    carriers, sizes = {port.node}, list[int]()
    for node in graph.nodes:
        if isinstance(node.op, Gather) and node.inputs[1] in carriers:
            sizes += node.inputs[0].type.shape[2:-1]
        elif not isinstance(node.op, ArgExtreme) and not carriers.isdisjoint(node.inputs):
            carriers.add(node)
    return min(sizes, default=None)

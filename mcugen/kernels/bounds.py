"""The least and the greatest values inside arithmetic on tensors, over all inputs of their types."""

from typing import TypeAlias

from mcugen.ir import INT8, INT16, Node, limits
from mcugen.ops.arithmetic import Prelu, SquaredDifference
from mcugen.ops.elementwise import Add, Mul
from mcugen.ops.matmul import MatMul

Bounds: TypeAlias = tuple[int, int]


def has_small_integers(node: Node) -> bool:
    return all(tensor.type.dtype in (INT8, INT16) for tensor in (node, *node.inputs))


def centred_bounds(source: Node, zero_point: int) -> Bounds:
    low, high = limits(source.type.dtype)
    return low - zero_point, high - zero_point


def product_bounds(op: Mul | Prelu | MatMul, node: Node) -> Bounds:
    first, second = map(centred_bounds, node.inputs, op.zero_points)
    corners = [a * b for a in first for b in second]
    return min(corners), max(corners)


def sum_bounds(op: Add | SquaredDifference, node: Node) -> Bounds:
    """Of what the last rescale gets: the sum, or its square."""
    pairs = zip(op.addends, node.inputs, strict=True)
    terms = [addend.apply(limits(source.type.dtype), op.headroom).tolist() for addend, source in pairs]
    low, high = sum(map(min, terms)), sum(map(max, terms))
    return (low, high) if isinstance(op, Add) else (0, max(-low, high) ** 2)

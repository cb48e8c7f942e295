"""Finds what corresponds in two models: their ports, and the results of their operators."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from mcugen.errors import UsageError
from mcugen.ir import Array, Port, Shape
from mcugen.verify.ports import reorder
from mcugen.verify.tracing import ModelTensor

# A float model has none of these, and an integer model has them where it likes.
_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")


def match_ports(side: str, a: Sequence[Port], b: Sequence[Port]) -> list[int]:
    """For each port of A, the number of B's. The converter may reorder ports, so the signature's names go first."""
    names_a, names_b = ([port.signature_name for port in ports] for ports in (a, b))
    is_named = None not in names_a and len(set(names_a)) == len(a) and set(names_a) == set(names_b)
    order = [names_b.index(name) for name in names_a] if is_named else list(range(len(a)))
    if len(a) != len(b) or not all(_same_sizes(port, b[index]) for port, index in zip(a, order, strict=True)):
        types_a, types_b = (", ".join(str(port.node.type) for port in ports) for ports in (a, b))
        raise UsageError(f"the models' {side}s must have the same shapes, but A has {types_a} and B has {types_b}")
    return order


def as_other(values: Array, port: Port, other: Port) -> Array:
    """In the shape and axis order of the other model's port."""
    return (reorder(values, port, other) if _are_reordered(port, other) else values).reshape(other.node.type.shape)


def _are_reordered(a: Port, b: Port) -> bool:
    """Whether they have the same named axes, perhaps in another order."""
    return bool(a.layout and b.layout and sorted(a.layout) == sorted(b.layout))


def _same_sizes(a: Port, b: Port) -> bool:
    if a.layout and b.layout and _are_reordered(a, b):
        sizes_a, sizes_b = (dict(zip(port.layout or "", port.node.type.shape, strict=True)) for port in (a, b))
        return sizes_a == sizes_b
    return _wide(a.node.type.shape) == _wide(b.node.type.shape)


def _wide(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def match_tensors(a: Sequence[ModelTensor], b: Sequence[ModelTensor]) -> list[tuple[ModelTensor, ModelTensor]]:
    """In A's order. A pair has one operator and one shape, and the same name or else the same place in the model."""
    a, b = ([x for x in tensors if x.origin and x.origin.operator not in _CONVERSIONS] for tensors in (a, b))
    by_name = {(tensor.port.name, _kind(tensor)): tensor for tensor in b}
    pairs = {x: by_name[key] for x in a if (key := (x.port.name, _kind(x))) in by_name}
    if 2 * len(pairs) < min(len(a), len(b)):  # so few are alike by chance, as with names that only count the layers
        pairs = {}
    taken = set(pairs.values())
    rest_a, rest_b = [x for x in a if x not in pairs], [x for x in b if x not in taken]
    aligned = SequenceMatcher(None, list(map(_kind, rest_a)), list(map(_kind, rest_b)), autojunk=False)
    for start_a, start_b, count in aligned.get_matching_blocks():
        pairs.update(zip(rest_a[start_a : start_a + count], rest_b[start_b : start_b + count], strict=True))
    return [(tensor, pairs[tensor]) for tensor in a if tensor in pairs]


def _kind(tensor: ModelTensor) -> tuple[str | None, Shape]:
    return tensor.origin.operator if tensor.origin else None, tensor.port.node.type.shape

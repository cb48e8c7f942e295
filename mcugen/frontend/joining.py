"""Concatenation of any number of parts."""

from mcugen.frontend.call import Call
from mcugen.ir import Node
from mcugen.ops.movement import Concat

_MOST_PARTS = 8  # each part is an argument of one C function, and so takes stack


def join(call: Call, axis: int, parts: list[Node]) -> Node:
    while len(parts) > 1:
        groups = (parts[start : start + _MOST_PARTS] for start in range(0, len(parts), _MOST_PARTS))
        parts = [call.emit(Concat(axis), *group) if len(group) > 1 else group[0] for group in groups]
    return parts[0]

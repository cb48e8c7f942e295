"""Concatenation of any number of parts."""

from mcugen.frontend.call import Call
from mcugen.ir import Node
from mcugen.ops.movement import MOST_PARTS, Concat


def join(call: Call, axis: int, parts: list[Node]) -> Node:
    parts = [part for part in parts if part.type.count] or parts[:1]
    while len(parts) > 1:
        groups = (parts[start : start + MOST_PARTS] for start in range(0, len(parts), MOST_PARTS))
        parts = [call.emit(Concat(axis), *group) if len(group) > 1 else group[0] for group in groups]
    return parts[0]

"""What can be known of a loop's counters, and of the indices made from them, without running it."""

from collections.abc import Sequence
from typing import NamedTuple

from mcugen.ir import INT32, Graph, Node
from mcugen.ops.formula import Formula
from mcugen.ops.movement import Concat, Reshape

_DEEPEST = 16  # nodes between an index and its counter
_LONGEST = 16  # elements, such as one for each axis


class Index(NamedTuple):
    """The only element of `base`, if there is one, plus `offset`."""

    base: Node | None
    offset: int


class Counter(NamedTuple):
    start: int
    step: int


def indices_of(node: Node, depth: int = _DEEPEST) -> list[Index]:
    """For each element of a short int32 tensor. The list is empty where they cannot be told apart."""
    op, count = node.op, node.type.count
    if node.type.dtype != INT32 or count > _LONGEST:
        return []
    if node.constant is not None:
        return [Index(None, value) for value in node.constant.ravel().tolist()]
    found: list[Index] = []
    if depth and (isinstance(op, Reshape) or (isinstance(op, Concat) and node.type.rank == 1)):
        found = [index for source in node.inputs for index in indices_of(source, depth - 1)]
    elif depth and isinstance(op, Formula) and op.function in ("add", "sub"):
        source, amount = node.inputs
        if op.function == "add" and source.constant is not None:
            source, amount = amount, source
        if amount.constant is not None and source.type == node.type and amount.type.count in (1, count):
            sign, amounts = 1 if op.function == "add" else -1, indices_of(amount) * count
            pairs = zip(indices_of(source, depth - 1), amounts, strict=False)
            found = [Index(a.base, a.offset + sign * b.offset) for a, b in pairs]
    return found if len(found) == count else [Index(node, 0)] * (count == 1)


def counters(body: Graph, operands: Sequence[Node]) -> dict[int, Counter]:
    """By position, the carried values that start at a constant and change by a constant in each turn."""
    found = {}
    for position, (before, after) in enumerate(zip(body.inputs, body.outputs, strict=False)):
        match indices_of(operands[position]), indices_of(after.node):
            case [Index(None, start)], [Index(before.node, step)]:
                found[position] = Counter(start, step)
    return found


def as_counter(node: Node, graph: Graph, known: dict[int, Counter]) -> Counter | None:
    """The value of one of a region's nodes, turn by turn."""
    by_base: dict[Node | None, Counter] = {graph.inputs[position].node: each for position, each in known.items()}
    by_base[None] = Counter(0, 0)
    match indices_of(node):
        case [Index(base, offset)] if base in by_base:
            return Counter(by_base[base].start + offset, by_base[base].step)
    return None


def fixed_turns(condition: Graph, known: dict[int, Counter]) -> int | None:
    """The number of turns, if the condition only compares counters with each other and with constants."""
    ends: dict[Node, int | None] = {}
    for node in condition.nodes:
        function = node.op.function if isinstance(node.op, Formula) else None
        parts = [end for source in node.inputs if (end := ends[source]) is not None]
        ends[node] = None
        if (function == "logical_and" or isinstance(node.op, Reshape)) and len(parts) == len(node.inputs):
            ends[node] = min(parts)
        elif function in ("less", "less_equal", "greater", "greater_equal"):
            low, high = (as_counter(source, condition, known) for source in node.inputs)
            low, high = (low, high) if function.startswith("less") else (high, low)
            ends[node] = low and high and _turns_below(low, high, function.endswith("equal"))
    return ends[condition.outputs[0].node]


def _turns_below(low: Counter, high: Counter, or_equal: bool) -> int | None:
    if low.step <= high.step:
        return None
    turns = max(-(-(high.start + or_equal - low.start) // (low.step - high.step)), 0)
    values = (each.start + turn * each.step for each in (low, high) for turn in (0, turns))
    return turns if all(abs(value) < 2**31 for value in values) else None  # or else they wrap round

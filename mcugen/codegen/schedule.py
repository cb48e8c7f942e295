"""Reorders a straight run of instructions, so that the core waits less. Registers stay as they are."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from mcugen.codegen.instructions import Address, Instruction, Kind
from mcugen.codegen.pipeline import core_of
from mcugen.targets import Target

_BIASES = (0, 1000)  # towards the busiest unit


def schedule(instructions: Sequence[Instruction], target: Target, repeats: bool = False) -> tuple[Instruction, ...]:
    """`repeats` says that they are the whole body of a loop."""
    # Offsets and numbers make no difference, so layers of other shapes share the work.
    shapes = (each._replace(operands=(), address=each.address and Address(each.address.base)) for each in instructions)
    return tuple(instructions[index] for index in _best_order(tuple(shapes), target, repeats))


@lru_cache(maxsize=1024)
def _best_order(instructions: tuple[Instruction, ...], target: Target, repeats: bool) -> Sequence[int]:
    def cycles(order: Sequence[int]) -> float:
        core = core_of(target)
        core.run(instructions[index] for index in (order[-4:] if repeats else ()))
        return core.run(instructions[index] for index in order)

    graph = _Dependences(instructions)
    orders = (graph.order(target, ranks) for ranks in graph.rankings(repeats))
    return min(range(len(instructions)), *orders, key=cycles)


class _Dependences:
    """Which instructions must follow which, for the registers or the memory that they share."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self.instructions = instructions
        self.followers: list[list[int]] = [[] for _ in instructions]
        for index, new in enumerate(instructions):
            reads, changes = new.reads, new.writes | new.moves
            for earlier in reversed(range(index)):
                old = instructions[earlier]
                changed = old.writes | old.moves
                if changed & (reads | changes) or old.reads & changes or _shares_memory(old, new):
                    self.followers[earlier].append(index)
                    reads, changes = reads & ~changed, changes & ~changed
                if not (reads or changes or new.address):
                    break

    def rankings(self, repeats: bool) -> list[Sequence[float]]:
        """Scalar code stays as written until it waits. In vector code, long chains go first to keep units busy."""
        units = Counter(each.opcode.unit for each in self.instructions if each.opcode.beats > 1)
        if not units:
            return [range(len(self.instructions))]
        heights = [0.0] * len(self.instructions)  # the cycles of the longest chain from each to the end
        for index, old in reversed(list(enumerate(self.instructions))):
            chains = (heights[each] + _distance(old, self.instructions[each]) for each in self.followers[index])
            heights[index] = max(chains, default=0)
        busiest = units.most_common(1)[0][0]
        return [
            [-heights[at] - bias * (each.opcode.unit is busiest) for at, each in enumerate(self.instructions)]
            for bias in (_BIASES if repeats else _BIASES[-1:])
        ]

    def order(self, target: Target, ranks: Sequence[float]) -> list[int]:
        """Of those that wait least, the one with the lowest rank goes first."""
        instructions, core, order = self.instructions, core_of(target), []
        waiting = Counter(index for followers in self.followers for index in followers)
        ready = [index for index in range(len(instructions)) if not waiting[index]]
        while ready:
            best = min(ready, key=lambda index: (core.delay(instructions[index]), ranks[index], index))
            ready.remove(best)
            order.append(best)
            core.issue(instructions[best])
            for index in self.followers[best]:
                waiting[index] -= 1
                if not waiting[index]:
                    ready.append(index)
        return order


def _distance(old: Instruction, new: Instruction) -> int:
    held = old.opcode.beats if old.opcode.unit is new.opcode.unit else 1
    return max(held, old.opcode.latency * bool(old.writes & new.awaits))


def _shares_memory(old: Instruction, new: Instruction) -> bool:
    if old.address is None or new.address is None:
        return False
    return (
        old.address.base.kind is not Kind.CONSTANT
        if new.stores
        else old.stores and new.address.base.kind is Kind.BUFFER
    )

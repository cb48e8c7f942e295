"""Reorders a straight run of instructions, so that the core waits less. Registers stay as they are."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from mcugen.codegen.instructions import Address, Instruction, Kind
from mcugen.codegen.pipeline import core_of
from mcugen.targets import Target

_LOOKAHEAD = 12
_BIASES = (0, 1000)


def schedule(instructions: Sequence[Instruction], target: Target, repeats: bool = False) -> tuple[Instruction, ...]:
    """`repeats` says that they are the whole body of a loop."""
    if not any(each.opcode.beats > 1 for each in instructions):
        return _fill_waits(instructions, target)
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
    orders = (graph.order(target, bias) for bias in (_BIASES if repeats else _BIASES[-1:]))
    return min(range(len(instructions)), *orders, key=cycles)


class _Dependences:
    """Of vector code, where long chains must pass each other to keep three units busy."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self.instructions = instructions
        self.followers: list[list[int]] = [[] for _ in instructions]
        self.heights = [0.0] * len(instructions)  # the cycles of the longest chain from each to the end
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
        for index, old in reversed(list(enumerate(instructions))):
            chains = (self.heights[each] + _distance(old, instructions[each]) for each in self.followers[index])
            self.heights[index] = max(chains, default=0)

    def order(self, target: Target, bias: int) -> list[int]:
        """Of those that wait least, the one with the longest chain goes first. `bias` favours the busiest unit."""
        instructions, core, order = self.instructions, core_of(target), []
        waiting = Counter(index for followers in self.followers for index in followers)
        busiest = Counter(each.opcode.unit for each in instructions if each.opcode.beats > 1).most_common(1)[0][0]
        ranks = [
            -height - bias * (each.opcode.unit is busiest)
            for each, height in zip(instructions, self.heights, strict=True)
        ]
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


def _fill_waits(instructions: Sequence[Instruction], target: Target) -> tuple[Instruction, ...]:
    """Wherever the next instruction would wait, the first that may pass it and waits less goes before it."""
    core, pending, order, changed = core_of(target), list(reversed(instructions)), [], False
    while pending:
        best, least = 0, core.delay(pending[-1])
        if least > core.least_delay:
            for distance in _may_go_first(pending[: -_LOOKAHEAD - 1 : -1]):
                if (delay := core.delay(pending[-1 - distance])) < least:
                    best, least, changed = distance, delay, True
        order.append(pending.pop(-1 - best))
        core.issue(order[-1])
    return tuple(order if changed and core.now < core_of(target).run(instructions) else instructions)


def _may_go_first(window: Sequence[Instruction]) -> list[int]:
    """The positions of the instructions that depend on none before them."""
    free, read, written, loaded, stored = [], 0, 0, False, False
    for position, new in enumerate(window):
        changes = new.writes | new.moves
        if not changes and not new.stores:
            break  # its effect is one that the records do not show
        kind = new.address.base.kind if new.address else Kind.CONSTANT
        passes_memory = not (loaded or stored) if new.stores else not (stored and kind is Kind.BUFFER)
        if position and passes_memory and not (changes & (read | written) or new.reads & written):
            free.append(position)
        read, written = read | new.reads, written | changes
        loaded, stored = loaded or kind is not Kind.CONSTANT, stored or new.stores
    return free

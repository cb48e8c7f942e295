"""Reorders a straight run of instructions, so that the core waits less. Registers stay as they are."""

from collections.abc import Sequence

from mcugen.codegen.instructions import Instruction, Kind
from mcugen.codegen.pipeline import core_of
from mcugen.targets import Target

_LOOKAHEAD = 12


def schedule(instructions: Sequence[Instruction], target: Target) -> tuple[Instruction, ...]:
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

"""When a core issues each instruction of a straight run. docs/performance.md says how far these rules hold."""

from collections.abc import Iterable

from mcugen.codegen.instructions import Instruction, Kind, Unit
from mcugen.targets import Target

_MEMORY_UNITS = (Unit.LOAD, Unit.STORE, Unit.MULTIPLE)
_LONGEST_LATENCY = 6


def reads_constants(instruction: Instruction) -> bool:
    return instruction.address is not None and instruction.address.base.kind is Kind.CONSTANT


class Core:
    """Finishes each instruction before it starts the next, but for the second cycle of a load."""

    def __init__(self, target: Target) -> None:
        self.pipeline, self.has_flash = target.pipeline, target.part.flash is not None
        self.now = 0.0
        self.last: Instruction | None = None

    def delay(self, new: Instruction) -> float:
        """The cycles that it takes here beyond those that it takes alone."""
        last, unit = self.last, new.opcode.unit
        if last is None or unit not in _MEMORY_UNITS or not self.pipeline.chains_loads:
            return 0
        waits = bool(new.addressing & last.writes)
        if unit is Unit.LOAD and last.opcode.unit is Unit.LOAD:
            changes_memory = self.has_flash and reads_constants(new) != reads_constants(last)
            return (waits or changes_memory or bool(new.addressing & last.moves)) - 1
        if unit is Unit.LOAD:
            return waits or last.opcode.unit is Unit.STORE
        return waits or (unit is Unit.STORE and bool(new.addressing & last.moves))

    def issue(self, new: Instruction) -> None:
        unit, pipeline = new.opcode.unit, self.pipeline
        extra = {Unit.LOAD: 1, Unit.STORE: pipeline.store_cycles - 1, Unit.MULTIPLE: new.opcode.width // 4}.get(unit, 0)
        self.now += new.opcode.cycles + extra + new.stall + self.delay(new)
        self.last = new

    def run(self, instructions: Iterable[Instruction]) -> float:
        """The cycles that they add."""
        start = self.now
        for new in instructions:
            self.issue(new)
        return self.now - start


class OverlappingCore(Core):
    """Issues in order, while earlier instructions still hold their units or work on their results."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._free_at = dict.fromkeys((Unit.LOAD, Unit.VECTOR_ALU, Unit.VECTOR_MULTIPLY), 0.0)
        self._results: list[tuple[int, float, int]] = []  # registers, when they are ready, and their latency

    def _unit(self, new: Instruction) -> Unit:
        unit = new.opcode.unit
        if unit is Unit.VECTOR_MOVE:
            return min(Unit.VECTOR_ALU, Unit.VECTOR_MULTIPLY, key=self._free_at.__getitem__)
        return Unit.LOAD if unit in _MEMORY_UNITS else unit

    def _pairs(self, new: Instruction) -> bool:
        if (last := self.last) is None or new.reads & last.writes:
            return False
        units = (last.opcode.unit, new.opcode.unit)
        if self.pipeline.dual_issue:
            return units[0] is not units[1] or units[0] in (Unit.ALU, Unit.LOAD)
        return last.size == new.size == 2 and Unit.ALU in units

    def delay(self, new: Instruction) -> float:
        start = self.now - self._pairs(new)
        if not self.pipeline.dual_issue:
            start = max(start, self._free_at.get(self._unit(new), 0))
        for registers, ready, latency in self._results:
            if registers & new.awaits:
                # A store takes a result of two cycles after one.
                start = max(start, ready - (latency == 2 and new.stores and not registers & new.addressing))
        return start - self.now

    def issue(self, new: Instruction) -> None:
        opcode, unit, delay = new.opcode, self._unit(new), self.delay(new)
        start = self.now + delay + new.stall + opcode.cycles - 1 + opcode.width // 8 * (opcode.unit is Unit.MULTIPLE)
        if unit in self._free_at:
            self._free_at[unit] = start + opcode.beats
        self._results = [result for result in self._results[-_LONGEST_LATENCY:] if result[1] > start]
        if opcode.latency > 1:
            self._results.append((new.writes, start + opcode.latency, opcode.latency))
        self.now, self.last = start + 1, None if delay < 0 else new


def core_of(target: Target) -> Core:
    return OverlappingCore(target) if target.pipeline.overlaps else Core(target)

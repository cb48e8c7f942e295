"""Proves a plan. It shares no logic with the planner, and is kept simple enough to trust by reading."""

from collections.abc import Mapping

from mcugen.memory.buffers import Buffer, Problem


def check_plan(problem: Problem, offsets: Mapping[Buffer, int], size: int) -> None:
    """Raises AssertionError, since a bad plan is a fault in mcugen and must never become C."""
    allowed = {(pair.output, pair.input): pair.overlap for pair in problem.in_place}

    def may_overlap(output: Buffer, source: Buffer) -> bool:
        overlap = allowed.get((output, source))
        distance = offsets[source] - offsets[output]
        is_read_again = any(source.first < loop.start and output.first in loop for loop in problem.loops)
        handover = output.first == source.last and not is_read_again
        return overlap is not None and handover and distance >= overlap.lead and distance % overlap.period == 0

    alive: list[Buffer] = []
    for buffer in sorted(problem.buffers, key=lambda buffer: buffer.first):
        start, end = offsets[buffer], offsets[buffer] + buffer.size
        if start < 0 or end > size or start % problem.alignment:
            raise AssertionError(f"{buffer} is misplaced at {start} in an arena of {size} bytes")
        if any(buffer.first < loop.start <= buffer.last < loop[-1] for loop in problem.loops):
            raise AssertionError(f"{buffer} dies inside a loop whose next turn needs it")
        alive = [other for other in alive if other.last >= buffer.first]
        for other in alive:
            apart = end <= offsets[other] or offsets[other] + other.size <= start
            if not (apart or may_overlap(buffer, other) or may_overlap(other, buffer)):
                raise AssertionError(f"{buffer} at {start} overlaps {other} at {offsets[other]}")
        alive.append(buffer)

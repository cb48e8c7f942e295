"""Finds a small arena: a greedy plan first, then a search for plans nearer the lower bound."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mcugen.memory.buffers import Buffer, Problem

_BISECTIONS = 7
_MOST_ALIVE = 96  # the search takes time by the square of the buffers that are alive at once
_TRIES_PER_BUFFER = 6
_SPARE_TRIES = 1500


@dataclass(frozen=True)
class Plan:
    offsets: Mapping[Buffer, int]
    size: int


def plan_memory(problem: Problem) -> Plan:
    planner = _Planner(problem)
    best = planner.largest_first()
    if any(len(earlier) > _MOST_ALIVE for earlier in planner.earlier):
        return best
    low = height = planner.lower_bound()
    for _ in range(_BISECTIONS):
        if height >= best.size:
            break
        if found := planner.search(height):
            best = found
        else:
            low = height
        height = planner.align((low + best.size) // 2)
    return best


class _Planner:
    """Buffers are numbered in order of birth."""

    def __init__(self, problem: Problem) -> None:
        self.alignment = problem.alignment
        self.buffers = sorted(problem.buffers, key=lambda buffer: (buffer.first, -buffer.last))
        self.sizes = [self.align(buffer.size) for buffer in self.buffers]
        number = {buffer: index for index, buffer in enumerate(self.buffers)}
        self.in_place: dict[int, dict[int, tuple[int, int]]] = defaultdict(dict)
        for pair in problem.in_place:
            period = math.lcm(pair.overlap.period, self.alignment)
            lead = -(-pair.overlap.lead // period) * period
            self.in_place[number[pair.output]][number[pair.input]] = lead, period
        self.earlier: list[list[int]] = []  # for each buffer, the older ones that are alive at its birth
        alive: list[int] = []
        for index, buffer in enumerate(self.buffers):
            alive = [other for other in alive if self.buffers[other].last >= buffer.first]
            self.earlier.append(alive)
            alive = [*alive, index]

    def align(self, size: int) -> int:
        return -(-size // self.alignment) * self.alignment

    def plan(self, offsets: list[int]) -> Plan:
        size = max((offset + size for offset, size in zip(offsets, self.sizes, strict=True)), default=0)
        return Plan(dict(zip(self.buffers, offsets, strict=True)), size)

    def lower_bound(self) -> int:
        bound = 0
        for index, earlier in enumerate(self.earlier):
            alive = [*earlier, index]
            shared = (
                min(self.sizes[source], self.sizes[output] - lead)
                for output in alive
                for source, (lead, _) in self.in_place[output].items()
                if source in earlier
            )
            bound = max(bound, sum(self.sizes[other] for other in alive) - max([0, *shared]))
        return bound

    def largest_first(self) -> Plan:
        """Each buffer goes in the lowest gap that holds it. Nothing overlaps."""
        neighbours = [list(earlier) for earlier in self.earlier]
        for index, earlier in enumerate(self.earlier):
            for other in earlier:
                neighbours[other].append(index)
        placed: dict[int, int] = {}
        for index in sorted(range(len(self.sizes)), key=lambda index: -self.sizes[index]):
            offset = 0
            for start, size in sorted((placed[i], self.sizes[i]) for i in neighbours[index] if i in placed):
                if offset + self.sizes[index] <= start:
                    break
                offset = max(offset, start + size)
            placed[index] = offset
        return self.plan([placed[index] for index in range(len(self.sizes))])

    def search(self, height: int) -> Plan | None:
        """Depth first in order of birth, remembering the arrangements that led nowhere."""
        offsets: list[int] = []
        choices = [self._places(0, offsets, height)]
        dead_ends: set[tuple[int, ...]] = set()
        for _ in range(_SPARE_TRIES + _TRIES_PER_BUFFER * len(self.sizes)):
            offset = next(choices[-1], None)
            if offset is None:
                if not offsets:
                    return None
                dead_ends.add(self._arrangement(offsets))
                choices.pop()
                offsets.pop()
                continue
            offsets.append(offset)
            if len(offsets) == len(self.sizes):
                return self.plan(offsets)
            if self._arrangement(offsets) in dead_ends:
                offsets.pop()
            else:
                choices.append(self._places(len(offsets), offsets, height))
        return None

    def _arrangement(self, offsets: list[int]) -> tuple[int, ...]:
        return len(offsets), *(offsets[other] for other in self.earlier[len(offsets)])

    def _places(self, index: int, offsets: list[int], height: int) -> Iterator[int]:
        """The free places that touch a wall or another buffer. The top comes first: outputs start lower."""
        size, in_place = self.sizes[index], self.in_place[index]
        others = [(offsets[other], self.sizes[other], in_place.get(other)) for other in self.earlier[index]]
        places: set[int] = set()
        for start, length, pair in others:
            places.update((start + length, start - size))
            if pair:
                places.update((start - pair[0], start % pair[1]))
        for place in (height - size, 0, *sorted(places - {height - size, 0}, reverse=True)):
            if 0 <= place <= height - size and all(
                place + size <= start
                or start + length <= place
                or (pair and start - place >= pair[0] and (start - place) % pair[1] == 0)
                for start, length, pair in others
            ):
                yield place

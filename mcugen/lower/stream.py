"""Passes bands of rows through consecutive layers, so that the tensors between them never exist whole.

The last layer asks for a band, and each layer asks those before it for the rows that it lacks. No row is computed
twice. A line buffer keeps its rows in order and slides them down, so kernels need no ring arithmetic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mcugen.ir import Node
from mcugen.kernels import Candidate, RowReads, Rows
from mcugen.lower.flash import STREAMED_CALL_CODE
from mcugen.lower.timeline import Band, Stage, Timeline
from mcugen.memory import Overlap

BAND_FIELDS = 6  # of the table that drives a stream, beside one for each input
_EXACT_HEIGHTS = 3
_DISPATCH_CYCLES = 45
_SHIFT_CYCLES = {True: 0.9, False: 5}  # for each byte, by whether it moves by whole words


@dataclass(eq=False)
class _Member:
    layer: int
    node: Node
    candidate: Candidate
    rows: Rows
    sources: list["_Member | None"] = field(default_factory=list)  # for each input
    readers: list[tuple["_Member", RowReads]] = field(default_factory=list)
    line_buffer: Node | None = None
    done: int = 0
    base: int = 0  # the row at the start of its buffer
    capacity: int = 0  # rows

    def next_needed(self, reads: RowReads) -> int:
        """The first row of an input that it has yet to read."""
        return reads.needed(range(self.done, self.done + 1)).start if self.done < self.rows.count else reads.count


def plan_stream(timeline: Timeline, layers: range, candidates: Sequence[Candidate], height: int) -> Stage | None:
    """`height` is the rows in a band of the last layer. The stage's flash is only what streaming adds."""
    members = _connect(timeline, layers, candidates)
    return None if members is None else _Simulation(timeline, members).run(layers, height)


def _connect(timeline: Timeline, layers: range, candidates: Sequence[Candidate]) -> list[_Member] | None:
    """None unless each layer feeds a later one, in the rows that it writes."""
    if not timeline.jumps.isdisjoint(layers[1:]):
        return None
    members: list[_Member] = []
    read: set[object] = set()
    writers: dict[object, _Member] = {}
    for layer, candidate in zip(layers, candidates, strict=True):
        node, rows = timeline.nodes[layer], candidate.rows
        home, _ = timeline.storage.places[node]
        if rows is None or candidate.fallible or home in writers or home in read:
            return None
        read.update(timeline.storage.places[tensor][0] for tensor in node.inputs)
        member = _Member(layer, node, candidate, rows)
        for tensor, reads in zip(node.inputs, rows.reads, strict=True):
            source = writers.get(timeline.storage.places[tensor][0])
            member.sources.append(source)
            if source:
                same_place = timeline.offset(tensor) == timeline.offset(source.node)
                if not (
                    reads
                    and same_place
                    and (reads.count, reads.row_bytes) == (source.rows.count, source.rows.row_bytes)
                ):
                    return None
                source.readers.append((member, reads))
        if home is node and timeline.spans[node][1] < layers.stop:
            member.line_buffer = node
        members.append(member)
        writers[home] = member
    return members if all(member.readers for member in members[:-1]) and not members[-1].line_buffer else None


def _band_cycles(candidate: Candidate, height: int) -> float:
    """Taller bands than the first few are taken to lie on the line from those to the whole layer."""
    assert candidate.rows
    known, count = _EXACT_HEIGHTS * candidate.rows.granule, candidate.rows.count
    if height <= known:
        return candidate.function(height).cycles
    return float(np.interp(height, (known, count), (candidate.function(known).cycles, candidate.cycles)))


def _extra_code(candidate: Candidate) -> int:
    assert candidate.rows
    return STREAMED_CALL_CODE + candidate.function(candidate.rows.granule).size - candidate.function().size


class _Simulation:
    def __init__(self, timeline: Timeline, members: list[_Member]) -> None:
        self.timeline, self.members = timeline, members
        self.bands: list[Band] = []
        self.cycles = 0.0
        self.outer_reads = [
            (member, tensor, reads)
            for member in members
            for tensor, reads, source in zip(member.node.inputs, member.rows.reads, member.sources, strict=True)
            if source is None
        ]
        self.leads = [0] * len(self.outer_reads)

    def run(self, layers: range, height: int) -> Stage:
        last = self.members[-1]
        while last.done < last.rows.count:
            self._produce(last, last.done + height)
        for member in self.members:
            if not member.line_buffer:
                self._produce(member, member.rows.count)
        reads = ((tensor, Overlap(lead)) for (_, tensor, _), lead in zip(self.outer_reads, self.leads, strict=True))
        in_place = self.timeline.in_place(layers, reads)
        line_buffers = {
            member.line_buffer: member.capacity * member.rows.row_bytes for member in self.members if member.line_buffer
        }
        candidates = tuple(member.candidate for member in self.members)
        ram = self.timeline.ram(layers, in_place, max(candidate.scratch for candidate in candidates), line_buffers)
        flash = 2 * (BAND_FIELDS + 2) * len(self.bands) + sum(map(_extra_code, candidates))
        cycles = self.timeline.runs[layers.start] * self.cycles
        return Stage(layers, candidates, cycles, flash, in_place, ram, tuple(self.bands), line_buffers)

    def _produce(self, member: _Member, wanted: int) -> None:
        rows = member.rows
        if wanted <= member.done:
            return
        end = -(-wanted // rows.granule) * rows.granule
        band = range(member.done, end if end + rows.granule <= rows.count else rows.count)
        for source, reads in zip(member.sources, rows.reads, strict=True):
            if source and reads:
                self._produce(source, reads.needed(band).stop)
        inputs = tuple(
            (reads.needed(band).start - (source.base if source else 0)) * reads.row_bytes if reads else 0
            for source, reads in zip(member.sources, rows.reads, strict=True)
        )
        distance, size = self._shift(member) if member.line_buffer else (0, 0)
        member.capacity = max(member.capacity, band.stop - member.base)
        self.bands.append(Band(member.layer, band, inputs, (band.start - member.base) * rows.row_bytes, distance, size))
        self.cycles += (
            _DISPATCH_CYCLES + _band_cycles(member.candidate, len(band)) + size * _SHIFT_CYCLES[distance % 4 == 0]
        )
        if member is self.members[-1]:
            for index, (reader, _, reads) in enumerate(self.outer_reads):
                unread = reader.next_needed(reads) * reads.row_bytes if reads else 0
                self.leads[index] = max(self.leads[index], band.stop * rows.row_bytes - unread)
        member.done = band.stop

    @staticmethod
    def _shift(member: _Member) -> tuple[int, int]:
        """Drop the rows that no reader needs. Gives how far the rest moves, and its size."""
        kept = min(member.done, *(reader.next_needed(reads) for reader, reads in member.readers))
        distance, size = (rows * member.rows.row_bytes for rows in (kept - member.base, member.done - kept))
        member.base = kept
        return (distance, size) if distance and size else (0, 0)

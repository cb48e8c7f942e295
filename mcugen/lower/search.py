"""Chooses a kernel for each layer, and the layers to stream, under a limit on RAM."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcugen.ir import Node
from mcugen.kernels import Candidate, Query, propose
from mcugen.lower.stream import plan_stream
from mcugen.lower.timeline import Stage, Timeline
from mcugen.targets import Target

_LONGEST_STREAM = 12
_BAND_COUNTS = (6, 16, 64)  # at most this many bands in the last layer of a stream


class Effort(NamedTuple):
    """Bounds the time of a build."""

    bands: int  # to simulate, over all streams
    descent: float  # each limit on RAM, as a share of what the plan before it needs
    plans: int
    placements: int  # of the best plans
    drift_prices: tuple[float, ...]  # one descent for each, in percent of speed for one percent of RAM
    is_exhaustive: bool  # a descent that finds no plan goes on by single bytes


QUICK = Effort(bands=25_000, descent=0.92, plans=40, placements=4, drift_prices=(0, 0.25), is_exhaustive=False)
THOROUGH = Effort(bands=400_000, descent=0.97, plans=110, placements=12, drift_prices=(0, 2, 1000), is_exhaustive=True)


def offers_for(nodes: Sequence[Node], target: Target) -> list[list[Candidate]]:
    """The candidates of each node. Nodes that no kernel can tell apart share theirs."""
    queries = [Query.of(node, target) for node in nodes]
    offers = {query: propose(query) for query in dict.fromkeys(queries)}
    return [offers[query] for query in queries]


class Search:
    """`price` is the cycles that one byte of flash is worth."""

    def __init__(self, timeline: Timeline, target: Target, effort: Effort) -> None:
        self.timeline, self.effort = timeline, effort
        self._bands_left = effort.bands
        self._streams: dict[Hashable, list[Stage]] = {}
        offers = offers_for(timeline.nodes, target)
        # Layers share flash by how often they run, so that equal ones make the same choice in a loop and outside it.
        layers: dict[Candidate, float] = defaultdict(float)
        for candidates, runs in zip(offers, timeline.runs, strict=True):
            for candidate in candidates:
                layers[candidate] += runs
        users = Counter(routine for routine, _ in {(r, c.query) for c in layers for r in c.function().routines})

        def single(layer: int, candidate: Candidate) -> Stage:
            span, node, function = range(layer, layer + 1), timeline.nodes[layer], candidate.function()
            in_place = timeline.in_place(span, ((x, candidate.overlaps.get(i)) for i, x in enumerate(node.inputs)))
            code = function.size + sum(routine.size / users[routine] for routine in function.routines)
            flash = (candidate.constant_size + code) * timeline.runs[layer] / layers[candidate]
            ram = timeline.ram(span, in_place, candidate.scratch, {})
            return Stage(span, (candidate,), timeline.runs[layer] * candidate.cycles, flash, in_place, ram)

        self.singles = [[single(layer, offer) for offer in offered] for layer, offered in enumerate(offers)]

    def best(self, price: float, limit: float = math.inf, drift_price: float = 0) -> list[Stage] | None:
        """The cheapest stages that each need at most `limit` bytes. A byte of drift costs `drift_price` cycles."""

        def cost(stage: Stage) -> float:
            return stage.cycles + price * stage.flash + drift_price * stage.drift

        fitting = [[stage for stage in stages if stage.ram <= limit] for stages in self.singles]
        crowded = [min(stages, key=cost).ram > limit for stages in self.singles]
        totals = [0.0] + [math.inf] * len(fitting)
        arrivals: dict[int, Stage] = {}
        for start, stages in enumerate(fitting):
            if totals[start] == math.inf:
                continue
            for stage in (*stages, *self._streams_from(start, crowded, price, limit)):
                if stage.ram <= limit and totals[start] + cost(stage) < totals[stage.layers.stop]:
                    totals[stage.layers.stop], arrivals[stage.layers.stop] = totals[start] + cost(stage), stage
        if totals[-1] == math.inf:
            return None
        chosen, end = [], len(fitting)
        while end:
            chosen.append(arrivals[end])
            end = chosen[-1].layers.start
        return chosen[::-1]

    def descend(self, price: float, drift_price: float = 0) -> Iterator[list[Stage]]:
        """Plans that need less and less RAM."""
        stages, step = self.best(price, math.inf, drift_price), self.effort.descent
        for _ in range(self.effort.plans):
            if stages is None:
                return
            yield stages
            if not (limit := peak(stages)):
                return
            stages = self.best(price, min(limit * step, limit - 1), drift_price)
            if stages is None and self.effort.is_exhaustive and step < 1:
                stages, step = self.best(price, limit - 1, drift_price), 1

    def _streams_from(self, start: int, crowded: list[bool], price: float, limit: float) -> Iterator[Stage]:
        """The streams that include a crowded layer, and whose two ends fit."""
        timeline = self.timeline
        if timeline.alive(range(start, start)) >= limit or not any(crowded[start : start + _LONGEST_STREAM]):
            return
        choices: list[list[Stage]] = []  # for each layer, the cheapest first
        for layer in range(start, min(start + _LONGEST_STREAM, len(crowded))):
            stages = [stage for stage in self.singles[layer] if stage.candidates[0].rows]
            if not stages:
                return
            choices.append(sorted(stages, key=lambda stage: stage.cycles + price * stage.flash))
            layers = range(start, layer + 1)
            if (
                layer > start
                and any(crowded[start : layer + 1])
                and timeline.alive(range(layer + 1, layer + 1)) < limit
            ):
                yield from self._streams_of(layers, choices, limit)

    def _streams_of(self, layers: range, choices: list[list[Stage]], limit: float) -> Iterator[Stage]:
        """With the cheapest kernels, with the leanest, and with the cheapest that the leanest leave room for."""
        yield from self._stream(layers, tuple(stages[0] for stages in choices))
        lean = tuple(min(stages, key=_stream_ram) for stages in choices)
        yield from (streams := self._stream(layers, lean))
        if streams and (room := limit - min(stream.ram for stream in streams)) > 0:
            roomy = (
                next(stage for stage in stages if _stream_ram(stage) <= _stream_ram(leanest) + room)
                for stages, leanest in zip(choices, lean, strict=True)
            )
            yield from self._stream(layers, tuple(roomy))

    def _stream(self, layers: range, members: tuple[Stage, ...]) -> list[Stage]:
        if members not in self._streams and self._bands_left > 0:
            candidates = [stage.candidates[0] for stage in members]
            rows = candidates[-1].rows
            assert rows
            self._streams[members] = []
            for height in dict.fromkeys(max(math.ceil(rows.count / count), rows.granule) for count in _BAND_COUNTS):
                if (stream := plan_stream(self.timeline, layers, candidates, height)) is None:
                    break
                self._bands_left -= len(stream.bands)
                self._streams[members].append(
                    replace(stream, flash=stream.flash + sum(stage.flash for stage in members))
                )
        return self._streams.get(members, [])


def _stream_ram(stage: Stage) -> int:
    """What a layer's kernel adds to the RAM of a stream."""
    candidate = stage.candidates[0]
    assert candidate.rows
    return candidate.scratch + candidate.rows.granule * candidate.rows.row_bytes


def peak(stages: list[Stage]) -> int:
    return max((stage.ram for stage in stages), default=0)

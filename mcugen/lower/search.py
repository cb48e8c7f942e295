"""Chooses a kernel for each layer, and the layers to stream, under a limit on RAM."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from mcugen.ir import Node
from mcugen.kernels import Candidate, Query, propose
from mcugen.lower.stream import plan_stream
from mcugen.lower.timeline import Timeline, Unit
from mcugen.targets import Target

_LONGEST_STREAM = 12
_BAND_COUNTS = (6, 16, 64)  # at most this many bands in the last layer of a stream
_DESCENT = 0.92
_MOST_PLANS = 40


def offers_for(nodes: Sequence[Node], target: Target) -> list[list[Candidate]]:
    """The candidates of each node. Nodes that no kernel can tell apart share theirs."""
    queries = [Query.of(node, target) for node in nodes]
    offers = {query: propose(query) for query in dict.fromkeys(queries)}
    return [offers[query] for query in queries]


class Search:
    """`price` is the cycles that one byte of flash is worth."""

    def __init__(self, timeline: Timeline, target: Target, effort: int) -> None:
        self.timeline = timeline
        self._effort = effort  # the bands that are left to simulate, which bounds the time of a build
        self._streams: dict[Hashable, list[Unit]] = {}
        offers = offers_for(timeline.nodes, target)
        # Layers share flash by how often they run, so that equal ones make the same choice in a loop and outside it.
        layers: dict[Candidate, float] = defaultdict(float)
        for candidates, runs in zip(offers, timeline.runs, strict=True):
            for candidate in candidates:
                layers[candidate] += runs
        users = Counter(routine for routine, _ in {(r, c.query) for c in layers for r in c.function().routines})

        def single(layer: int, candidate: Candidate) -> Unit:
            span, node, function = range(layer, layer + 1), timeline.nodes[layer], candidate.function()
            trails = timeline.trails(span, ((x, candidate.overlaps.get(i)) for i, x in enumerate(node.inputs)))
            code = function.size + sum(routine.size / users[routine] for routine in function.routines)
            flash = (candidate.constant_size + code) * timeline.runs[layer] / layers[candidate]
            ram = timeline.ram(span, trails, candidate.scratch, {})
            return Unit(span, (candidate,), timeline.runs[layer] * candidate.cycles, flash, trails, ram)

        self.singles = [[single(layer, offer) for offer in offered] for layer, offered in enumerate(offers)]

    def best(self, price: float, limit: float = math.inf) -> list[Unit] | None:
        """The cheapest units that each need at most `limit` bytes."""

        def cost(unit: Unit) -> float:
            return unit.cycles + price * unit.flash

        fitting = [[unit for unit in units if unit.ram <= limit] for units in self.singles]
        crowded = [min(units, key=cost).ram > limit for units in self.singles]
        totals = [0.0] + [math.inf] * len(fitting)
        arrivals: dict[int, Unit] = {}
        for start, units in enumerate(fitting):
            if totals[start] == math.inf:
                continue
            for unit in (*units, *self._streams_from(start, crowded, price, limit)):
                if unit.ram <= limit and totals[start] + cost(unit) < totals[unit.layers.stop]:
                    totals[unit.layers.stop], arrivals[unit.layers.stop] = totals[start] + cost(unit), unit
        if totals[-1] == math.inf:
            return None
        chosen, end = [], len(fitting)
        while end:
            chosen.append(arrivals[end])
            end = chosen[-1].layers.start
        return chosen[::-1]

    def descend(self, price: float, exhaustive: bool) -> Iterator[list[Unit]]:
        """Plans that need less and less RAM. Only an exhaustive descent goes on in small steps at its end."""
        units, step = self.best(price), _DESCENT
        for _ in range(_MOST_PLANS):
            if units is None:
                return
            yield units
            if not (limit := peak(units)):
                return
            units = self.best(price, min(limit * step, limit - 1))
            if units is None and exhaustive and step < 1:
                units, step = self.best(price, limit - 1), 1

    def _streams_from(self, start: int, crowded: list[bool], price: float, limit: float) -> Iterator[Unit]:
        """The streams that include a crowded layer, and whose two ends fit."""
        timeline = self.timeline
        if timeline.alive(range(start, start)) >= limit or not any(crowded[start : start + _LONGEST_STREAM]):
            return
        cheap: list[Unit] = []
        lean: list[Unit] = []
        for layer in range(start, min(start + _LONGEST_STREAM, len(crowded))):
            units = [unit for unit in self.singles[layer] if unit.candidates[0].rows]
            if not units:
                return
            cheap.append(min(units, key=lambda unit: unit.cycles + price * unit.flash))
            lean.append(min(units, key=lambda unit: _leanness(unit, price)))
            layers = range(start, layer + 1)
            if (
                layer > start
                and any(crowded[start : layer + 1])
                and timeline.alive(range(layer + 1, layer + 1)) < limit
            ):
                for members in dict.fromkeys((tuple(cheap), tuple(lean))):
                    yield from self._stream(layers, members)

    def _stream(self, layers: range, members: tuple[Unit, ...]) -> list[Unit]:
        if members not in self._streams and self._effort > 0:
            candidates = [unit.candidates[0] for unit in members]
            rows = candidates[-1].rows
            assert rows
            self._streams[members] = []
            for height in dict.fromkeys(max(math.ceil(rows.count / count), rows.granule) for count in _BAND_COUNTS):
                if (stream := plan_stream(self.timeline, layers, candidates, height)) is None:
                    break
                self._effort -= len(stream.bands)
                self._streams[members].append(replace(stream, flash=stream.flash + sum(unit.flash for unit in members)))
        return self._streams.get(members, [])


def _leanness(unit: Unit, price: float) -> tuple[int, float]:
    """Ranks the candidates of a layer by the RAM that they need in a stream."""
    candidate = unit.candidates[0]
    assert candidate.rows
    return candidate.scratch + candidate.rows.granule * candidate.rows.row_bytes, unit.cycles + price * unit.flash


def peak(units: list[Unit]) -> int:
    return max((unit.ram for unit in units), default=0)

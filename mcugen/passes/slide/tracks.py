"""Follows the time axis from the input, and finds the rows that earlier runs have computed already."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from mcugen.ir import Array, Graph, Node
from mcugen.ops.window import reads_image
from mcugen.passes.slide.rules import READS_ALL, NeedsWholeWindowError, Rule, find_rule


@dataclass(frozen=True, eq=False)
class Track:
    """Where `repeats[i]`, row i holds what row i + `shift` held `phases` runs ago.

    There is one phase unless a stride does not divide the hop.
    """

    axis: int
    shift: int
    phases: int
    repeats: Array
    rule: Rule | None = None  # the input has none

    @cached_property
    def births(self) -> Array:
        """For each row, the row at which its value first appeared."""
        length = len(self.repeats)
        shift = min(self.shift, length)
        own = np.pad(np.where(self.repeats, length, np.arange(length)), (0, -length % shift), constant_values=length)
        return np.minimum.accumulate(own.reshape(-1, shift)[::-1])[::-1].ravel()[:length]


class Tracks:
    """The track of every node that depends on the window alone, for one hop."""

    def __init__(self, graph: Graph, axis: int, hop: int) -> None:
        self.graph, self.window = graph, graph.inputs[0].node
        length = self.window.type.shape[axis]
        self.of = {self.window: Track(axis, hop, 1, np.arange(length) + hop < length)}
        self.fixed: dict[Node, Array] = {}  # the values that depend on no input
        self.stops: dict[Node, str] = {}  # the first nodes in which nothing repeats, and why
        for node in graph.nodes[len(graph.inputs) :]:
            if node.op.folds and all(source in self.fixed for source in node.inputs):
                with np.errstate(all="ignore"):
                    self.fixed[node] = np.asarray(node.op.evaluate(*(self.fixed[source] for source in node.inputs)))
            elif moving := {x: self.of[x] for x in node.inputs if x in self.of and len(self.of[x].repeats) > 1}:
                reason = self._follow(node, moving)
                if reason and any(track.repeats.any() for track in moving.values()):
                    self.stops[node] = reason

    def _follow(self, node: Node, moving: Mapping[Node, Track]) -> str | None:
        """Gives the reason if no row of the node repeats."""
        try:
            rule = find_rule(node, {source: track.axis for source, track in moving.items()})
            if any(source not in moving and source not in self.fixed for source in node.inputs):
                raise NeedsWholeWindowError("another of its operands changes as a whole in every run")
            speed, *others = {Fraction(track.shift, track.phases) / rule.stride for track in moving.values()}
            if others:
                raise NeedsWholeWindowError("its operands move through time at different rates")
        except NeedsWholeWindowError as stop:
            return str(stop)
        phases = math.lcm(speed.denominator, *(track.phases for track in moving.values()))
        shift = int(speed * phases)
        repeats = np.arange(rule.length) + shift < rule.length
        for index, source in enumerate(node.inputs):
            if repeats.any() and (taps := rule.taps(index)) is not None:
                repeats[:-shift] &= self._same(source, rule.source_axis, taps[:-shift], taps[shift:], phases)
        self.of[node] = Track(rule.axis, shift, phases, repeats, rule)
        return None if repeats.any() else self._why_nothing_repeats(rule, shift)

    def _why_nothing_repeats(self, rule: Rule, shift: int) -> str:
        node = rule.node
        if rule.length == 1:
            return READS_ALL if reads_image(node.op) else "it leaves only one row"
        if shift >= rule.length:
            return f"no two runs share any of its {rule.length} rows"
        if any(x in self.fixed and rule.taps(index) is not None for index, x in enumerate(node.inputs)):
            return "a constant of it differs along time"
        return "each of its rows is new, or depends on padding"

    def _same(self, source: Node, axis: int, now: Array, then: Array, runs: int) -> Array:
        """For each row of taps, whether those in `now` read what those in `then` read some runs ago."""
        length = source.type.shape[axis]
        inside_now, inside_then = ((taps >= 0) & (taps < length) for taps in (now, then))
        now, then = now.clip(0, length - 1), then.clip(0, length - 1)
        if track := self.of.get(source):
            distance = min(track.shift * runs // track.phases, length)
            same = (then == now + distance) & (then <= track.births[now])
        else:
            rows = np.moveaxis(self.fixed[source], axis, 0)
            kinds = np.unique([row.tobytes().hex() for row in rows], return_inverse=True)[1]
            same = kinds[now] == kinds[then]
        return np.asarray(np.where(inside_now & inside_then, same, inside_now == inside_then).all(axis=1))

    def at_rest(self, window: Array) -> dict[Node, Array]:
        """The value of every tracked or fixed node on this window."""
        values = self.fixed | {self.window: window}
        with np.errstate(all="ignore"):
            for node in list(self.of)[1:]:
                values[node] = np.asarray(node.op.evaluate(*(values[source] for source in node.inputs)))
        return values

"""The routine behind every linear layer: dot products for a tile of four channels and one or two pixels."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np

from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa import helium, thumb
from mcugen.codegen.isa.helium import EVEN, VECTOR_BYTES, WORD_LANES, Helium
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import Ints
from mcugen.ir import Array
from mcugen.kernels.requantize import Requantization, Requantizer, word_bytes
from mcugen.targets import Target

_SHORT_UNROLL = 3
_ORDER = (0, 2, 1, 3)  # of a group's channels: the first two move into a vector together


class Step(NamedTuple):
    """One vector of a patch. With 8 or 4 inputs, they are widened to fill it."""

    offset: int  # bytes
    lanes: int


def cover(places: Ints, matrix: Array, span: int, itemsize: int, least: int = 4) -> tuple[tuple[Step, ...], Array]:
    """Vectors that hold the elements at `places` and stay below `span`, and each channel's weights for their lanes."""
    order, steps, done, width = np.argsort(places), [], 0, 0
    places, columns = places[order], np.empty(len(places), np.int64)
    choices = [lanes for lanes in (4, 8, 16) if least <= lanes <= min(span, VECTOR_BYTES // itemsize)]
    while done < len(places):
        end = int(np.searchsorted(places, places[done] + choices[-1]))
        lanes = next(lanes for lanes in choices if lanes > places[end - 1] - places[done])
        start = min(int(places[done]), span - lanes)
        columns[order[done:end]] = width + places[done:end] - start
        steps.append(Step(start * itemsize, lanes))
        done, width = end, width + lanes
    weights = np.zeros((len(matrix), width), np.int8)
    weights[:, columns] = matrix
    return tuple(steps), weights


def _loops(steps: tuple[Step, ...], most: int) -> list[tuple[range, int, int]]:
    """Cuts steps into runs: the steps of one trip, the trips, and the bytes between trips."""

    def run(first: int, period: int) -> tuple[range, int, int]:
        end, distance = first + period, steps[first + period].offset - steps[first].offset
        while end < len(steps) and steps[end] == (steps[end - period].offset + distance, steps[end - period].lanes):
            end += 1
        return range(first, first + period), (end - first) // period, distance

    runs, done = [], 0
    while done < len(steps):
        left = len(steps) - done
        found = [run(done, period) for period in range(most // 2 + 1, min(most, left // 2) + 1) if left > most]
        looping = [each for each in found if each[1] > 1] or [(range(done, done + 1), 1, 0)]
        runs.append(max(looping, key=lambda each: (len(each[0]) * each[1], len(each[0]))))
        done += len(runs[-1][0]) * runs[-1][1]
    return runs


@dataclass(frozen=True)
class Dots:
    """A routine (input, weights, output, tiles[, lines]). Distances are in bytes, of the input and of the output."""

    target: Target
    steps: tuple[Step, ...]
    sizes: tuple[int, int]  # of an element
    alignment: int  # of each patch, up to 4
    requantizer: Requantizer[Helium]
    channel: tuple[int, int]  # only a depthwise layer has a patch for each, the last channel's first
    pixel: tuple[int, int]
    line: tuple[int, int] | None  # without lines, tiles are the groups of one pixel
    shared: tuple[tuple[str, int], ...] = ()  # up to three operands that all channels have in common
    channels: int = WORD_LANES  # of a group
    pixels: int = 1  # of a tile
    unroll: int = _SHORT_UNROLL
    overlaps: bool = False  # a tile is requantized among the next one's products; `tiles` then leaves out the first

    @cached_property
    def loops(self) -> list[tuple[range, int, int]]:
        return _loops(self.steps, self.unroll)

    @cached_property
    def stored(self) -> tuple[str, ...]:
        """The vectors of each group."""
        scatters = self.channels < WORD_LANES or self.channel[1] != self.sizes[1]
        return *["places"] * scatters, *self.requantizer.operands[len(self.shared) :]

    @property
    def order(self) -> list[int]:
        return [channel for channel in _ORDER if channel < self.channels]

    @property
    def lanes(self) -> list[int]:
        """The channel in each. Spare lanes repeat a channel, and store it to the same place again."""
        return [lane * self.channels // WORD_LANES for lane in range(WORD_LANES)]

    @cached_property
    def starts(self) -> list[int]:
        """Where each step's weights start in a group, counted from its starting sums, and where the last end."""
        return [self.channels * end for end in accumulate((step.lanes for step in self.steps), initial=4)]

    @property
    def group_size(self) -> int:
        return self.starts[-1] + VECTOR_BYTES * len(self.stored)

    def parts(self, channels: int) -> list[tuple["Dots", Ints]]:
        """A routine for the whole groups and a small one for the rest, each with the channels of its groups."""
        whole, rest = np.split(np.arange(channels), [channels - channels % WORD_LANES])
        last = replace(self, channels=len(rest), pixels=1, unroll=_SHORT_UNROLL, overlaps=False)
        return [(spec, part.reshape(-1, spec.channels)) for spec, part in ((self, whole), (last, rest)) if part.size]

    def pack(self, weights: Array, plan: Requantization[Helium], groups: Ints) -> Array:
        ordered, lanes = groups[:, self.order], groups[:, self.lanes]
        steps = np.split(weights[ordered].view(np.uint8), np.cumsum([step.lanes for step in self.steps[:-1]]), axis=2)
        products = [word_bytes(plan.starts[ordered]), *(step.reshape(len(groups), -1) for step in steps)]
        places = (lanes - groups[:, :1]) * self.channel[1]
        vectors = [word_bytes(places if name == "places" else plan.operands[name][lanes]) for name in self.stored]
        return np.hstack(vectors + products if self.line else products + vectors).ravel()

    @property
    def summary(self) -> str:
        order = ", ".join(map(str, self.order))
        products = [f"the starting sums of channels {order}", "their weights for each vector of inputs"]
        vectors = [f"a vector each of {', '.join(self.stored)}"] * bool(self.stored)
        packing = "; then ".join(vectors + products if self.line else products + vectors)
        return f"Dot products in tiles of {self.pixels}x{self.channels} pixels and channels. A group has {packing}."


@lru_cache(maxsize=512)
def dots_routine(spec: Dots) -> Routine:
    return _Writer(spec).routine()


class _Load(NamedTuple):
    source: helium.Vectors
    form: tuple[int, int, int, float]  # as `Vectors.load` takes them


class _Writer:
    """Between tiles, the weights' pointer lies just after the vectors of the group that was last multiplied."""

    def __init__(self, spec: Dots) -> None:
        self.spec, self.b = spec, (b := Helium(spec.target, "dots", spec.summary))
        self.input, self.weights = b.pointer("input"), b.pointer("weights", Kind.CONSTANT)
        self.output, self.tiles = b.pointer("output", Kind.BUFFER), b.argument("tiles")
        self.lines = b.argument("lines") if spec.line else None
        self.inputs = [b.vector(f"inputs{pixel}") for pixel in range(spec.pixels)]
        self.values = [b.vector(f"values{pixel}") for pixel in range(spec.pixels)] if spec.overlaps else self.inputs
        self.named = {name: b.constant(name, value, 4) for name, value in spec.shared}
        self.held: dict[_Load, Register] = {}
        self.is_straight = len(spec.loops) == len(spec.steps)

    def routine(self) -> Routine:
        """A line is a group of channels, or in a depthwise layer a row or column of one group."""
        b, spec, places = self.b, self.spec, (self.input.pointer, self.output.pointer)
        keep = (lambda register: register) if spec.pixels == 1 and self.is_straight else b.spill
        lines, tiles = self.lines, keep(self.tiles)
        by_groups = bool(lines and not spec.channel[0])
        self.weights.step(VECTOR_BYTES * len(spec.stored) * bool(lines))
        if not by_groups:
            self._hold()
        with b.count_down(keep(lines), lines) if lines else nullcontext():
            if by_groups:
                self._hold()
            starts = {}
            for pointer, distance in zip(places, spec.line or (), strict=False):
                b.add(start := b.register(f"next_{pointer.name}", pointer.kind, ("r11", "r4")), pointer, distance)
                starts[pointer] = keep(start)
            self._line(b.holding("tiles_left", tiles, ["lr" if spec.pixels == 1 and self.is_straight else "r11"]))
            for pointer, start in starts.items():
                b.move(pointer, start)
            self.weights.step(spec.group_size * by_groups)
        return b.finish()

    def _hold(self) -> None:
        """Of the vectors that all tiles of a line load, as many as fit stay in registers."""
        b, spec, steps = self.b, self.spec, range(len(self.spec.steps) * self.is_straight)
        staying = [*map(self._stored, spec.stored), *(self._weights(step, n) for step in steps for n in spec.order)]
        staying = staying if spec.line else [self._inputs(step, 0) for step in steps]
        all_fit = spec.line and self.is_straight and len(staying) <= b.spare(b.INSTRUCTION_SET.vectors)
        if not all_fit or "sign" in spec.requantizer.operands:
            self.named["spare"] = b.vector("spare")
        for index, load in enumerate(staying[: b.spare(b.INSTRUCTION_SET.vectors)]):
            self.held[load] = self._fetch(load, b.vector(f"held{index}"))
        self.weights.step(0)
        self.input.step(0)

    def _line(self, left: Register) -> None:
        b, spec = self.b, self.spec
        if spec.overlaps:
            self._multiply()
            with b.when(left, "!=", 0, 1), b.count_down(left, self.tiles):
                self._finish()
                self._multiply()
            self._finish()
        else:
            with b.count_down(left if spec.pixels == 1 or self.is_straight else b.spill(left), self.tiles):
                self._multiply()
                self._finish()

    def _fetch(self, load: _Load, into: Register | None = None) -> Register:
        return self.held.get(load) or load.source.load(into or self.named["spare"], *load.form)

    def _stored(self, name: str) -> _Load:
        return _Load(self.weights, (VECTOR_BYTES * (self.spec.stored.index(name) - len(self.spec.stored)), 4, 4, 0))

    def _weights(self, step: int, channel: int) -> _Load:
        lanes = self.spec.steps[step].lanes
        lane, size = (4, 4) if lanes == VECTOR_BYTES else (VECTOR_BYTES // lanes, 1)
        return _Load(self.weights, (self.spec.starts[step] + lanes * self.spec.order.index(channel), lane, size, 0))

    def _inputs(self, step: int, offset: int) -> _Load:
        spec, (start, lanes), size = self.spec, self.spec.steps[step], self.spec.sizes[0]
        unaligned = 1 if spec.alignment == 4 and start % 4 else 1 - spec.alignment / 4
        # Words reach further. They are little-endian, as int16 inputs are only in a depthwise plane.
        in_words = not unaligned and lanes * size == VECTOR_BYTES and (size == 1 or spec.channel[0])
        lane, size = (4, 4) if in_words else (VECTOR_BYTES // lanes, size)
        return _Load(self.input, (start + offset, lane, size, unaligned))

    def _multiply(self) -> None:
        """Leaves each pixel's sums in its vector of `values`."""
        b, spec = self.b, self.spec
        sums = [{n: b.register(f"sum{pixel}_{n}", among=EVEN) for n in spec.order} for pixel in range(spec.pixels)]
        for first, totals in product(range(0, spec.channels, 2), sums):
            pair = list(totals.values())[first : first + 2]
            b.emit(helium.LOAD_TWO_WORDS if len(pair) > 1 else thumb.LOAD_WORD, *pair, self.weights.at(4 * first))
        for body, trips, distance in spec.loops:
            moves = (self.input, distance), (self.weights, spec.starts[body.stop] - spec.starts[body.start])
            for step in (step for _ in b.unrolled("steps_left", trips, 1, *moves) for step in body):
                self._step(step, sums)
        self.input.step(spec.pixels * spec.pixel[0])
        self.weights.step(0 if spec.line else spec.group_size)
        for totals, value in zip(sums, self.values, strict=True):
            b.collect(value, [totals[channel] for channel in spec.lanes])
            b.free(*totals.values())

    def _step(self, step: int, sums: list[dict[int, Register]]) -> None:
        spec, dot = self.spec, helium.dot(VECTOR_BYTES // self.spec.steps[step].lanes)
        for channel in spec.order:
            if spec.channel[0] or not channel:
                start = (WORD_LANES - 1 - channel) * spec.channel[0]  # so the last load can advance the pointer
                loads = (self._inputs(step, start + pixel * spec.pixel[0]) for pixel in range(spec.pixels))
                inputs = list(map(self._fetch, loads, self.inputs))
            weights = self._fetch(self._weights(step, channel))
            for totals, vector in zip(sums, inputs, strict=True):
                self.b.emit(dot, totals[channel], vector, weights)

    def _finish(self) -> None:
        spec = self.spec
        for value in self.values:
            spec.requantizer.emit(self.b, value, lambda name: self.named.get(name) or self._fetch(self._stored(name)))
            self.output.offsets = self._fetch(self._stored("places")) if "places" in spec.stored else None
            self.output.store(value, 0, 4, spec.sizes[1])
            self.output.step(spec.pixel[1])
        self.weights.step(0)

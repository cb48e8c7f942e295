"""The routine behind every linear layer: dot products for a tile of four channels and one or two pixels."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa import helium as h
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.helium import VECTOR_BYTES, Helium, Vectors
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import Ints
from mcugen.ir import Array
from mcugen.kernels.requantize import Requantization, Requantizer, word_bytes
from mcugen.kernels.requantize.vector import zero_point_of
from mcugen.targets import Target

MOST_SHARED = 3  # operands that all channels share, and that then stay in vectors
_ORDER = (0, 2, 1, 3)  # of a group's channels: the first two move into a vector together


class Step(NamedTuple):
    """One vector of a patch. With 8 or 4 inputs, they are widened to fill it."""

    offset: int  # bytes
    lanes: int


class Moves(NamedTuple):
    """The bytes that each pointer advances in one trip of a loop."""

    input: int
    weights: int  # in groups
    output: int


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


@lru_cache(maxsize=256)
def loops_of(steps: tuple[Step, ...], most: int) -> list[tuple[range, int, int]]:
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
    """A routine (input, weights, output, tiles[, lines]). Either its weights or its inputs stay along a line."""

    target: Target
    steps: tuple[Step, ...]
    itemsize: int
    alignment: int  # of each patch, up to 4
    requantizer: Requantizer[Helium]
    is_uniform: bool
    output_size: int
    channel_step: int  # in the output
    channels: int  # of a group
    pixel: Moves  # from one tile's pixel to the next one
    line: Moves | None = None
    channel_offset: int = 0  # between the channels' own patches, in a depthwise layer
    pixels: int = 1  # of a tile
    unroll: int = 3
    overlaps: bool = False  # a tile is requantized among the next one's products; `tiles` then leaves out the first

    @cached_property
    def loops(self) -> list[tuple[range, int, int]]:
        return loops_of(self.steps, self.unroll)

    @property
    def is_straight(self) -> bool:
        return len(self.loops) == len(self.steps)

    @property
    def shared(self) -> tuple[str, ...]:
        return self.requantizer.operands[: MOST_SHARED * self.is_uniform]

    @cached_property
    def stored(self) -> tuple[str, ...]:
        """The vectors of each group."""
        scatters = self.channels < h.WORD_LANES or self.channel_step != self.output_size
        return *["places"] * scatters, *self.requantizer.operands[len(self.shared) :]

    @property
    def lanes(self) -> list[int]:
        """The channel in each. Spare lanes repeat a channel, and store it to the same place again."""
        return [lane * self.channels // h.WORD_LANES for lane in range(h.WORD_LANES)]

    @property
    def order(self) -> list[int]:
        return [channel for channel in _ORDER if channel < self.channels]

    @cached_property
    def starts(self) -> list[int]:
        """Where each step's weights start in a group, counted from its starting sums, and where the last end."""
        return [self.channels * end for end in accumulate((step.lanes for step in self.steps), initial=4)]

    def size(self, groups: int) -> int:
        """Of the constants."""
        return VECTOR_BYTES * len(self.shared) + groups * (self.starts[-1] + VECTOR_BYTES * len(self.stored))

    def pack(self, weights: Array, plan: Requantization[Helium], chosen: range) -> Array:
        """Whole groups of these channels."""
        groups = np.array(chosen).reshape(-1, self.channels)
        ordered, lanes = groups[:, self.order], groups[:, self.lanes]
        parts = np.split(weights[ordered].view(np.uint8), np.cumsum([step.lanes for step in self.steps]), axis=2)
        products = [word_bytes(plan.starts[ordered]), *(part.reshape(len(groups), -1) for part in parts[:-1])]
        places = (lanes - groups[:, :1]) * self.channel_step
        vectors = [word_bytes(places if name == "places" else plan.operands[name][lanes]) for name in self.stored]
        shared = [word_bytes(plan.operands[name][lanes[:1]]).ravel() for name in self.shared]
        return np.concatenate(
            [*shared, np.hstack(products + vectors if self.pixel.weights else vectors + products).ravel()]
        )


@lru_cache(maxsize=512)
def dots_routine(spec: Dots) -> Routine:
    return _Writer(spec).routine()


class _Writer:
    """Between tiles, the weights' pointer lies just after the operands of the group that was last multiplied."""

    def __init__(self, spec: Dots) -> None:
        operands = f"a vector each of {', '.join(spec.stored)}" if spec.stored else ""
        parts = ["the starting sums", f"the weights for each of {len(spec.steps)} vectors of inputs"]
        parts.insert(2 * bool(spec.pixel.weights), operands)
        summary = (
            f"Dot products for {spec.channels} channels of {spec.pixels} pixels at a time. The constants "
            + f"start with a vector each of {', '.join(spec.shared)}, and then " * bool(spec.shared)
            + f"hold for each group of channels: {'; '.join(filter(None, parts))}. "
            + f"Sums and weights take the channels in the order {', '.join(map(str, spec.order))}."
        )
        self.spec, self.b = spec, (b := Helium(spec.target, "dots", summary.replace("1 pixels", "1 pixel")))
        kinds = {"input": Kind.INPUT, "weights": Kind.CONSTANT, "output": Kind.BUFFER}
        self.pointers = [b.argument(name, kind) for name, kind in kinds.items()]
        self.input, self.weights, self.output = (Vectors(b, pointer) for pointer in self.pointers)
        self.counts = [b.argument(name) for name in ("tiles", "lines")[: 1 + bool(spec.line)]]
        self.inputs = [b.vector(f"inputs{pixel}") for pixel in range(spec.pixels)]
        self.values = [b.vector(f"values{pixel}") for pixel in range(spec.pixels)] if spec.overlaps else self.inputs
        self.held = {name: b.vector(name) for name in spec.shared}
        self.operands_size = VECTOR_BYTES * len(spec.stored)
        self.group_size = spec.starts[-1] + self.operands_size
        steps = range(len(spec.steps) * spec.is_straight)
        self.staying = [f"held{step}" for step in steps]
        if not spec.pixel.weights:
            self.staying = [*spec.stored, *(f"weights{step}_{channel}" for step in steps for channel in spec.order)]
        room = b.spare(b.INSTRUCTION_SET.vectors)
        if (
            spec.pixel.weights
            or not spec.is_straight
            or len(self.staying) > room
            or "sign" in spec.requantizer.operands
        ):
            self.held["spare"] = b.vector("spare")
            self.staying = self.staying[: room - 1]

    def routine(self) -> Routine:
        b, spec = self.b, self.spec
        is_crowded = spec.pixels > 1 or not spec.is_straight
        tiles, *lines = (b.spill(count) if is_crowded else count for count in self.counts)
        self.held["zero_point"] = b.holding("zero_point", zero_point_of(spec.requantizer), ["r7"])
        for index, name in enumerate(spec.shared):
            self.weights.load(self.held[name], VECTOR_BYTES * index)
        self.weights.step(VECTOR_BYTES * len(spec.shared) + self.operands_size * (not spec.pixel.weights))
        if not (spec.line and spec.line.weights):
            self._hold()
        with b.count_down(lines[0], self.counts[1]) if spec.line else nullcontext():
            if spec.line and spec.line.weights:
                self._hold()
            nexts = []
            for pointer, distance in zip(self.pointers[::2], spec.line[::2] if spec.line else (), strict=False):
                name = f"next_{pointer.name}"
                nexts.append(
                    b.save_offset(name, pointer, distance)
                    if is_crowded
                    else b.register(name, pointer.kind, ("r11", "r4"))
                )
                if not is_crowded:
                    b.add(nexts[-1], pointer, distance)
            self._line(tiles)
            for pointer, following in zip(self.pointers[::2], nexts, strict=False):
                b.move(pointer, following)
            self.weights.step(spec.line.weights * self.group_size if spec.line else 0)
        return b.finish()

    def _line(self, tiles: Register) -> None:
        b, spec = self.b, self.spec
        is_free = spec.pixels == 1 and spec.is_straight
        left = b.holding("tiles_left", tiles, ["lr" if is_free else "r11"])
        if spec.pixels > 1 and not spec.is_straight:
            left = b.spill(left)
        if spec.overlaps:
            self._multiply()
            with b.when(left, "!=", 0, 1), b.count_down(left, self.counts[0]):
                self._finish()
                self._multiply()
            self._finish()
        else:
            with b.count_down(left, self.counts[0]):
                self._multiply()
                self._finish()

    def _hold(self) -> None:
        spec = self.spec
        for name in self.staying:
            vector = self.b.vector(name)
            if name in spec.stored:
                self._operand(name, vector)
            elif spec.pixel.weights:
                self._inputs(int(name.removeprefix("held")), 0, vector)
            else:
                step, channel = map(int, name.removeprefix("weights").split("_"))
                self._weights(step, channel, vector)
            self.held[name] = vector
        self.weights.step(0)
        self.input.step(0)

    def _operand(self, name: str, into: Register | None = None) -> Register:
        if name in self.held:
            return self.held[name]
        return self.weights.load(
            into or self.held["spare"], VECTOR_BYTES * self.spec.stored.index(name) - self.operands_size
        )

    def _weights(self, step: int, channel: int, into: Register | None = None) -> Register:
        spec, lanes = self.spec, self.spec.steps[step].lanes
        if held := self.held.get(f"weights{step}_{channel}"):
            return held
        offset, form = (
            spec.starts[step] + lanes * spec.order.index(channel),
            (VECTOR_BYTES // lanes, 1) * (lanes < VECTOR_BYTES),
        )
        return self.weights.load(into or self.held["spare"], offset, *form)

    def _inputs(self, step: int, offset: int, into: Register) -> Register:
        if held := self.held.get(f"held{step}"):
            return held
        spec, (start, lanes) = self.spec, self.spec.steps[step]
        unaligned = 1 if spec.alignment == 4 and start % 4 else 1 - spec.alignment / 4
        # Words reach further. A depthwise plane holds its int16 inputs in words too, unless they are unaligned.
        in_words = (
            not unaligned and lanes * spec.itemsize == VECTOR_BYTES and (spec.itemsize == 1 or spec.channel_offset)
        )
        lane, size = (4, 4) if in_words else (VECTOR_BYTES // lanes, spec.itemsize)
        return self.input.load(into, start + offset, lane, size, unaligned)

    def _steps(self) -> Iterator[int]:
        for body, trips, distance in self.spec.loops:
            moves = (self.input, distance), (self.weights, self.spec.starts[body.stop] - self.spec.starts[body.start])
            for _ in self.b.unrolled("steps_left", trips, 1, *moves):
                yield from body

    def _multiply(self) -> None:
        """Leaves each pixel's sums in its vector of `values`."""
        b, spec = self.b, self.spec
        with b.scope():
            sums = [
                {channel: b.register(f"sum{pixel}_{channel}", among=h.EVEN) for channel in spec.order}
                for pixel in range(spec.pixels)
            ]
            for first in range(0, spec.channels, 2):
                for totals in sums:
                    pair = list(totals.values())[first : first + 2]
                    b.emit(h.LOAD_TWO_WORDS if len(pair) > 1 else thumb.LOAD_WORD, *pair, self.weights.at(4 * first))
            for step in self._steps():
                for channel in spec.order:
                    if spec.channel_offset or not channel:
                        start = spec.channel_offset * channel
                        inputs = [
                            self._inputs(step, start + pixel * spec.pixel.input, into)
                            for pixel, into in enumerate(self.inputs)
                        ]
                    weights = self._weights(step, channel)
                    for totals, vector in zip(sums, inputs, strict=True):
                        b.emit(h.DOT[VECTOR_BYTES // spec.steps[step].lanes], totals[channel], vector, weights)
            self.input.step(spec.pixels * spec.pixel.input)
            self.weights.step(spec.pixel.weights * self.group_size)
            for totals, value in zip(sums, self.values, strict=True):
                words = [totals[channel] for channel in spec.lanes]
                if spec.channels == 1:
                    b.duplicate(value, words[0])
                else:
                    b.emit(h.SET_EVEN_LANES, value, *words[0::2])
                    b.emit(h.SET_ODD_LANES, value, *words[1::2])

    def _finish(self) -> None:
        spec = self.spec
        for value in self.values:
            spec.requantizer.emit(self.b, value, self._operand)
            output = Vectors(self.b, self.pointers[2], self._operand("places") if "places" in spec.stored else None)
            output.store(value, 0, 4, spec.output_size)
            output.step(spec.pixel.output)
        self.weights.step(0)

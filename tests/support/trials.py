"""Runs candidates alone, as a program whose one port is its whole arena. Junk lies round every operand."""

import math
from dataclasses import fields, replace
from functools import partial

import numpy as np

from mcugen.emit import emit_files
from mcugen.ir import UINT8, Graph, Input, Node, Port, TensorType, parts_of
from mcugen.lower import Address, Layer, Program, Space, Step
from mcugen.verify import HostRunner, QemuRunner
from support.check import STRICT
from support.nodes import values_of

ALIGNMENT = 8
GAP = 40


class Trials:
    def __init__(self, target, seed):
        self.target, self.rng = target, np.random.default_rng(seed)
        self.layers, self.steps, self.size = [], [], GAP
        self.before, self.after = [], []  # places, with the bytes that they hold; None where they may hold anything
        self.owners = []

    def add(self, node, candidate):
        inputs = [values_of(self.rng, x.type) if x.constant is None else x.constant for x in node.inputs]
        result, *further = (np.frombuffer(x.tobytes(), np.uint8) for x in parts_of(node.op.evaluate(*inputs)))
        inputs = [np.frombuffer(x.tobytes(), np.uint8) for x in inputs]
        whole = partial(self._layer, node, candidate, streamed=False)
        self._step(whole(), "whole", [self._put(x) for x in inputs], self._reserve(result.size), result)
        if further:
            places = [self._reserve(part.size) for part in further]
            self.after += [(place, part.size, part) for place, part in zip(places, further, strict=True)]
            self.steps[-1] = replace(self.steps[-1], further_outputs=tuple(Address(Space.ARENA, at) for at in places))
        for index, overlap in candidate.overlaps.items():
            period = math.lcm(overlap.period, max(4, node.type.dtype.itemsize, node.inputs[index].type.dtype.itemsize))
            for distance in -(-overlap.lead // period) * period + np.array([0, period]):
                start = self._reserve(max(result.size, distance + inputs[index].size))
                places = [start + int(distance) if i == index else self._put(x) for i, x in enumerate(inputs)]
                self.before.append((places[index], inputs[index]))
                self._step(whole(), f"{distance} bytes before input {index}", places, start, result)
        if rows := candidate.rows:
            streamed = self._layer(node, candidate, streamed=True)
            for band in self._bands(rows):
                places = [
                    self._put(x) if reads is None else self._put_rows(x, reads.needed(band), reads.row_bytes)
                    for x, reads in zip(inputs, rows.reads, strict=True)
                ]
                wanted = result[band.start * rows.row_bytes : band.stop * rows.row_bytes]
                output = self._reserve(wanted.size, band.start * rows.row_bytes)
                self._step(streamed, f"rows {band.start} to {band.stop}", places, output, wanted, band)

    def _layer(self, node, candidate, streamed):
        self.layers.append(Layer(len(self.layers), node, candidate, 0, len(self.layers) if streamed else None))
        return self.layers[-1]

    def _bands(self, rows):
        start = 0
        while start < rows.count:
            end = start + rows.granule * int(self.rng.integers(1, 4))
            end = end if end + rows.granule <= rows.count else rows.count
            yield range(start, end)
            start = end

    def _reserve(self, size, skew=0):
        """A place that is only as aligned as `skew` is."""
        start = -(-self.size // ALIGNMENT) * ALIGNMENT + skew % ALIGNMENT
        self.size = start + int(size) + GAP
        return start

    def _put(self, content, skew=0):
        self.before.append((self._reserve(content.size, skew), content))
        return self.before[-1][0]

    def _put_rows(self, content, rows, row_bytes):
        return self._put(content[rows.start * row_bytes : rows.stop * row_bytes], rows.start * row_bytes)

    def _step(self, layer, how, inputs, output, result, band=None):
        def address(offset):
            return Address(Space.ARENA, offset)

        scratch = None
        if size := layer.candidate.scratch:
            first = next((step for step in self.steps[-1:] if step.layer is layer and band), None)
            scratch = first.scratch if first else address(self._reserve(size))
            self.after.append((scratch.offset, size, None))
        self.after.append((output, result.size, result))
        self.steps.append(Step(layer, tuple(map(address, inputs)), address(output), scratch, band))
        self.owners.append((output, f"{layer.candidate.kernel}, {how}: {describe(layer.node)}"))

    def failures(self, on="host"):
        """The trials that gave a wrong result, or wrote where they may not."""
        size = -(-self.size // ALIGNMENT) * ALIGNMENT
        memory = self.rng.integers(0, 256, size).astype(np.uint8)
        for start, content in self.before:
            memory[start : start + content.size] = content
        program = self._program(size)
        files = emit_files(program, "trials", "0" * 64)
        if on == "host":
            runner = HostRunner(program, "trials", files, (*STRICT, "-O0"))
        else:
            runner = QemuRunner(program, "trials", files, (*STRICT, "-O1"), 120)
        (found,) = runner.run(memory)
        for start, count, content in self.after:
            memory[start : start + count] = found[start : start + count] if content is None else content
        starts = np.array([start for start, _ in self.owners])
        nearest = np.maximum(np.searchsorted(starts, np.flatnonzero(found != memory) + GAP // 2, "right") - 1, 0)
        return [self.owners[index][1] for index in np.unique(nearest)]

    def _program(self, size):
        port = Port("memory", Node(Input(TensorType((size,), UINT8))))
        whole = (Address(Space.ARENA, 0),)
        known = {"graph": Graph((port,), (port,)), "target": self.target, "inputs": whole, "outputs": whole}
        known |= {"layers": tuple(self.layers), "steps": tuple(self.steps), "arena_size": size, "alignment": ALIGNMENT}
        known |= {"constants": (), "states": (), "flows": ()}
        return Program(**{field.name: known.get(field.name, 0) for field in fields(Program)})


def describe(node):
    op = node.op
    facts = [getattr(op, name) for name in ("window", "groups", "input_layout", "output_layout") if hasattr(op, name)]
    return f"{op.name} {', '.join(str(x.type) for x in node.inputs)} -> {node.type} {' '.join(map(str, facts))}"

"""Runs two models on the same real values, and measures how far B lies from A. Their element types may be any."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mcugen.api.build import Build
from mcugen.api.compiler import compile
from mcugen.api.evaluation import ModelOrBuild, Progress
from mcugen.api.gaps import Gap, LayerGaps
from mcugen.api.matching import as_other, match_ports
from mcugen.datasets import Dataset, Example, Inputs
from mcugen.datasets.scaling import PerChannel
from mcugen.errors import UsageError
from mcugen.ir import Array, Graph
from mcugen.verify import HostRunner
from mcugen.verify.inputs import varied_inputs
from mcugen.verify.ports import port_inputs, real_values
from mcugen.verify.tracing import Trace, Tracer

DEFAULT_TARGET = "cortex-m4"

_FORMAT = 1
_GENERATED_RUNS = 21
_MOST_TRACED = 100  # examples whose tensors are compared, which is much slower than running them


def compare(
    a: ModelOrBuild,
    b: ModelOrBuild,
    inputs: Inputs | None = None,
    *,
    mean: PerChannel = None,
    std: PerChannel = None,
    keep_state: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Run the C of both on this computer, and give what `mcugen compare --json` prints. A is the reference."""
    builds = [model if isinstance(model, Build) else compile(model, target=DEFAULT_TARGET) for model in (a, b)]
    graph_a, graph_b = (build._program.graph for build in builds)
    feed = _Feed(graph_a, graph_b)
    order = match_ports("output", graph_a.outputs, graph_b.outputs)
    outputs = [Gap(port, graph_b.outputs[index]) for port, index in zip(graph_a.outputs, order, strict=True)]
    if inputs is None and (mean is not None or std is not None):
        raise UsageError("mean and std apply to your own inputs. Give those with --input.")
    dataset = Dataset(graph_a, feed.generated() if inputs is None else inputs, mean, std)

    tracers = [
        Tracer(each._program, each._imported, HostRunner(each._program, each.name, each._runnable_files, stepped=True))
        for each in builds
    ]
    layers = LayerGaps(*tracers)
    # State must follow every run. Otherwise a sample serves, spread out since a set may be sorted by class.
    stride = 1 if keep_state else math.ceil(len(dataset) / _MOST_TRACED)
    for number, example in enumerate(dataset):
        if not keep_state:
            for tracer in tracers:
                tracer.reset()
        is_traced = number % stride == 0 and number < stride * _MOST_TRACED
        for pair in feed.runs(example):
            (results_a, results_b), traces = zip(*map(_run, tracers, pair, (is_traced, is_traced)), strict=True)
            for gap, result, index in zip(outputs, results_a, order, strict=True):
                gap.add(result, results_b[index])
            if is_traced:
                layers.add(pair, traces)
        if progress:
            progress(number + 1, len(dataset))

    rows = layers.rows()
    causes = {index: row["own_error"] for index, row in enumerate(rows) if row["own_error"]}
    generated = ["the inputs are generated, so the errors say little of real use. Give real data with --input."]
    return {
        "format": _FORMAT,
        "models": list(map(_costs, builds)),
        "count": len(dataset),
        "outputs": [
            {"name": gap.a.signature_name or gap.a.name, "agreement": gap.agreement, **gap.errors()} for gap in outputs
        ],
        "layers": rows,
        "worst_layer": max(causes, key=causes.__getitem__, default=None),
        "warnings": generated if inputs is None else [*dataset.warnings, *feed.warnings],
    }


def _run(tracer: Tracer, inputs: Sequence[Array], is_traced: bool) -> tuple[tuple[Array, ...], Trace]:
    return tracer.run(inputs) if is_traced else (tracer.runner.run(*inputs), {})


def _costs(build: Build) -> dict[str, Any]:
    manifest = build.manifest
    return {
        "name": build.name,
        "target": manifest["target"],
        "ram": manifest["arena_size"] + manifest["state_size"],
        "flash": manifest["constant_size"] + manifest["code_size_estimate"],
        **{key: manifest[key] for key in ("part", "megahertz", "cycles_estimate", "milliseconds_estimate")},
    }


class _Feed:
    """Gives B the real values that A gets."""

    def __init__(self, a: Graph, b: Graph) -> None:
        self._a, self._b = a, b
        self._order = match_ports("input", a.inputs, b.inputs)
        self.warnings: dict[str, None] = {}
        for port, index in zip(a.inputs, self._order, strict=True):
            if len({port.normalization, b.inputs[index].normalization} - {None}) > 1:
                self.warnings["the models' metadata normalize an input differently, but both get A's values"] = None

    def generated(self) -> list[Array]:
        """For A's ports. They come from the model whose scales show the range of its inputs."""
        a, b = self._a, self._b
        if all(port.quant for port in a.inputs) or not any(port.quant for port in b.inputs):
            columns = zip(*varied_inputs(a, _GENERATED_RUNS), strict=True)
            return [real_values(port, np.stack(column)) for port, column in zip(a.inputs, columns, strict=True)]
        runs = varied_inputs(b, _GENERATED_RUNS)
        return [
            np.stack([as_other(real_values(b.inputs[index], run[index]), b.inputs[index], port) for run in runs])
            for port, index in zip(a.inputs, self._order, strict=True)
        ]

    def runs(self, example: Example) -> Iterator[tuple[list[Array], list[Array]]]:
        for given, stored in zip(example.given, example.runs, strict=True):
            theirs = dict(zip(self._order, map(self._for_b, range(len(given)), given, stored), strict=True))
            yield stored, port_inputs(self._b.inputs, [theirs[index] for index in sorted(theirs)])

    def _for_b(self, index: int, given: Array, stored: Array) -> Array:
        port, other = self._a.inputs[index], self._b.inputs[self._order[index]]
        if given.dtype.kind == "f":
            return as_other(given, port, other)
        if (port.quant, stored.dtype) == (other.quant, other.node.type.dtype):
            return as_other(stored, port, other)
        if port.quant:
            self.warnings[f"input {index} holds A's integers, so B gets the real values that they stand for"] = None
        return as_other(real_values(port, stored), port, other)

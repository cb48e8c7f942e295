"""Regression vectors for your own test suite: record a model's outputs once, and assert that they stay the same."""

import json
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mcugen.errors import MismatchError, UsageError
from mcugen.ir import Array, Graph, Port
from mcugen.verify.difference import difference
from mcugen.verify.files import VECTORS_KEY, load_archive, save_archive, stacked
from mcugen.verify.inputs import varied_inputs
from mcugen.verify.ports import port_inputs
from mcugen.verify.runner import Runner

__all__ = ["assert_vectors", "record_vectors"]

_FORMAT = 1
_GENERATED_RUNS = 16
_LISTED = 8
_RECORD_AGAIN = "If the change is intended, record the vectors again."


def record_vectors(
    runner: Runner, path: str | PathLike[str], runs: Iterable[Sequence[ArrayLike]] | None = None
) -> None:
    """Reset the runner, run it, and write the inputs and outputs to a .npz file. `runs` defaults to varied inputs."""
    graph = _graph_of(runner)
    count = _GENERATED_RUNS + graph.runs_per_window
    inputs = varied_inputs(graph, count) if runs is None else [port_inputs(graph.inputs, r) for r in runs]
    if not inputs:
        raise UsageError("there are no runs to record")
    runner.reset()
    outputs = runner.run_many(inputs)
    header = json.dumps({"format": _FORMAT, "runs": len(inputs), "ports": _ports(graph)})
    save_archive(path, {VECTORS_KEY: np.array(header), **stacked("input", inputs), **stacked("output", outputs)})


def assert_vectors(runner: Runner, path: str | PathLike[str], *, tolerance: float = 0) -> None:
    """Reset the runner and replay the file. Raises MismatchError if a value is off by more than `tolerance`."""
    __tracebackhide__ = True  # pytest then points at the caller
    graph = _graph_of(runner)
    ports, inputs, expected = _load(Path(path))
    now = _ports(graph)
    if changed := [name for name in ports | now if ports.get(name) != now.get(name)]:
        lines = [f"{name} was {ports.get(name, 'absent')}, and is {now.get(name, 'absent')}" for name in changed]
        raise MismatchError("\n  ".join([f"the ports are not those of {path}:", *lines, _RECORD_AGAIN]))
    runner.reset()
    wrong = {
        (run, index): found
        for run, outputs in enumerate(runner.run_many(inputs))
        for index, output in enumerate(outputs)
        if (found := difference(output, expected[run][index], tolerance))
    }
    if wrong:
        lines = [f"run {run}, output {index}: {found}" for (run, index), found in wrong.items()]
        lines[_LISTED:] = [f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
        heading = f"{len({run for run, _ in wrong})} of {len(inputs)} runs differ from {path}:"
        raise MismatchError("\n  ".join([heading, *lines, _RECORD_AGAIN]))


def _graph_of(runner: Runner) -> Graph:
    if not isinstance(runner, Runner):
        raise UsageError(f"give build.on_host() or build.on_qemu(), not a {type(runner).__name__}")
    return runner._program.graph


def _ports(graph: Graph) -> dict[str, dict[str, Any]]:
    """All that gives a port's values their meaning."""

    def facts(port: Port) -> dict[str, Any]:
        quant = {"scale": port.quant.scale, "zero_point": port.quant.zero_point} if port.quant else {}
        return {"dtype": port.node.type.dtype.name, "shape": list(port.node.type.shape), **quant}

    sides = ("input", graph.inputs), ("output", graph.outputs)
    return {f"{side}{index}": facts(port) for side, ports in sides for index, port in enumerate(ports)}


def _load(path: Path) -> tuple[dict[str, Any], list[list[Array]], list[list[Array]]]:
    if not path.exists():
        raise UsageError(f"{path} does not exist. Make it with mcugen.testing.record_vectors.")
    archive = load_archive(path)
    try:
        header = json.loads(str(archive[VECTORS_KEY]))
        if header["format"] != _FORMAT:
            raise UsageError(f"{path} has format {header['format']}, and this mcugen reads {_FORMAT}. Upgrade mcugen.")
        inputs, outputs = (
            [[archive[name][run] for name in header["ports"] if name.startswith(side)] for run in range(header["runs"])]
            for side in ("input", "output")
        )
        if outputs:
            return dict(header["ports"]), inputs, outputs
    except (KeyError, IndexError, TypeError, ValueError):
        pass
    raise UsageError(f"{path} holds no recorded vectors. Make it with mcugen.testing.record_vectors.")

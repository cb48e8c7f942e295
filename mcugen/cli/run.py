"""mcugen run."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from mcugen.api.verification import PLACES, start_runner
from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.running import input_option, json_option, normalization_options, read_runs, timeout_option
from mcugen.errors import UsageError
from mcugen.ir import Array
from mcugen.report.summary import print_warnings
from mcugen.report.terminal import progress, warn
from mcugen.verify.files import save_archive, stacked
from mcugen.verify.ports import real_values
from mcugen.verify.tracing import Trace, Tracer

_FORMAT = 1


@commands.command()
@build_options("host")
@input_option
@normalization_options
@click.option("--dequantize", is_flag=True, help="Give real values instead of the ports' integers.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write the outputs to this .npz file instead.")
@click.option("--tensors", type=click.Path(path_type=Path), help="Also write every layer's result to this .npz file.")
@json_option
@click.option("--on", "place", type=click.Choice(list(PLACES)), default="host", help="Where to run. Default: host.")
@timeout_option
def run(
    input_files: tuple[Path, ...],
    mean: list[float] | None,
    std: list[float] | None,
    dequantize: bool,
    output: Path | None,
    tensors: Path | None,
    as_json: bool,
    place: str,
    timeout: float,
    **options: Any,
) -> None:
    """Give the generated C's outputs for your inputs."""
    if not input_files:
        raise UsageError("give the inputs with --input FILE")
    for path in (output, tensors):
        if path and path.suffix != ".npz":
            raise UsageError(f"the results are written as a .npz file. End the name {path} so.")
    if output and tensors and output.resolve() == tensors.resolve():
        raise UsageError("give --output and --tensors different files")
    with progress("Compiling the model") as show:
        build = compile_model(**options)
        runs = read_runs(build, input_files, mean, std)
        show("Compiling the C")
        runner = start_runner(build, place, (), timeout * len(runs), stepped=bool(tensors))
        show(f"Running {PLACES[place]}")
        if tensors:
            results, traces = zip(*map(Tracer(build._program, build._imported, runner).run, runs), strict=True)
            save_archive(tensors, _stacked_tensors(traces, dequantize))
        else:
            results = tuple(runner.run_many(runs))
    if dequantize:
        results = tuple(map(runner.dequantize, results))
    if output:
        save_archive(output, stacked("output", results))
    if as_json:
        print(json.dumps({"format": _FORMAT, "runs": [list(map(_json_values, outputs)) for outputs in results]}))
    elif not output:
        _print_values(results)
    print_warnings(build)
    for index, port in enumerate(build._program.graph.outputs):
        if port.folded_from == "uint8" and not dequantize:
            warn(f"output {index} is int8, 128 below the model's uint8. Add --io keep for the model's own values.")


def _stacked_tensors(traces: Sequence[Trace], dequantize: bool) -> dict[str, Array]:
    columns = {tensor.port: np.stack([trace[tensor] for trace in traces]) for tensor in traces[0]}
    return {port.name: real_values(port, values) if dequantize else values for port, values in columns.items()}


def _json_values(array: Array) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()


def _print_values(results: Sequence[tuple[Array, ...]]) -> None:
    for number, outputs in enumerate(results):
        for index, array in enumerate(outputs):
            label = f"run {number}, " * (len(results) > 1) + f"output {index}"
            sys.stdout.write(f"{label}: {' '.join(map(str, array.ravel()))}\n")

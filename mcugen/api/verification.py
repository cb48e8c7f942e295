"""Runs the generated C against an independent reference."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from mcugen.api.build import Build
from mcugen.errors import RunError
from mcugen.image import ImageRunner
from mcugen.ir import Array, Evaluator, Graph, Port, all_nodes
from mcugen.ir.control import is_open_ended
from mcugen.ops.convert import Dequantize
from mcugen.ops.custom import Custom
from mcugen.verify import HostRunner, QemuRunner
from mcugen.verify.difference import FLOAT_ERROR, difference
from mcugen.verify.locate import first_wrong_operator, first_wrong_step
from mcugen.verify.ports import fold, reorder
from mcugen.verify.reference import Reference, Runs
from mcugen.verify.runner import Runner
from mcugen.verify.windows import ModelInputs

ShowStage: TypeAlias = Callable[[str], None]

PLACES = {"host": "on the host", "qemu": "in QEMU"}


@dataclass(frozen=True)
class Mismatch:
    wrong_runs: int
    first_output: str
    first_layer: str


@dataclass(frozen=True)
class Verification:
    reference: Reference
    mismatches: Mapping[str, Mismatch | None]  # by place
    warnings: Sequence[str]


def start_runner(build: Build, place: str, cflags: Sequence[str], timeout: float, stepped: bool = False) -> Runner:
    """`cflags` are for the target's compiler, so the host takes them only where it is the target."""
    model = build._program, build.name, build._runnable_files
    if place == "qemu":
        return QemuRunner(*model, cflags, timeout, stepped=stepped)
    return HostRunner(*model, () if build._program.target.board else cflags, stepped=stepped)


def verify(
    build: Build,
    runs: Runs,
    places: Sequence[str],
    cflags: Sequence[str],
    timeout: float,
    show: ShowStage,
    image: bytes | None = None,
) -> Verification:
    """`runs` suit the generated code's ports. `timeout` is for one run. An `image` runs in place of the linked C."""
    for node, _ in all_nodes(build._imported.graph):
        if isinstance(node.op, Custom):
            raise node.op.cannot_evaluate()
    if any(is_open_ended(flow.op) for flow in build._program.flows):
        show("Checking that the loops end")
        evaluator = Evaluator(build._program.graph)
        for inputs in runs:
            evaluator.run(*inputs)
    results = {}
    for place in places:
        show(f"Compiling the C to run {PLACES[place]}")
        if image is None:
            runner = start_runner(build, place, cflags, timeout * len(runs))
        else:
            runner = ImageRunner(build._program, build.name, build.files, image, cflags, timeout * len(runs))
        show(f"Running {PLACES[place]}")
        results[place] = runner.run_many(runs)
    show("Running the reference")
    ours, theirs = build._program.graph, build._imported.graph
    reference = Reference(build._model, build._imported, list(map(ModelInputs(ours, theirs).of, runs)))
    expected = [list(map(_as_port, outputs, theirs.outputs, ours.outputs)) for outputs in reference.outputs]
    mismatches: dict[str, Mismatch | None] = dict.fromkeys(places)
    for place in places:
        if wrong := dict(_wrong_runs(results[place], expected, ours.outputs, reference)):
            show("Looking for the first layer that differs")
            stepped = start_runner(build, place, cflags, timeout, stepped=True)
            layer = _first_layer(build, stepped, reference, runs[: min(wrong) + 1])
            mismatches[place] = Mismatch(len(wrong), wrong[min(wrong)], layer)
    return Verification(reference, mismatches, [*_too_few(runs, ours), *_weak_outputs(runs, expected)])


def _as_port(values: Array, theirs: Port, ours: Port) -> Array:
    """An output of the reference, as the generated code gives it."""
    if values.size != ours.node.type.count:
        return values
    return fold(ours, reorder(values.reshape(theirs.node.type.shape), theirs, ours))


def _compare(reference: Reference, actual: Array, expected: Array, step: float = 0) -> str | None:
    """Exact, unless the model has float arithmetic. `step` is the scale of a float tensor that was dequantized."""
    if not reference.has_float_arithmetic:
        return difference(actual, expected)
    if actual.dtype.kind == "f":
        return difference(actual, expected, step + FLOAT_ERROR, FLOAT_ERROR)
    return difference(actual, expected, 1 if actual.dtype.name in ("int8", "uint8", "int16") else 0)


def _wrong_runs(
    results: Runs, expected: Runs, ports: Sequence[Port], reference: Reference
) -> Iterator[tuple[int, str]]:
    for run, (outputs, wanted) in enumerate(zip(results, expected, strict=True)):
        for index, port in enumerate(ports):
            step = port.node.op.quant.scale if isinstance(port.node.op, Dequantize) else 0
            if found := _compare(reference, outputs[index], wanted[index], step):
                yield run, f"run {run}, output {index}: {found}"
                break


def _first_layer(build: Build, stepped: Runner, reference: Reference, runs: Runs) -> str:
    compare = partial(_compare, reference)
    try:
        found = first_wrong_step(build._program, stepped, runs)
        found = found or first_wrong_operator(build._program, build._imported, reference, runs, compare)
    except RunError as error:
        return f"not found, since the search failed: {error}"
    return found or "none when run step by step; a later step may overwrite an output, or a pass may reorder it"


def _too_few(runs: Runs, graph: Graph) -> Iterator[str]:
    if graph.runs_per_window > 1 and len(runs) <= graph.runs_per_window:
        yield f"the window takes {graph.runs_per_window} runs to fill, so a fault could go unseen. Give more runs."


def _weak_outputs(runs: Runs, expected: Runs) -> Iterator[str]:
    inputs = len({b"".join(array.tobytes() for array in run) for run in runs})
    for index, column in enumerate(zip(*expected, strict=True)):
        results = len({array.tobytes() for array in column})
        if inputs > 1 and results <= max(inputs // 4, 1):
            yield (
                f"output {index} barely varies: {inputs} different inputs gave only {results} distinct "
                f"result{'s' * (results > 1)}, so a fault could go unseen. Give real data with --input."
            )

"""Chooses and runs an independent reference: TFLite Micro, else LiteRT, else the numpy evaluator before any pass."""

import math
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from mcugen.errors import RunError
from mcugen.frontend import Imported, read_model
from mcugen.frontend.departures import Departure
from mcugen.frontend.model import Model, Tensor
from mcugen.ir import Array, Evaluator, Origin
from mcugen.verify import caveats
from mcugen.verify.tools import call, temporary_folder
from mcugen.verify.unwritten import without_leftovers

Runs: TypeAlias = Sequence[Sequence[Array]]

_SECONDS_PER_RUN = 120
_SPARE_ARENA_BYTES = 16 << 20


@dataclass(frozen=True)
class Interpreter:
    title: str
    package: str
    install: str
    objections: Callable[[Model, Sequence[Departure]], Iterator[str]]

    def version(self) -> str | None:
        from importlib import metadata  # slow to import

        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError:
            return None


INTERPRETERS = (
    Interpreter(
        "TFLite Micro",
        "tflite_micro",
        "mcugen's `verify` extra, on x86-64 Linux with Python 3.11 to 3.14",
        caveats.against_tflite_micro,
    ),
    Interpreter("LiteRT", "ai_edge_litert", "the package ai-edge-litert", caveats.against_litert),
)


class Reference:
    """`outputs` holds the expected outputs of `runs`. Both have the types and axis order of the model's own ports."""

    def __init__(self, content: bytes, imported: Imported, runs: Runs) -> None:
        self._content, self._imported, self._runs = content, imported, runs
        self._model = read_model(content)
        self._interpreter: Interpreter | None = None
        self.has_float_arithmetic = caveats.has_float_arithmetic(self._model)
        self.title = "mcugen's numpy evaluator, on the model as imported"
        self.passed_over: list[str] = []  # why each better reference does not serve
        self.outputs = self._choose_and_run()

    def _choose_and_run(self) -> Runs:
        departures = caveats.departures_in(self._imported, self._runs)
        for interpreter in INTERPRETERS:
            version = interpreter.version()
            reason = next(interpreter.objections(self._model, departures), None)
            if not reason and not version:
                reason = f"it is not installed; it comes with {interpreter.install}"
            if not reason:
                try:
                    outputs = self._interpret(interpreter, self._runs)
                except RunError as error:
                    reason = f"it could not run the model: {error}"
                else:
                    self._interpreter, self.title = interpreter, f"{interpreter.title} {version}"
                    graph = self._imported.graph
                    return without_leftovers(graph, [port.node for port in graph.outputs], self._runs, outputs)
            self.passed_over.append(f"not {interpreter.title}: {reason}")
        evaluator = Evaluator(self._imported.graph)
        return [evaluator.run(*inputs) for inputs in self._runs]

    def operator_results(self, run_count: int) -> Iterator[dict[Origin, Array]]:
        """For each of the first runs, the result of every operator that has just one."""
        imported, runs = self._imported, self._runs[:run_count]
        nodes = {origin: found[0] for origin, found in imported.results.items() if len(found) == 1}
        if self._interpreter:
            operators = dict(zip(imported.operators, self._model.subgraphs[0].operators, strict=True))
            watched = [operators[origin].outputs[0] for origin in nodes]
            found = self._interpret(self._interpreter, runs, watched)
            for arrays in without_leftovers(imported.graph, list(nodes.values()), runs, found):
                yield dict(zip(nodes, arrays, strict=True))
            return
        evaluator = Evaluator(replace(imported.graph, unused=tuple(nodes.values())))
        for inputs in runs:
            values = evaluator.trace(*inputs)
            yield {origin: values[node] for origin, node in nodes.items()}

    def _interpret(self, interpreter: Interpreter, runs: Runs, watched: Sequence[Tensor] = ()) -> Runs:
        """The outputs of each run, or the watched tensors if there are any."""
        main = self._model.subgraphs[0]
        numbers = {tensor: number for number, tensor in enumerate(main.tensors)}
        job = {
            "package": interpreter.package,
            "model": self._content,
            "runs": runs,
            "inputs": [numbers[tensor] for tensor in main.inputs],
            "outputs": [numbers[tensor] for tensor in main.outputs],
            "watched": [numbers[tensor] for tensor in watched],
            "arena_size": _SPARE_ARENA_BYTES + 8 * sum(math.prod(t.shape) for t in main.tensors if t.data is None),
        }
        with temporary_folder() as folder:
            path = folder / "job"
            path.write_bytes(pickle.dumps(job))
            script = str(Path(__file__).with_name("interpreter.py"))
            done = call([sys.executable, "-P", script, str(path)], None, _SECONDS_PER_RUN * (len(runs) + 1))
            if done.returncode:
                raise RunError(_complaint(done.stderr) or f"it stopped with status {done.returncode}")
            results: Runs = pickle.loads(path.read_bytes())
        return results


def _complaint(log: str) -> str:
    """The interpreter's own first line, or else the last line of Python's traceback."""
    lines = log.strip().splitlines() or [""]
    return (lines[-1] if lines[0].startswith(("Traceback", "INFO")) else lines[0])[:200]

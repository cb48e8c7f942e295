"""The check that `mcugen build` makes of its own output: the C against its graph, and that against the model's."""

import time
from dataclasses import dataclass

import numpy as np

from mcugen.api.build import Build
from mcugen.emit.interface import user_functions
from mcugen.errors import Error, MismatchError, RunError
from mcugen.ir import Array, Control, Graph, Input, Node, all_nodes
from mcugen.ir.evaluate import EndlessLoopError
from mcugen.lower import Program
from mcugen.ops.rows import WriteRows
from mcugen.ops.window import WindowOp
from mcugen.verify.difference import difference
from mcugen.verify.graphs import GraphJudge
from mcugen.verify.inputs import varied_inputs
from mcugen.verify.process import Observation, ProcessRunner
from mcugen.verify.steps import StepJudge, describe_step

SECONDS = 30

# Work is counted in multiply-accumulates of the slowest plain C twin, which take about 10 ns each.
_ELEMENT_WORK, _NODE_WORK, _CONSTANT_BYTE_WORK = 30, 10_000, 100
_USUAL_WORK, _MOST_WORK = 100_000_000, 1_500_000_000
_NUMPY_SPEEDUP = 4
_LEAST_RUNS = 2
_MOST_RUNS = 7  # one for each pattern of inputs
_MOST_RUNS_WITH_STATE = 21  # a history takes some runs to fill


@dataclass(frozen=True)
class Checked:
    runs: int
    stood_in: bool = False  # for the user's operators


@dataclass(frozen=True)
class NotChecked:
    reason: str


def check_build(build: Build) -> Checked | NotChecked:
    """Raises MismatchError if the build is wrong."""
    deadline = time.monotonic() + SECONDS
    graph = build._program.graph
    work = max(_work(graph), _work(build._imported.graph))
    # A sliding window must fill and then move on. Its whole model runs only in numpy.
    filling = graph.runs_per_window * (_work(graph) + _work(build._imported.graph) // _NUMPY_SPEEDUP)
    if work + filling + _CONSTANT_BYTE_WORK * build._program.constant_size > _MOST_WORK:
        return NotChecked(f"the model is too large to check in {SECONDS} s; use mcugen verify")
    count = min(max(_USUAL_WORK // work, _LEAST_RUNS), _MOST_RUNS_WITH_STATE if graph.states else _MOST_RUNS)
    passed = 0
    try:
        with np.errstate(all="ignore"):
            check = _Check(build, deadline)
            for inputs in varied_inputs(graph, graph.runs_per_window + count):
                if time.monotonic() > deadline:
                    raise TimeoutError
                passed += check.run(inputs)
        cause = "a loop that did not end" if check.met_endless_loop else "an index out of range"
        reason = f"every generated input led to {cause}; use mcugen verify with --input"
    except MismatchError as error:
        raise MismatchError(
            f"the generated C is wrong, so nothing was written.\n  {error}\n"
            "This is a bug in mcugen, not in your model: please report it. "
            "Another --optimize mode, or fewer --passes, may avoid it."
        ) from None
    except TimeoutError:
        reason = f"it took longer than {SECONDS} s; use mcugen verify"
    except MemoryError:
        reason = "this computer has too little memory"
    except OSError as error:
        reason = f"a temporary file failed: {error.strerror}"
    except Error as error:
        reason = str(error)
    return Checked(passed, bool(user_functions(build._program))) if passed else NotChecked(reason)


def _work(graph: Graph) -> int:
    def work(node: Node) -> int:
        if isinstance(node.op, Control | Input | WriteRows):
            return node.type.count + _NODE_WORK
        terms = max(node.macs, node.type.count * node.op.window.taps if isinstance(node.op, WindowOp) else 0)
        return terms + _ELEMENT_WORK * node.type.count + _NODE_WORK

    return round(sum(runs * work(node) for node, runs in all_nodes(graph))) or 1


class _Check:
    def __init__(self, build: Build, deadline: float) -> None:
        self._program = build._program
        self._runner = ProcessRunner(build._program, build.name, build.files, deadline)
        self._graphs = GraphJudge(build._program, build._imported)
        self._steps = StepJudge(build._program)
        self.met_endless_loop = False

    def run(self, inputs: list[Array]) -> bool:
        """False where the model itself refuses these inputs, for an index out of range or an endless loop."""
        try:
            self._graphs.follow(inputs)
            seen = self._runner.observe(inputs)
            outputs = self._steps.follow(inputs, seen.steps)
        except RunError as error:
            self.met_endless_loop |= isinstance(error, EndlessLoopError)
            return False
        _judge_ending(self._program, seen, outputs)
        return True


def _judge_ending(program: Program, seen: Observation, expected: list[Array]) -> None:
    if seen.failure:
        unfinished = program.steps[program.steps.index(seen.steps[-1].step) + 1 if seen.steps else 0 :]
        raise MismatchError(f"{describe_step(unfinished[0])}: {seen.failure}" if unfinished else seen.failure)
    for index, (actual, wanted) in enumerate(zip(seen.outputs, expected, strict=True)):
        if found := difference(actual, wanted):
            raise MismatchError(f"every layer is right, but output {index} is not: {found}")

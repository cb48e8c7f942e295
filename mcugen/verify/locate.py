"""Finds the first layer whose result is wrong, once the outputs have differed from the reference."""

from collections.abc import Callable
from typing import TypeAlias

from mcugen.errors import MismatchError
from mcugen.frontend import Imported
from mcugen.ir import INT8, UINT8, Array, Evaluator
from mcugen.lower import Program
from mcugen.ops.elementwise import FlipSign
from mcugen.verify.reference import Reference, Runs
from mcugen.verify.runner import Runner
from mcugen.verify.steps import StepJudge, describe_layer
from mcugen.verify.tensors import HeldTensor, held_tensors

Compare: TypeAlias = Callable[[Array, Array], str | None]

_ADVICE = "The C follows the graph, but the graph is wrong; --passes can show whether a pass is the cause."


def first_wrong_step(program: Program, stepped: Runner, runs: Runs) -> str | None:
    """Finds a fault in a kernel or plan."""
    judge = StepJudge(program)
    for run, inputs in enumerate(runs):
        (record,) = stepped._record([inputs])
        try:
            judge.follow(inputs, record.steps)
        except MismatchError as error:
            return f"{error} (run {run})"
    return None


def first_wrong_operator(
    program: Program, imported: Imported, reference: Reference, runs: Runs, compare: Compare
) -> str | None:
    """Compares what each layer is meant to compute with the reference. This finds a fault in the import or a pass."""
    evaluator, held = Evaluator(program.graph), held_tensors(program.graph, imported)
    for run, (inputs, results) in enumerate(zip(runs, reference.operator_results(len(runs)), strict=True)):
        values = evaluator.trace(*inputs)
        expected = {imported.results[origin][0]: result for origin, result in results.items()}
        for layer in program.layers:
            tensors = (tensor for tensor in held.get(layer.node, ()) if tensor.original in expected)
            if any(_differs(tensor, values[layer.node], expected[tensor.original], compare) for tensor in tensors):
                return f"{describe_layer(layer)}, in run {run}. {_ADVICE}"
    return None


def _differs(tensor: HeldTensor, result: Array, expected: Array, compare: Compare) -> bool:
    kind = tensor.original.type
    if (expected.dtype, kind.dtype) == (UINT8, INT8):
        expected = FlipSign().evaluate(expected)
    if (expected.size, expected.dtype) != (kind.count, kind.dtype):
        return False
    expected = expected.reshape(kind.shape)
    return compare(tensor.restore(result, expected), expected) is not None

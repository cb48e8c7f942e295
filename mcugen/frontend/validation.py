"""Refuses a model that parses but makes no sense, so that converters can trust its wiring and its scales."""

from collections import Counter

import numpy as np

from mcugen.errors import ModelError
from mcugen.frontend.blockers import printable
from mcugen.frontend.model import DECODE, Subgraph, Tensor

_INTEGERS = {"int4": (-8, 7)} | {
    kind: (np.iinfo(kind).min, np.iinfo(kind).max) for kind in ("int8", "uint8", "int16", "int32", "int64")
}
_REPEATED_INPUT = {"FILL": 1, "BROADCAST_TO": 0, "TILE": 0, "RESHAPE": 0, "EXPAND_DIMS": 0}


def corrupt(problem: str) -> ModelError:
    return ModelError(f"the model is corrupt or truncated: {problem}. Download or export it again.")


def corrupt_tensor(name: str, problem: str) -> ModelError:
    return corrupt(f"tensor '{printable(name)}' {problem}")


def validate(subgraph: Subgraph) -> None:
    _check_wiring(subgraph)
    operands = (tensor for operator in subgraph.operators for tensor in (*operator.inputs, *operator.outputs))
    # What is decoded has no values yet, which could show that a scale of 0 is harmless.
    unscaled = _repeated_zeros(subgraph).union(*(op.outputs for op in subgraph.operators if op.name == DECODE))
    # Converters leave unused tensors behind, with anything in them.
    for tensor in dict.fromkeys((*subgraph.inputs, *operands, *subgraph.outputs)):
        if tensor and tensor.type in _INTEGERS:
            _check_quantization(tensor, tensor in unscaled)


def _check_wiring(subgraph: Subgraph) -> None:
    writes = Counter([*subgraph.inputs, *(tensor for operator in subgraph.operators for tensor in operator.outputs)])
    for tensor, count in writes.items():
        if count > 1:
            raise corrupt_tensor(tensor.name, "is written twice")
    pending = writes.keys() - set(subgraph.inputs)
    for index, operator in enumerate(subgraph.operators):
        for operand in operator.inputs:
            if operand in pending and operand and not operand.is_variable:
                problem = (
                    f"is read by operator #{index} before it is written: the operators form a cycle or are unsorted"
                )
                raise corrupt_tensor(operand.name, problem)
        pending.difference_update(operator.outputs)


def _repeated_zeros(subgraph: Subgraph) -> set[Tensor]:
    """The tensors that only repeat a constant of scale 0, such as a recurrent layer's first state."""
    zeros: set[Tensor] = set()
    for operator in subgraph.operators:
        position = _REPEATED_INPUT.get(operator.name, len(operator.inputs))
        for source in filter(None, operator.inputs[position : position + 1]):
            if source in zeros or (source.data is not None and source.scales.tolist() == [0]):
                zeros.update(operator.outputs)
    return zeros


def _check_quantization(tensor: Tensor, may_be_unscaled: bool) -> None:
    scales, zero_points = tensor.scales, tensor.zero_points
    if not np.all(np.isfinite(scales) & (scales >= 0)) or not (
        scales.all() or may_be_unscaled or _is_zero_where_unscaled(tensor)
    ):
        raise corrupt_tensor(tensor.name, "has a scale that is not a positive number")
    low, high = _INTEGERS[tensor.type]
    if zero_points.size and not low <= zero_points.min() <= zero_points.max() <= high:
        raise corrupt_tensor(tensor.name, "has a zero point out of range")
    if scales.size and zero_points.size not in (0, 1, scales.size):
        raise corrupt_tensor(tensor.name, f"has {scales.size} scales and {zero_points.size} zero points")


def _is_zero_where_unscaled(tensor: Tensor) -> bool:
    """Converters give the scale 0 to a constant, or to a channel of one, that holds only zeros."""
    data, axis = tensor.data, tensor.quantized_axis
    if data is None or tensor.is_variable:
        return False
    if tensor.scales.size > 1:
        axis = 0 if data.ndim == 1 else axis
        if not 0 <= axis < data.ndim or data.shape[axis] != tensor.scales.size:
            return False
        data = np.compress(tensor.scales == 0, data, axis)
    return bool(np.all(data == (tensor.zero_points[0] if tensor.zero_points.size else 0)))

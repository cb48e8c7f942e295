"""The models for which an interpreter is not the reference, because it lacks an operator or is known to be wrong."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from mcugen.frontend import Imported
from mcugen.frontend.converters.logic import COMPARISONS
from mcugen.frontend.departures import Departure
from mcugen.frontend.model import DECODE, Model, Operator
from mcugen.frontend.subgraphs import operators_that_run
from mcugen.ir import Array, Evaluator

_NOT_IN_MICRO = {"TILE", "REDUCE_PROD", "GELU", "RELU_N1_TO_1"}
_ONLY_FLOAT_IN_MICRO = {"EXP", "LOG", "SQRT", "NEG"}
_WEIGHTED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}
_OTHER_IN_LITERT = {"FULLY_CONNECTED", "UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF"}
_OTHER_IN_LITERT_FOR_INT16 = {"RSQRT", "SOFTMAX"}


def departures_in(imported: Imported, runs: Sequence[Sequence[Array]]) -> list[Departure]:
    """Those that these runs meet. An interpreter stays the reference for inputs on which it is right."""
    met = {departure for departure in imported.departures if not departure.shows_in}
    if len(met) < len(imported.departures):
        results = tuple(node for nodes in imported.results.values() for node in nodes)
        evaluator = Evaluator(replace(imported.graph, unused=results))
        for values in (evaluator.trace(*inputs) for inputs in runs):
            met.update(d for d in imported.departures if d.shows_in and d.shows_in(values))
    return [departure for departure in imported.departures if departure in met]


def against_tflite_micro(model: Model, departures: Iterable[Departure]) -> Iterator[str]:
    if model.has_buffers_by_offset:
        yield "it misreads weights that are stored by offset"
    operators = list(operators_that_run(model))
    has_loops = any(operator.name == "WHILE" for operator in operators)
    decoded = {tensor for operator in operators if operator.name == DECODE for tensor in operator.outputs}
    for operator in operators:
        name, kind = operator.name, _input_type(operator)
        if name in _NOT_IN_MICRO:
            yield f"it lacks {name}"
        elif (name in _ONLY_FLOAT_IN_MICRO and kind != "float32") or (name in _WEIGHTED and kind == "uint8"):
            yield f"it lacks {kind} {name}"
        elif name == "SLICE" and any(bound and bound.data is None for bound in operator.inputs[1:]) and has_loops:
            yield "it does not resize a SLICE in a loop"
        elif name in COMPARISONS and name != "GREATER" and kind == "int16":
            yield f"it lacks int16 {name}"
        elif name in _WEIGHTED and (weights := operator.inputs[1]) and weights.data is None and weights not in decoded:
            yield "it misreads weights that another operator computes"
    yield from (f"it {departure.fault}" for departure in departures)


def against_litert(model: Model, departures: Iterable[Departure]) -> Iterator[str]:
    yield from (f"it {departure.fault}" for departure in departures if departure.in_litert)
    for operator in operators_that_run(model):
        kind = _input_type(operator)
        if operator.name in _OTHER_IN_LITERT and kind not in ("float32", "uint8"):
            yield f"its {operator.name} computes otherwise than TFLite Micro's"
        elif operator.name in _OTHER_IN_LITERT_FOR_INT16 and kind == "int16":
            yield f"its int16 {operator.name} computes otherwise than TFLite Micro's"
        elif operator.name == "RELU6" and kind != "uint8" and _changes_quantization(operator):
            yield "its RELU6 rescales, and TFLite Micro's does not"
        elif operator.name in COMPARISONS and kind == "int16":
            yield f"its int16 {operator.name} does not compare real values exactly"
        elif operator.name == DECODE:
            yield f"it lacks {DECODE}"


def has_float_arithmetic(model: Model) -> bool:
    """The last bit of a float result depends on the C library and on the order of a sum."""
    exact = ("DEQUANTIZE", "RESHAPE", "TRANSPOSE", "SQUEEZE", "EXPAND_DIMS")
    operators = (operator for operator in operators_that_run(model) if operator.name not in exact)
    return any(tensor.type == "float32" for operator in operators for tensor in operator.outputs)


def _input_type(operator: Operator) -> str | None:
    tensor = next(iter(operator.inputs[2:] if operator.name == "TRANSPOSE_CONV" else operator.inputs), None)
    return tensor.type if tensor else None


def _changes_quantization(operator: Operator) -> bool:
    tensors = filter(None, (*operator.inputs, *operator.outputs))
    return len({(*tensor.scales, *tensor.zero_points) for tensor in tensors}) > 1

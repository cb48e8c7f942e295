"""The models for which an interpreter is not the reference, because it lacks an operator or is known to be wrong."""

import math
from collections.abc import Iterator

from mcugen.frontend import Imported
from mcugen.frontend.buffers import has_buffers_by_offset
from mcugen.frontend.model import Model, Operator

_NOT_IN_MICRO = {"TILE", "REDUCE_PROD", "GELU", "RELU_N1_TO_1"}
_ONLY_FLOAT_IN_MICRO = {"EXP", "LOG", "SQRT", "NEG"}
_WEIGHTED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}
_OTHER_IN_LITERT = {"FULLY_CONNECTED", "UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF"}
_OTHER_IN_LITERT_FOR_INT16 = {"RSQRT", "SOFTMAX"}


def against_tflite_micro(content: bytes, model: Model, imported: Imported) -> Iterator[str]:
    if has_buffers_by_offset(content):
        yield "it misreads weights that are stored by offset"
    for operator, origin in zip(model.subgraphs[0].operators, imported.operators, strict=True):
        name, kind = operator.name, _input_type(operator)
        if name in _NOT_IN_MICRO:
            yield f"it lacks {name}"
        elif (name in _ONLY_FLOAT_IN_MICRO and kind != "float32") or (name in _WEIGHTED and kind == "uint8"):
            yield f"it lacks {kind} {name}"
        elif name == "SPACE_TO_BATCH_ND" and _pads_with_other_than_zero(operator):
            yield "it pads SPACE_TO_BATCH_ND with 0 instead of the zero point"
        elif name == "DEPTHWISE_CONV_2D" and not operator.options.get("DepthMultiplier"):
            yield "it misreads a depth multiplier of 0"
        elif name in _WEIGHTED and (weights := operator.inputs[1]) and weights.data is None:
            yield "it misreads weights that another operator computes"
        shapes = zip(imported.results.get(origin, ()), operator.outputs, strict=False)
        if any(node.type.count != math.prod(tensor.shape) for node, tensor in shapes):
            yield "it trusts stored shapes that a dynamic batch has made false"


def against_litert(content: bytes, model: Model, imported: Imported) -> Iterator[str]:
    for operator in model.subgraphs[0].operators:
        kind = _input_type(operator)
        if operator.name in _OTHER_IN_LITERT and kind not in ("float32", "uint8"):
            yield f"its {operator.name} computes otherwise than TFLite Micro's"
        elif operator.name in _OTHER_IN_LITERT_FOR_INT16 and kind == "int16":
            yield f"its int16 {operator.name} computes otherwise than TFLite Micro's"
        elif operator.name == "RELU6" and kind != "uint8" and _changes_quantization(operator):
            yield "its RELU6 rescales, and TFLite Micro's does not"


def has_float_arithmetic(model: Model) -> bool:
    """The last bit of a float result depends on the C library and on the order of a sum."""
    operators = (
        operator for operator in model.subgraphs[0].operators if operator.name not in ("DEQUANTIZE", "RESHAPE")
    )
    return any(tensor.type == "float32" for operator in operators for tensor in operator.outputs)


def _input_type(operator: Operator) -> str | None:
    tensor = next(iter(operator.inputs[2:] if operator.name == "TRANSPOSE_CONV" else operator.inputs), None)
    return tensor.type if tensor else None


def _changes_quantization(operator: Operator) -> bool:
    tensors = filter(None, (*operator.inputs, *operator.outputs))
    return len({(*tensor.scales, *tensor.zero_points) for tensor in tensors}) > 1


def _pads_with_other_than_zero(operator: Operator) -> bool:
    source, _, padding = operator.inputs
    return bool(source and source.zero_points.any() and padding and (padding.data is None or padding.data.any()))

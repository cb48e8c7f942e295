"""Parses the flatbuffer. Nothing after this module touches the file's bytes."""

import inspect
import math
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import flatbuffers
import numpy as np
import tflite

from mcugen.errors import ModelError
from mcugen.frontend.model import Model, Operator, Subgraph, Tensor
from mcugen.ir import Array

T = TypeVar("T")


def _names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


_OPERATORS = _names(tflite.BuiltinOperator)
_OPTIONS = _names(tflite.BuiltinOptions)
_TYPES = {code: name.lower() for code, name in _names(tflite.TensorType).items()}
_NUMPY_TYPES = {"bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32"}
_BUILTIN_CODE_FIELD = 10


def corrupt(problem: str) -> ModelError:
    return ModelError(f"the model is corrupt or truncated: {problem}. Download or export it again.")


def read_model(content: bytes) -> Model:
    if content[4:8] != b"TFL3":
        raise ModelError("the file is not a TFLite model. Export the model with the TFLite converter.")
    try:
        return _read(content)
    except (struct.error, IndexError, ValueError, TypeError, OverflowError) as error:
        raise corrupt("it points outside the file") from error


def _read(content: bytes) -> Model:
    model = tflite.Model.GetRootAs(content, 0)
    codes = [_operator_code(model.OperatorCodes(i)) for i in range(model.OperatorCodesLength())]
    buffers = [_buffer(model.Buffers(i), content) for i in range(model.BuffersLength())]
    subgraphs = tuple(_subgraph(model.Subgraphs(i), codes, buffers) for i in range(model.SubgraphsLength()))
    if not subgraphs:
        raise corrupt("it has no subgraph")
    signatures = (model.SignatureDefs(i) for i in range(model.SignatureDefsLength()))
    signature = next((signature for signature in signatures if signature.SubgraphIndex() == 0), None)
    if signature is None:
        return Model(subgraphs, {}, {})

    def names(entry: Callable[[int], Any], count: int) -> dict[Tensor, str]:
        entries = map(entry, range(count))
        return {_pick(subgraphs[0].tensors, item.TensorIndex(), "tensor"): _text(item.Name()) for item in entries}

    inputs = names(signature.Inputs, signature.InputsLength())
    return Model(subgraphs, inputs, names(signature.Outputs, signature.OutputsLength()))


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def _vector(values: Any) -> Array:
    """The accessors give 0 for an absent vector."""
    return values if isinstance(values, np.ndarray) else np.zeros(0, np.int32)


def _pick(items: Sequence[T], index: int, kind: str) -> T:
    if not 0 <= index < len(items):
        raise corrupt(f"{kind} index {index} is out of range")
    return items[index]


def _operator_code(code: Any) -> tuple[str, bool]:
    # BuiltinCode() trusts the old one-byte field, which some writers leave at 0, the code of ADD.
    table = code._tab
    offset = table.Offset(_BUILTIN_CODE_FIELD)
    wide = table.Get(flatbuffers.number_types.Int32Flags, table.Pos + offset) if offset else 0
    number = max(wide, code.DeprecatedBuiltinCode())
    if number == tflite.BuiltinOperator.CUSTOM:
        return _text(code.CustomCode()), True
    return _OPERATORS.get(number, f"BUILTIN_{number}"), False


def _buffer(buffer: Any, content: bytes) -> Array:
    if buffer.Offset() > 1:
        return np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    return _vector(buffer.DataAsNumpy())


def _subgraph(subgraph: Any, codes: list[tuple[str, bool]], buffers: list[Array]) -> Subgraph:
    tensors = tuple(_tensor(subgraph.Tensors(i), buffers) for i in range(subgraph.TensorsLength()))

    def pick(indices: Any) -> tuple[Tensor, ...]:
        return tuple(_pick(tensors, index, "tensor") for index in _vector(indices).tolist())

    def operator(raw: Any) -> Operator:
        name, is_custom = _pick(codes, raw.OpcodeIndex(), "operator code")
        indices = _vector(raw.InputsAsNumpy()).tolist()
        inputs = tuple(None if index == -1 else _pick(tensors, index, "tensor") for index in indices)
        return Operator(name, is_custom, inputs, pick(raw.OutputsAsNumpy()), _options(raw))

    operators = tuple(operator(subgraph.Operators(i)) for i in range(subgraph.OperatorsLength()))
    return Subgraph(tensors, pick(subgraph.InputsAsNumpy()), pick(subgraph.OutputsAsNumpy()), operators)


def _tensor(tensor: Any, buffers: list[Array]) -> Tensor:
    name = _text(tensor.Name())
    kind = _TYPES.get(tensor.Type(), f"type {tensor.Type()}")
    shape = tuple(_vector(tensor.ShapeAsNumpy()).tolist())
    if any(size < 0 for size in shape):
        raise corrupt(f"tensor {name!r} has the shape {shape}")
    raw = _pick(buffers, tensor.Buffer(), "buffer")
    data = None
    if tensor.Sparsity() is not None:
        kind = f"sparse {kind}"
    elif raw.size and kind in _NUMPY_TYPES:
        if raw.size != math.prod(shape) * np.dtype(kind).itemsize:
            raise corrupt(f"tensor {name!r} of shape {shape} has {raw.size} bytes")
        data = raw.view(kind).reshape(shape)
    quantization = tensor.Quantization()
    scales = _vector(quantization and quantization.ScaleAsNumpy())
    zero_points = _vector(quantization and quantization.ZeroPointAsNumpy())
    axis = quantization.QuantizedDimension() if quantization else 0
    return Tensor(name, kind, shape, scales, zero_points, axis, data, bool(tensor.IsVariable()))


@cache
def _accessors(table: type) -> list[str]:
    methods = inspect.getmembers(table, inspect.isfunction)
    names = [name for name, method in methods if method.__code__.co_argcount == 1]
    return [name for name in names if not name.endswith(("Length", "IsNone"))]


def _options(operator: Any) -> dict[str, Any]:
    raw = operator.BuiltinOptions()
    kind = getattr(tflite, _OPTIONS.get(operator.BuiltinOptionsType(), ""), None)
    if raw is None or kind is None:
        return {}
    table = kind()
    table.Init(raw.Bytes, raw.Pos)
    options = {}
    for name in _accessors(kind):
        value = getattr(table, name)()
        options[name.removesuffix("AsNumpy")] = tuple(_vector(value).tolist()) if name.endswith("AsNumpy") else value
    return options

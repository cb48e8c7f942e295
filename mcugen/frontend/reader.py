"""Parses the flatbuffer. Nothing after this module touches the file's bytes."""

import inspect
import math
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import flatbuffers
import numpy as np
import tflite

from mcugen.errors import ModelError
from mcugen.frontend import limits
from mcugen.frontend.blockers import printable
from mcugen.frontend.model import DECODE, Model, Operator, Signature, Subgraph, Tensor
from mcugen.frontend.validation import corrupt, corrupt_tensor, validate
from mcugen.ir import Array, Shape

T = TypeVar("T")


def _names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


_OPERATORS = _names(tflite.BuiltinOperator)
_OPTIONS = _names(tflite.BuiltinOptions)
_NEWER_TYPES = {19: "int2", 20: "uint4", 21: "float8_e4m3fn", 22: "float8_e5m2"}  # than the package `tflite`
_TYPES = _NEWER_TYPES | {code: name.lower() for code, name in _names(tflite.TensorType).items()}
_QUANTIZATION_DETAILS = {2: "blockwise", 3: "multi-axis"}
_NUMPY_TYPES = {"bool", "int8", "uint8", "int16", "int32", "int64", "uint32", "uint64", "float16", "float32"}
_BUILTIN_CODE_FIELD = 10
_EXTERNAL_BUFFER_FIELD = 24
_SCHEMA_VERSION = 3
_LONGEST_NAME = 4096


def read_model(content: bytes) -> Model:
    """`content` is a flatbuffer, as `load_bytes` gives it."""
    try:
        model = _Reader(content).read()
    except (struct.error, IndexError, ValueError, TypeError, OverflowError) as error:
        raise corrupt("it points outside the file") from error
    if not model.subgraphs or not model.subgraphs[0].outputs:
        raise corrupt("it has no output")
    for subgraph in model.subgraphs:
        validate(subgraph)
    return model


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.root = tflite.Model.GetRootAs(content, 0)
        self.counts: Counter[str] = Counter()
        self.codes: list[tuple[str, bool]] = []
        self.buffers: list[Array] = []

    def _count(self, kind: str, count: int, limit: int = limits.TENSORS) -> range:
        """Tables may share their vectors, so a small file can describe any number of things."""
        if count * 4 > len(self.content):
            raise corrupt(f"it is too short for its {kind}")
        self.counts[kind] += count
        if self.counts[kind] > limit:
            raise ModelError(limits.too_large("the model", limit, kind))
        return range(count)

    def read(self) -> Model:
        root = self.root
        if root.Version() != _SCHEMA_VERSION:
            raise corrupt(f"its schema version is {root.Version()}, not {_SCHEMA_VERSION}")
        raw = [root.Subgraphs(i) for i in self._count("subgraphs", root.SubgraphsLength(), limits.OPERATORS)]
        for subgraph in raw:
            self._count("operators", subgraph.OperatorsLength(), limits.OPERATORS)
            self._count("tensors", subgraph.TensorsLength())
        codes = self._count("operator codes", root.OperatorCodesLength(), limits.OPERATORS)
        self.codes = [_operator_code(root.OperatorCodes(i)) for i in codes]
        self.buffers = [_buffer(root.Buffers(i), self.content) for i in self._count("buffers", root.BuffersLength())]
        by_offset = any(root.Buffers(i).Offset() > 1 for i in range(len(self.buffers)))
        metadata = map(root.Metadata, self._count("metadata entries", root.MetadataLength()))
        if any(entry.Name() == b"COMPRESSION_METADATA" for entry in metadata):
            raise ModelError(
                "the weights are compressed in TFLite Micro's older form, with COMPRESSION_METADATA. Use the model "
                "from before compression, or compress it with a tool that writes TFLM_DECODE operators."
            )
        subgraphs = tuple(map(self._subgraph, raw))
        signatures = map(root.SignatureDefs, self._count("signatures", root.SignatureDefsLength()))
        return Model(subgraphs, tuple(self._signature(raw, subgraphs) for raw in signatures), by_offset)

    def _signature(self, raw: Any, subgraphs: Sequence[Subgraph]) -> Signature:
        tensors = _pick(subgraphs, raw.SubgraphIndex(), "subgraph").tensors

        def names(entry: Callable[[int], Any], count: int) -> dict[Tensor, str]:
            entries = map(entry, self._count("signature entries", count))
            return {_pick(tensors, item.TensorIndex(), "tensor"): _text(item.Name()) for item in entries}

        ports = names(raw.Inputs, raw.InputsLength()), names(raw.Outputs, raw.OutputsLength())
        return Signature(_text(raw.SignatureKey()), raw.SubgraphIndex(), *ports)

    def _subgraph(self, subgraph: Any) -> Subgraph:
        def indices(vector: Any) -> list[int]:
            self._count("operands", len(_vector(vector)))
            return list(_vector(vector).tolist())

        raws = [subgraph.Operators(i) for i in range(subgraph.OperatorsLength())]
        decoders = (raw for raw in raws if _pick(self.codes, raw.OpcodeIndex(), "operator code")[0] == DECODE)
        encoded = {index for raw in decoders for index in indices(raw.InputsAsNumpy())}
        tensors = tuple(
            (_encoded_tensor if i in encoded else _tensor)(subgraph.Tensors(i), self.buffers)
            for i in range(subgraph.TensorsLength())
        )

        def pick(vector: Any) -> tuple[Tensor, ...]:
            return tuple(_pick(tensors, index, "tensor") for index in indices(vector))

        def operator(raw: Any) -> Operator:
            name, is_custom = _pick(self.codes, raw.OpcodeIndex(), "operator code")
            inputs = tuple(None if i == -1 else _pick(tensors, i, "tensor") for i in indices(raw.InputsAsNumpy()))
            return Operator(name, is_custom, inputs, pick(raw.OutputsAsNumpy()), _options(raw), _custom_options(raw))

        operators = tuple(map(operator, raws))
        return Subgraph(tensors, pick(subgraph.InputsAsNumpy()), pick(subgraph.OutputsAsNumpy()), operators)


def _text(raw: bytes | None) -> str:
    return (raw or b"")[:_LONGEST_NAME].decode(errors="replace")


def _vector(values: Any) -> Array:
    """The accessors give 0 for an absent vector."""
    return values if isinstance(values, np.ndarray) else np.zeros(0, np.int32)


def _pick(items: Sequence[T], index: int, kind: str) -> T:
    if not 0 <= index < len(items):
        raise corrupt(f"{kind} index {index} is out of range")
    return items[index]


def _int32_field(table: Any, field: int) -> int:
    """Reads a field past its accessor. An absent one is 0."""
    offset = table._tab.Offset(field)
    return int(table._tab.Get(flatbuffers.number_types.Int32Flags, table._tab.Pos + offset)) if offset else 0


def _operator_code(code: Any) -> tuple[str, bool]:
    # BuiltinCode() trusts the old one-byte field, which some writers leave at 0, the code of ADD.
    number = max(_int32_field(code, _BUILTIN_CODE_FIELD), code.DeprecatedBuiltinCode())
    if number == tflite.BuiltinOperator.CUSTOM:
        return _text(code.CustomCode()), True
    return _OPERATORS.get(number, f"BUILTIN_{number}"), False


def _buffer(buffer: Any, content: bytes) -> Array:
    if buffer.Offset() > 1:
        return np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    return _vector(buffer.DataAsNumpy())


def _shape(tensor: Any, name: str, kind: str) -> Shape:
    what = f"tensor '{printable(name)}'"
    sizes = _vector(tensor.ShapeAsNumpy())
    if sizes.size > limits.RANK:
        raise ModelError(limits.too_large(what, limits.RANK, "axes"))
    shape = tuple(sizes.tolist())
    if any(size < 0 for size in shape):
        raise corrupt_tensor(name, f"has the shape {shape}")
    if math.prod(filter(None, shape)) * (np.dtype(kind).itemsize if kind in _NUMPY_TYPES else 1) > limits.TENSOR_BYTES:
        raise ModelError(limits.too_large(f"{what} of shape {shape}", limits.TENSOR_BYTES, "bytes"))
    return shape


def _data(raw: Array, name: str, kind: str, shape: Shape) -> Array | None:
    if not raw.size or kind not in (*_NUMPY_TYPES, "int4"):
        return None
    count = math.prod(shape)
    if raw.size != ((count + 1) // 2 if kind == "int4" else count * np.dtype(kind).itemsize):
        raise corrupt_tensor(name, f"of shape {shape} has {raw.size} bytes")
    if kind == "int4":
        return (np.stack([raw << 4, raw], axis=1).view(np.int8) >> 4).ravel()[:count].reshape(shape)
    return np.asarray(raw != 0 if kind == "bool" else raw.view(kind)).reshape(shape)


def _special_storage(tensor: Any) -> str | None:
    if tensor.Sparsity() is not None:
        return "sparse"
    if _int32_field(tensor, _EXTERNAL_BUFFER_FIELD):
        return "external"
    quantization = tensor.Quantization()
    return _QUANTIZATION_DETAILS.get(quantization.DetailsType()) if quantization else None


def _tensor(tensor: Any, buffers: list[Array]) -> Tensor:
    name = _text(tensor.Name())
    kind = _TYPES.get(tensor.Type(), f"type {tensor.Type()}")
    if storage := _special_storage(tensor):
        kind = f"{storage} {kind}"
    shape = _shape(tensor, name, kind)
    data = _data(_pick(buffers, tensor.Buffer(), "buffer"), name, kind, shape)
    quantization = tensor.Quantization()
    scales = _vector(quantization and quantization.ScaleAsNumpy())
    zero_points = _vector(quantization and quantization.ZeroPointAsNumpy())
    axis = quantization.QuantizedDimension() if quantization else 0
    dynamic_axes = tuple(np.flatnonzero(_vector(tensor.ShapeSignatureAsNumpy())[: len(shape)] < 0).tolist())
    return Tensor(name, kind, shape, scales, zero_points, axis, data, bool(tensor.IsVariable()), dynamic_axes)


def _encoded_tensor(tensor: Any, buffers: list[Array]) -> Tensor:
    """Plain bytes. Some writers leave it the type and shape of what it encodes."""
    raw, none = _pick(buffers, tensor.Buffer(), "buffer"), _vector(None)
    return Tensor(_text(tensor.Name()), "uint8", raw.shape, none, none, 0, raw if raw.size else None, False)


@cache
def _accessors(table: type) -> list[str]:
    methods = inspect.getmembers(table, inspect.isfunction)
    names = [name for name, method in methods if method.__code__.co_argcount == 1]
    return [name for name in names if not name.endswith(("Length", "IsNone"))]


def _custom_options(operator: Any) -> memoryview:
    """A view, since any number of operators may share one long vector."""
    return _vector(operator.CustomOptionsAsNumpy()).data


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
        if name.endswith("AsNumpy"):
            if _vector(value).size > limits.RANK:
                raise corrupt(f"the option {name.removesuffix('AsNumpy')} has {value.size} values")
            value = tuple(_vector(value).tolist())
        options[name.removesuffix("AsNumpy")] = _text(value) if value is None or isinstance(value, bytes) else value
    return options

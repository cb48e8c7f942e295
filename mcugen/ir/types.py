"""Tensor types. Quantization is not part of them: operators carry their arithmetic, and ports their scales."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
PerAxis = TypeVar("PerAxis", bound=tuple[int, ...])

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
UINT32: DType = np.dtype(np.uint32)
UINT64: DType = np.dtype(np.uint64)
FLOAT32: DType = np.dtype(np.float32)


@dataclass(frozen=True)
class Quant:
    """real = scale * (stored - zero_point). The scale is a float32 value."""

    scale: float
    zero_point: int


@dataclass(frozen=True)
class TensorType:
    """A row-major tensor, or a record of several."""

    shape: Shape
    dtype: DType

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.count * self.dtype.itemsize

    @property
    def is_record(self) -> bool:
        return self.dtype.names is not None

    @property
    def parts(self) -> tuple["TensorType", ...]:
        """The tensors of a record, and else the tensor itself."""
        fields = (self.dtype[name] for name in self.dtype.names or ())
        return tuple(TensorType(field.shape, field.base) for field in fields) or (self,)

    def __str__(self) -> str:
        if self.is_record:
            return f"({', '.join(map(str, self.parts))})"
        return f"{self.dtype}[{'x'.join(map(str, self.shape))}]"


def record_type(*parts: TensorType) -> TensorType:
    """The type of a node with several results."""
    if sum(part.nbytes for part in parts) >= 2**31:
        raise OverflowError("numpy has no record of this size")
    return TensorType((), np.dtype([(f"r{index}", part.dtype, part.shape) for index, part in enumerate(parts)]))


def record(*parts: Array) -> Array:
    """The value of a node with several results."""
    packed = np.empty((), record_type(*(TensorType(part.shape, part.dtype) for part in parts)).dtype)
    for field, part in zip(parts_of(packed), parts, strict=True):
        field[...] = part
    return packed


def parts_of(value: Array) -> tuple[Array, ...]:
    """Views of the tensors of a record, and else the tensor itself."""
    return tuple(value[name] for name in value.dtype.names or ()) or (value,)


def limits(dtype: DType) -> tuple[int, int]:
    info = np.iinfo(dtype)
    return int(info.min), int(info.max)


def put(values: PerAxis, axis: int, value: int) -> PerAxis:
    """The same, but for one axis."""
    return type(values)((*values[:axis], value, *values[axis + 1 :]))


def row_major_strides(shape: Shape) -> Shape:
    """In elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))

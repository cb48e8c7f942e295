"""What every operator offers, and the three that every graph may need.

An operator with several results gives one record of them: `infer` returns `record_type(...)`, and `evaluate` returns
`record(...)`. Only `Result` nodes read a record, and `Node.results` makes them. So a pass needs to know nothing of
records. They do not exist in memory either: each result has its own buffer and lifetime, and is one of the kernel's
`outputs`. Such a kernel offers no bands, and its `overlaps` speak of the first result.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from mcugen.errors import ModelError
from mcugen.ir.types import Array, TensorType, parts_of


class ShapeError(ModelError):
    """An operator's inputs do not suit it."""


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise ShapeError(problem)


@dataclass(frozen=True, eq=False)
class Op(ABC):
    """A pure function from tensors to a tensor or a record. The fields are its attributes, weights included."""

    computes_in_float: ClassVar[bool] = False  # even between integer tensors
    folds: ClassVar[bool] = True  # whether the compiler may evaluate it on constants

    @abstractmethod
    def infer(self, *inputs: TensorType) -> TensorType:
        """The result's type. Raises ShapeError for inputs that the operator cannot take."""

    @abstractmethod
    def evaluate(self, *inputs: Array) -> Array:
        """The exact result, in numpy."""

    def macs(self, *inputs: TensorType) -> int:
        """Multiply-accumulates in one evaluation by the direct method."""
        return 0

    @property
    def name(self) -> str:
        return type(self).__name__

    @cached_property
    def key(self) -> Hashable:
        """Equal for operators that compute the same function."""
        return _content(self)


def _content(value: object) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if is_dataclass(value):
        return type(value).__qualname__, *(_content(getattr(value, field.name)) for field in fields(value))
    if isinstance(value, tuple):
        return tuple(map(_content, value))
    if isinstance(value, float | np.floating):
        return float(value).hex()  # since -0.0 == 0.0
    assert isinstance(value, Hashable)
    return value


@dataclass(frozen=True, eq=False)
class Input(Op):
    """A tensor that comes from outside: an input port, or a state's value before the run."""

    type: TensorType

    def infer(self, *inputs: TensorType) -> TensorType:
        return self.type

    def evaluate(self, *inputs: Array) -> Array:
        raise AssertionError("an input has no value of its own")

    @cached_property
    def key(self) -> Hashable:
        return object()


@dataclass(frozen=True, eq=False)
class Const(Op):
    value: Array

    def infer(self, *inputs: TensorType) -> TensorType:
        return TensorType(self.value.shape, self.value.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        return self.value


@dataclass(frozen=True, eq=False)
class Result(Op):
    """One tensor of a record."""

    index: int

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        require(source.is_record and 0 <= self.index < len(source.parts), f"{source} has no result {self.index}")
        return source.parts[self.index]

    def evaluate(self, *inputs: Array) -> Array:
        return parts_of(inputs[0])[self.index].copy()

"""A TFLite model as plain, checked data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mcugen.ir import Array, Shape

DECODE = "TFLM_DECODE"


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    type: str  # the schema's name in lower case, such as "int8", after any special storage: "sparse int8"
    shape: Shape
    scales: Array  # float32; empty where the tensor is not quantized
    zero_points: Array
    quantized_axis: int
    data: Array | None
    is_variable: bool
    dynamic_axes: Shape = ()  # where `shape` is only a default


@dataclass(frozen=True, eq=False)
class Operator:
    name: str  # the builtin's name, or the custom code
    is_custom: bool
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options: Mapping[str, Any]  # by accessor name, such as "StrideW"
    custom_options: bytes | memoryview = b""


DROPPED = Operator("", False, (), (), {})  # keeps the place of one that a cut does not need


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: tuple[Tensor, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]


@dataclass(frozen=True, eq=False)
class Signature:
    name: str
    subgraph: int
    input_names: Mapping[Tensor, str]
    output_names: Mapping[Tensor, str]


@dataclass(frozen=True, eq=False)
class Model:
    subgraphs: tuple[Subgraph, ...]
    signatures: tuple[Signature, ...] = ()
    has_buffers_by_offset: bool = False  # whether weights lie after the flatbuffer
    chosen: Signature | None = None  # by the user; the first subgraph is then a copy of its own

    @property
    def signature(self) -> Signature:
        """Of the first subgraph. It is empty where the model has none."""
        found = self.chosen or next((each for each in self.signatures if each.subgraph == 0), None)
        return found or Signature("", 0, {}, {})


def is_flatbuffer(content: bytes) -> bool:
    return content[4:8] == b"TFL3"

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


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: tuple[Tensor, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]


@dataclass(frozen=True, eq=False)
class Model:
    subgraphs: tuple[Subgraph, ...]
    input_names: Mapping[Tensor, str]  # from the signature
    output_names: Mapping[Tensor, str]
    has_buffers_by_offset: bool = False  # whether weights lie after the flatbuffer


def is_flatbuffer(content: bytes) -> bool:
    return content[4:8] == b"TFL3"

"""Constants that TFLite Micro's compression tool has encoded. They are decoded at compile time.

Each result has two inputs. The first is a stream of bits, highest bit first. The second is a header of 16 bytes,
followed by the tables of the algorithm that it names.
"""

import math
import struct
from dataclasses import dataclass

import numpy as np

from mcugen.frontend import tensors
from mcugen.frontend.call import Call, converts
from mcugen.frontend.context import context_of
from mcugen.frontend.model import DECODE, Tensor
from mcugen.frontend.tensors import Blocked
from mcugen.ir import Array, Node, require

_HEADER = struct.Struct("BBxxBBB9x")  # algorithm, header version, algorithm version, parameters, table stride
_ONE_TABLE = 15  # in place of the axis along which tables lie
_UNCOMPRESSED = "Use the model from before compression."


@dataclass(frozen=True)
class _Encoded:
    stream: bytes
    tables: bytes
    parameters: int
    stride: int
    result: Tensor

    @property
    def count(self) -> int:
        return math.prod(self.result.shape)

    def bits(self, count: int) -> Array:
        require(count <= 8 * len(self.stream), "its encoded values end early")
        return np.unpackbits(np.frombuffer(self.stream, np.uint8), count=count)

    def entries(self, dtype: str) -> Array:
        return np.frombuffer(self.tables, dtype, len(self.tables) // np.dtype(dtype).itemsize)

    def values(self) -> Array:
        return self.entries("uint8") != 0 if self.result.type == "bool" else self.entries(self.result.type)

    def channels(self) -> Array:
        """For each element, the number of the scale that applies to it."""
        shape, count, axis = self.result.shape, self.result.scales.size, self.result.quantized_axis
        if count <= 1:
            return np.zeros(self.count, np.int64)
        axis = 0 if len(shape) == 1 else axis
        require(0 <= axis < len(shape) and shape[axis] == count, "its scales do not match its channels")
        return np.arange(self.count) // math.prod(shape[axis + 1 :]) % count


@converts(DECODE, custom=True, types=(), options="lookup tables, Huffman codes or pruning; evaluated at compile time")
def decode(call: Call) -> list[Node]:
    outputs = call.operator.outputs
    require(len(call.operator.inputs) == 2 * len(outputs), "it does not have two inputs for each output")
    return [_decode(call, call.tensor(2 * i), call.tensor(2 * i + 1), result) for i, result in enumerate(outputs)]


def _decode(call: Call, stream: Tensor, ancillary: Tensor, result: Tensor) -> Node:
    if stream.data is None or ancillary.data is None:
        raise Blocked(f"its inputs must be constant. {_UNCOMPRESSED}")
    raw = ancillary.data.tobytes()
    require(len(raw) >= _HEADER.size, "its header ends early")
    algorithm, header_version, version, parameters, stride = _HEADER.unpack_from(raw)
    if algorithm not in _ALGORITHMS:
        raise Blocked(f"its decode type {algorithm} is an application's own, or newer than mcugen. {_UNCOMPRESSED}")
    if (header_version, version) != (1, 1):
        raise Blocked(f"its format has the version {header_version}.{version}, and mcugen reads 1.1. {_UNCOMPRESSED}")
    dtype = tensors.stored_dtype(result)
    require(result.type != "uint8", "it cannot give uint8")
    encoded = _Encoded(stream.data.tobytes(), raw[_HEADER.size :], parameters, stride, result)
    context_of(call).grow_constants(encoded.count * dtype.itemsize)
    return call.literal(_ALGORITHMS[algorithm](encoded).astype(dtype).reshape(result.shape), dtype)


def _look_up(encoded: _Encoded) -> Array:
    """The stream holds an index for each element. Each scale of the result has a table of its own."""
    width, table = encoded.parameters & 7, encoded.values()
    require(width > 0, "its indices have no bits")
    _check_table_axis(encoded, table.size)
    indices = np.packbits(encoded.bits(encoded.count * width).reshape(-1, width), axis=1).ravel() >> (8 - width)
    positions = encoded.channels() * encoded.stride + indices
    require(bool(np.all(positions < table.size)), "an index lies outside its table")
    return np.asarray(table[positions])


def _check_table_axis(encoded: _Encoded, entries: int) -> None:
    """The tool can lay tables along any axis, and the runtime assumes that of the scales. Older tools write axis 0."""
    result, axis = encoded.result, encoded.parameters >> 4
    scales = max(result.scales.size, 1)
    if axis == _ONE_TABLE:
        agrees = scales == 1
    elif axis:
        agrees = result.shape[axis : axis + 1] == (scales,) and (scales == 1 or axis == result.quantized_axis)
    else:
        agrees = result.shape[:1] == (scales,) or entries != math.prod(result.shape[:1]) * encoded.stride
    if encoded.stride and result.shape and not agrees:
        raise Blocked(
            "its tables do not follow its scales, so TFLite Micro would misread them. Compress it per_channel along "
            "the axis of its scales, or per_tensor where it has one scale."
        )


def _walk_huffman_tables(encoded: _Encoded) -> Array:
    """An entry holds a flag, a count of bits and a value, from the top down.

    With the flag, the value is a symbol whose code ends after that many of the bits last read. Without it, the value
    is the distance to the next table, whose index has one bit more than the count.
    """
    size = 32 if encoded.parameters & 1 else 16
    require(encoded.result.type in ("int8", "int16")[: size // 16], f"its tables cannot give {encoded.result.type}")
    value_bits, first_width = size - 5, (encoded.parameters >> 4) + 1
    entries = encoded.entries(f"uint{size}").tolist()
    stream, end = encoded.stream + bytes(3), 8 * len(encoded.stream)
    symbols: list[int] = []
    position, table, width = 0, 0, first_width
    while len(symbols) < encoded.count:
        ahead = int.from_bytes(stream[position // 8 : position // 8 + 3])
        index = table + (ahead >> (24 - position % 8 - width)) % (1 << width)
        require(index < len(entries), "a code lies outside its tables")
        flag_and_count, value = divmod(entries[index], 1 << value_bits)
        is_symbol, count = divmod(flag_and_count, 16)
        if is_symbol:
            symbols.append(value)
            position, table, width = position + min(count, width), 0, first_width
        else:
            position, table, width = position + width, index + value, count + 1
        require(position <= end, "its encoded values end early")
    return np.array(symbols, np.int64)


def _restore_pruned(encoded: _Encoded) -> Array:
    """The stream has a bit for each element: 1 takes the table's next value, and 0 the zero point."""
    kept, table = np.flatnonzero(encoded.bits(encoded.count)), encoded.values()
    require(kept.size <= table.size, "its table ends early")
    zero_points = np.resize(tensors.graph_zero_points(encoded.result), max(encoded.result.scales.size, 1))
    values = zero_points[encoded.channels()].astype(table.dtype)
    values[kept] = table[: kept.size]
    return values


_ALGORITHMS = {0: _look_up, 1: _walk_huffman_tables, 2: _restore_pruned}

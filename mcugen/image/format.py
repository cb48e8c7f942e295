"""The bytes of an image. docs/images.md has the layout; any change to it needs a new VERSION."""

import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from pathlib import Path
from typing import Any, NamedTuple

from mcugen.emit.names import signature
from mcugen.errors import ModelError
from mcugen.ir import Port
from mcugen.lower import Program
from mcugen.resources import FIRMWARE
from mcugen.verify.files import read_bytes

SOURCES = FIRMWARE / "image"
LOADER = SOURCES / "mcugen_image.h"

MAGIC = b"MCGI"
VERSION = 1
ALIGNMENT = 16

_MAX_RANK = 16
_TYPES = {"int8": 1, "uint8": 2, "bool": 3, "int16": 4, "int32": 5, "float32": 6, "int64": 7, "uint32": 8, "uint64": 9}
_HEADER = struct.Struct("<4s15I32s")
_PORT = struct.Struct(f"<3IfiI{_MAX_RANK}I")
_CRC_START = 12


class Core(IntEnum):
    NONE = 0
    M0 = 1
    M3 = 2
    M4 = 3
    M23 = 4
    M33 = 5
    M55 = 6


class Extension(IntFlag):
    UNALIGNED = 1
    DSP = 2
    SINGLE_PRECISION = 4
    DOUBLE_PRECISION = 8
    FLOAT_VECTORS = 16


class Needs(NamedTuple):
    """What an image needs of the firmware that opens it."""

    core: Core
    hard_float: bool
    extensions: Extension


@dataclass(frozen=True)
class Code:
    """A model's instructions and constants, which run at any multiple of ALIGNMENT."""

    content: bytes
    run: int  # an offset, with the Thumb bit
    reset: int
    alignment: int  # that its loops like best
    needs: Needs


class Header(NamedTuple):
    magic: bytes
    version: int
    crc: int
    size: int
    core: int
    hard_float: int
    extensions: int
    arena_size: int
    state_size: int
    alignment: int
    input_count: int
    output_count: int
    ports: int  # this and the next two are offsets in the image
    run: int
    reset: int
    build_hash: int
    model_sha256: bytes

    @classmethod
    def of(cls, image: bytes) -> "Header":
        return cls(*_HEADER.unpack_from(image))


def pack(program: Program, manifest: Mapping[str, Any], code: Code) -> bytes:
    graph = program.graph
    note = f"Image {signature(manifest['name'])} for {manifest['target']}\0".encode()
    head = _padded(bytes(_HEADER.size) + note, 4)
    offsets = (address.offset for address in (*program.inputs, *program.outputs))
    ports = b"".join(map(_port_record, (*graph.inputs, *graph.outputs), offsets))
    before_code = _padded(head + ports, max(code.alignment, ALIGNMENT))
    body = _padded(before_code + code.content, ALIGNMENT)[_HEADER.size :]
    header = Header(
        MAGIC,
        VERSION,
        0,
        _HEADER.size + len(body),
        *code.needs,
        program.arena_size,
        program.state_size,
        program.alignment,
        len(graph.inputs),
        len(graph.outputs),
        len(head),
        len(before_code) + code.run,
        len(before_code) + code.reset,
        int(manifest["build_hash"], 16),
        bytes.fromhex(manifest["model_sha256"]),
    )
    crc = zlib.crc32(body, zlib.crc32(_HEADER.pack(*header)[_CRC_START:]))
    return _HEADER.pack(*header._replace(crc=crc)) + body


def read_image(path: Path) -> bytes:
    """The image at the start of a file, which may be a copy of a whole slot."""
    content = read_bytes(path)
    if len(content) < _HEADER.size or not content.startswith(MAGIC):
        raise ModelError(f"{path} is no image. Give the .bin file that `mcugen image` wrote.")
    header = Header.of(content)
    if header.version != VERSION:
        raise ModelError(f"{path} has format {header.version}, and this mcugen knows only {VERSION}. Upgrade mcugen.")
    if header.size > len(content):
        raise ModelError(f"{path} is cut short: it has {len(content):,} of {header.size:,} bytes. Copy it again.")
    if header.size < _HEADER.size or header.crc != zlib.crc32(content[_CRC_START : header.size]):
        raise ModelError(f"{path} is damaged: its CRC is wrong. Copy it again.")
    return content[: header.size]


def _port_record(port: Port, offset: int) -> bytes:
    kind = port.node.type
    scale, zero_point = (port.quant.scale, port.quant.zero_point) if port.quant else (0, 0)
    shape = (*kind.shape, *[1] * (_MAX_RANK - kind.rank))
    return _PORT.pack(offset, _TYPES[kind.dtype.name], kind.count, scale, zero_point, kind.rank, *shape)


def _padded(content: bytes, multiple: int) -> bytes:
    return content + bytes(-len(content) % multiple)

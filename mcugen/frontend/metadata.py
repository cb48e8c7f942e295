"""Reads labels and normalization from TFLite metadata: a flatbuffer of its own, and a zip archive after the model."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import flatbuffers
import numpy as np
import tflite

from mcugen.frontend.importer import Imported
from mcugen.frontend.model import Model, Tensor
from mcugen.ir import Array, Normalization, Port

# Field numbers and enumerations of the metadata schema, M001.
_SUBGRAPHS = 3
_INPUTS, _OUTPUTS = 2, 3
_PROCESS_UNITS, _FILES = 4, 6
_UNIT_KIND, _UNIT_OPTIONS, _NORMALIZATION = 0, 1, 1
_MEAN, _STD = 0, 1
_FILE_NAME, _FILE_KIND, _AXIS_LABELS, _VALUE_LABELS = 0, 2, 2, 3

_MOST_ENTRIES = 256  # in any vector of tables
_MOST_LABEL_BYTES = 1 << 20
_DAMAGE = (struct.error, IndexError, TypeError, OverflowError, EOFError, RuntimeError, zlib.error)


class _Unusable(Exception):
    """Metadata changes no result, so a fault in it is only a warning."""


@dataclass(frozen=True)
class _Table:
    raw: flatbuffers.table.Table

    def _offset(self, field: int) -> int:
        return int(self.raw.Offset(4 + 2 * field))

    def _at(self, position: int) -> "_Table":
        return _Table(flatbuffers.table.Table(self.raw.Bytes, self.raw.Indirect(position)))

    def byte(self, field: int) -> int:
        return int(self.raw.Bytes[self.raw.Pos + offset]) if (offset := self._offset(field)) else 0

    def text(self, field: int) -> str:
        return str(self.raw.String(self.raw.Pos + offset).decode()) if (offset := self._offset(field)) else ""

    def floats(self, field: int) -> Array:
        offset = self._offset(field)
        return np.array(self.raw.GetVectorAsNumpy(flatbuffers.number_types.Float32Flags, offset) if offset else [])

    def table(self, field: int) -> "_Table":
        return self._at(self.raw.Pos + self._offset(field))

    def tables(self, field: int) -> list["_Table"]:
        count = min(self.raw.VectorLen(offset), _MOST_ENTRIES) if (offset := self._offset(field)) else 0
        return [self._at(self.raw.Vector(offset) + 4 * index) for index in range(count)]


def with_metadata(imported: Imported, model: Model, content: bytes) -> Imported:
    """Gives the ports their labels and normalization. `model` is as the file has it."""
    graph, warnings = imported.graph, []
    inputs, outputs = list(graph.inputs), list(graph.outputs)
    try:
        for field, tensor, entry in _entries(model, content):
            ports = inputs if field == _INPUTS else outputs
            for index, port in enumerate(ports):
                if port.name == tensor.name and imported.nodes.get(tensor) in _near(port, imported):
                    try:
                        ports[index] = _described(port, entry, content)
                    except _Unusable as problem:
                        warnings.append(f"the metadata of {port.name!r} is left out: {problem}")
    except (*_DAMAGE, ValueError):
        inputs, outputs = list(graph.inputs), list(graph.outputs)
        warnings = ["the model's metadata is damaged, so its labels and normalization are left out"]
    graph = replace(graph, inputs=tuple(inputs), outputs=tuple(outputs), warnings=(*graph.warnings, *warnings))
    return replace(imported, graph=graph)


def _near(port: Port, imported: Imported) -> Sequence[object]:
    """The nodes that can stand for the port's tensor. At a uint8 port, a sign flip lies between the two."""
    is_flipped = port.node.type.dtype == np.uint8
    return (*port.node.inputs, *imported.graph.users[port.node]) if is_flipped else (port.node,)


def _entries(model: Model, content: bytes) -> Iterator[tuple[int, Tensor, _Table]]:
    root = tflite.Model.GetRootAs(content, 0)
    entries = map(root.Metadata, range(root.MetadataLength()))
    entry = next((entry for entry in entries if entry.Name() == b"TFLITE_METADATA"), None)
    if entry is None:
        return
    if entry.Buffer() >= root.BuffersLength():
        raise IndexError
    buffer = root.Buffers(entry.Buffer())
    start = buffer.Offset()
    raw = content[start : start + buffer.Size()] if start > 1 else bytes(buffer.DataAsNumpy())
    if raw[4:8] != b"M001":
        raise ValueError
    described = _Table(flatbuffers.table.Table(raw, struct.unpack_from("<I", raw)[0])).tables(_SUBGRAPHS)
    for subgraph, description in zip(model.subgraphs, described, strict=False):
        for field, tensors in ((_INPUTS, subgraph.inputs), (_OUTPUTS, subgraph.outputs)):
            for tensor, table in zip(tensors, description.tables(field), strict=False):
                yield field, tensor, table


def _described(port: Port, entry: _Table, content: bytes) -> Port:
    if unit := next((unit for unit in entry.tables(_PROCESS_UNITS) if unit.byte(_UNIT_KIND) == _NORMALIZATION), None):
        port = replace(port, normalization=_normalization(unit.table(_UNIT_OPTIONS), port))
    # Further files of labels are translations.
    files = (file for file in entry.tables(_FILES) if file.byte(_FILE_KIND) in (_AXIS_LABELS, _VALUE_LABELS))
    if file := next(files, None):
        port = replace(port, labels=_labels(file.text(_FILE_NAME), content))
    return port


def _normalization(options: _Table, port: Port) -> Normalization:
    mean, std = options.floats(_MEAN), options.floats(_STD)
    channels = port.node.type.shape[port.channel_axis] if port.node.type.rank else 1
    if not {mean.size, std.size} <= {1, channels}:
        raise _Unusable(f"it has {mean.size} means and {std.size} deviations for {channels} channels")
    if not (np.isfinite(mean).all() and np.isfinite(std).all() and std.all()):
        raise _Unusable("its normalization is not finite, or divides by 0")
    return Normalization(tuple(mean.tolist()), tuple(std.tolist()))


def _labels(name: str, content: bytes) -> tuple[str, ...]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(name) as file:
            raw = file.read(_MOST_LABEL_BYTES + 1)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise _Unusable(f"the file of labels {name!r} is not packed into the model") from None
    if len(raw) > _MOST_LABEL_BYTES:
        raise _Unusable(f"the file of labels {name!r} is larger than {_MOST_LABEL_BYTES:,} bytes")
    # Bytes split only at line ends, where text would also split at other control characters.
    return tuple(line.decode("utf-8-sig", errors="replace").strip() for line in raw.rstrip().splitlines())

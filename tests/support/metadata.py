"""Adds TFLite metadata to a model."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def with_metadata(model, mean=None, std=None, labels=None, *, packed=True, edit=lambda raw: raw):
    """Normalization for input 0, and the bytes of a file of labels for output 0."""
    b = flatbuffers.Builder()

    def table(offsets, kinds=None):
        b.StartObject(8)
        for field, offset in offsets.items():
            b.PrependUOffsetTRelativeSlot(field, offset, 0)
        for field, kind in (kinds or {}).items():
            b.PrependUint8Slot(field, kind, 0)
        return b.EndObject()

    def vector(*offsets):
        b.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            b.PrependUOffsetTRelative(offset)
        return b.EndVector()

    first, last = {}, {}
    if mean is not None:
        figures = [b.CreateNumpyVector(np.array(values, np.float32)) for values in (mean, std)]
        first[4] = vector(table({1: table(dict(enumerate(figures)))}, {0: 1}))
    if labels is not None:
        readme = table({0: b.CreateString("readme.txt")}, {2: 1})
        last[6] = vector(readme, table({0: b.CreateString("labels.txt")}, {2: 2}))
    b.Finish(table({3: vector(table({2: vector(table(first)), 3: vector(table(last))}))}), file_identifier=b"M001")

    tree = schema.ModelT.InitFromPackedBuf(model, 0)
    tree.metadata = [schema.MetadataT(name="TFLITE_METADATA", buffer=len(tree.buffers))]
    tree.buffers.append(schema.BufferT(data=np.frombuffer(edit(bytes(b.Output())), np.uint8)))
    packer = flatbuffers.Builder()
    packer.Finish(tree.Pack(packer), file_identifier=b"TFL3")
    file = io.BytesIO(packer.Output())
    if labels is not None and packed:
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr("labels.txt", labels)
    return file.getvalue()

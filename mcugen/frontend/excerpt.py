"""Rewires a TFLite file so that an interpreter runs just the part of it that is compiled."""

import struct

import tflite

from mcugen.frontend.model import DROPPED, Model
from mcugen.frontend.subgraphs import subgraphs_that_run

# Places in the tables of offsets of the schema's Model and SubGraph.
_SUBGRAPHS, _SIGNATURES = 8, 18
_OUTPUTS, _OPERATORS = 8, 10


def excerpt(content: bytes, whole: Model, selected: Model) -> bytes:
    """`whole` is as `content` has it. No table moves: only vectors change."""
    main, number = selected.subgraphs[0], selected.chosen.subgraph if selected.chosen else 0
    if main is whole.subgraphs[0]:
        return content
    root, edited = tflite.Model.GetRootAs(content, 0), bytearray(content + bytes(-len(content) % 4))
    model, subgraph = root._tab, root.Subgraphs(number)._tab

    def point(place: int, target: int) -> None:
        struct.pack_into("<i", edited, place, target - place)

    point(model.Vector(model.Offset(_SUBGRAPHS)), subgraph.Pos)
    if field := model.Offset(_SIGNATURES):
        struct.pack_into("<I", edited, model.Vector(field) - 4, 0)
    if field := subgraph.Offset(_OPERATORS):
        start = subgraph.Vector(field)
        kept = [index for index, operator in enumerate(main.operators) if operator is not DROPPED]
        struct.pack_into("<I", edited, start - 4, len(kept))
        for position, index in enumerate(kept):
            point(start + 4 * position, subgraph.Indirect(start + 4 * index))
    # TFLite Micro can crash on the body of a loop or a branch that nothing calls any more.
    for index in set(subgraphs_that_run(whole)) - {number, *subgraphs_that_run(selected)}:
        if field := (body := root.Subgraphs(index)._tab).Offset(_OPERATORS):
            struct.pack_into("<I", edited, body.Vector(field) - 4, 0)
    if field := subgraph.Offset(_OUTPUTS):
        point(subgraph.Pos + field, len(edited))
        edited += struct.pack(f"<{1 + len(main.outputs)}i", len(main.outputs), *map(main.tensors.index, main.outputs))
    return bytes(edited)

"""Slices whose bounds are computed at run time. Their sizes must be fixed."""

from collections.abc import Sequence

from mcugen.frontend.call import Call
from mcugen.frontend.tensors import Blocked
from mcugen.ir import INT32, Node, TensorType
from mcugen.ops.counting import Index, indices_of
from mcugen.ops.movement import Slice
from mcugen.ops.rows import ReadRows, WriteRows

SIZE_DEPENDS_ON_DATA = (
    "its bounds must be constant, or the size of its result could depend on the data. Give it constant bounds, pick "
    "rows with GATHER, write them with DYNAMIC_UPDATE_SLICE, or end the model before it with --cut."
)


def bounds(call: Call, index: int, rank: int) -> list[Index]:
    node = call.input(index)
    found = indices_of(node) if node.constant is None else [Index(None, n) for n in call.integers(index, "bound")]
    if not found and node.type == TensorType((rank,), INT32):
        found = [Index(call.emit(Slice((axis,), (1,), (1,)), node), 0) for axis in range(rank)]
    if len(found) != rank:
        raise Blocked(SIZE_DEPENDS_ON_DATA)
    return found


def _first_row(call: Call, start: Index) -> Node:
    if start.base is None:
        return call.literal(start.offset, INT32)
    return call.formula("add", start.base, start.offset) if start.offset else start.base


def read_rows(call: Call, source: Node, begin: Sequence[Index], size: Sequence[Index]) -> Node:
    """The source, narrowed along each axis whose begin is not constant."""
    for axis, (start, count) in enumerate(zip(begin, size, strict=True)):
        if count.base or (start.base and count.offset < 0):
            raise Blocked(SIZE_DEPENDS_ON_DATA)
        if start.base:
            source = call.emit(ReadRows(axis, count.offset), source, _first_row(call, start))
    return source


def write_rows(call: Call, whole: Node, rows: Node, axis: int) -> Node:
    """For the operator that `with_row_updates` makes."""
    shape = whole.type.shape
    head_begin, head_size, tail_begin, tail_size = (bounds(call, index, len(shape)) for index in range(2, 6))
    start, zero, rest = head_size[axis], Index(None, 0), Index(None, -1)
    others = [n for n in range(len(shape)) if n != axis]
    if not (
        rows.type.rank == len(shape)
        and start != rest
        and tail_begin[axis] == Index(start.base, start.offset + rows.type.shape[axis])
        and (head_begin[axis], tail_size[axis]) == (zero, rest)
        and all(head_begin[n] == tail_begin[n] == zero for n in others)
        and all({head_size[n], tail_size[n]} <= {rest, Index(None, shape[n])} for n in others)
    ):
        raise Blocked(SIZE_DEPENDS_ON_DATA)
    return call.emit(WriteRows(axis), whole, _first_row(call, start), rows)

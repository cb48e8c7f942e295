"""Operators that pick evenly spaced elements."""

from collections.abc import Sequence
from itertools import accumulate

from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.frontend.converters.movement import moved
from mcugen.frontend.moving_rows import SIZE_DEPENDS_ON_DATA, bounds, read_rows
from mcugen.frontend.tensors import Blocked
from mcugen.ir import Node, Shape, require
from mcugen.ops.counting import Index
from mcugen.ops.movement import Slice


def pick(call: Call, source: Node, positions: Sequence[range]) -> Node:
    """The elements at these positions along each axis."""
    shape = tuple(map(len, positions))
    if 0 in shape and source.constant is not None:  # a part of a shape may be empty
        return call.literal(source.constant.ravel()[:0].reshape(shape), source.type.dtype)
    steps = tuple(axis.step if len(axis) > 1 else 1 for axis in positions)
    return call.rearrange(Slice(tuple(axis.start for axis in positions), steps, shape), source)


def _split(call: Call, source: Node, axis: int, sizes: Sequence[int]) -> list[Node]:
    require(sum(sizes) == source.type.shape[axis], f"parts of {sizes} do not make axis {axis} of {source.type}")
    whole = list(map(range, source.type.shape))
    parts = (range(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True))
    return [pick(call, source, [*whole[:axis], part, *whole[axis + 1 :]]) for part in parts]


@converts("SLICE", types=ANY_TYPE, options="constant size; a begin out of range at run time is an error")
def plain_slice(call: Call) -> Node:
    source = moved(call)
    if call.input(2).constant is None:
        raise Blocked(SIZE_DEPENDS_ON_DATA)
    size = call.integers(2, "size")
    if call.input(1).constant is None:
        starts = bounds(call, 1, source.type.rank)
        source = read_rows(call, source, starts, bounds(call, 2, source.type.rank))
        begin = tuple(0 if start.base else start.offset for start in starts)
    else:
        begin = call.integers(1, "begin")
    require(len(begin) == len(size) == source.type.rank, f"its begin and size do not match {source.type}")
    axes = zip(begin, size, source.type.shape, strict=True)
    return pick(call, source, [range(start, end if count == -1 else start + count) for start, count, end in axes])


@converts(
    "STRIDED_SLICE",
    types=ANY_TYPE,
    options="all masks, negative strides; a run-time begin needs a fixed size, and must be in range",
)
def strided_slice(call: Call) -> Node:
    source = moved(call)
    strides = call.integers(3, "strides")
    if any(call.input(index).constant is None for index in (1, 2)):
        source, begin, end = _narrowed(call, source, strides)
    else:
        begin, end = call.integers(1, "begin"), call.integers(2, "end")
    require(len(begin) == len(end) == len(strides) and 0 not in strides, "its begin, end and strides are no slice")

    def flagged(mask: str, entry: int) -> bool:
        return bool(call.option(f"{mask}Mask") >> entry & 1)

    ellipses = [entry for entry in range(len(begin)) if flagged("Ellipsis", entry)]
    named = [entry for entry in range(len(begin)) if entry not in ellipses and not flagged("NewAxis", entry)]
    require(len(ellipses) <= 1 and len(named) <= source.type.rank, f"its masks do not match {source.type}")
    positions: list[range] = []
    shape: list[int] = []
    # Without an ellipsis, the axes that it does not name come last.
    for entry in range(len(begin) + (not ellipses)):
        if entry in ellipses or entry == len(begin):
            skipped = source.type.shape[len(positions) :][: source.type.rank - len(named)]
            positions += map(range, skipped)
            shape += skipped
        elif entry in named:
            whole, stride = range(source.type.shape[len(positions)]), strides[entry]
            onward = whole[None if flagged("Begin", entry) else begin[entry] :: stride]
            stop = None if flagged("End", entry) else end[entry] + (onward.start if call.option("Offset") else 0)
            if flagged("ShrinkAxis", entry):
                positions.append(onward[:1])
            else:
                positions.append(range(onward.start, whole[:stop:stride].stop, stride))
                shape.append(len(positions[-1]))
        else:
            shape.append(1)
    return call.reshape(pick(call, source, positions), tuple(shape))


def _narrowed(call: Call, source: Node, strides: Shape) -> tuple[Node, Shape, Shape]:
    """Takes the rows that begin at a run-time index, as in x[i] or x[i:i + 2]. Gives constant bounds for the rest."""
    if call.option("EllipsisMask") or call.option("NewAxisMask") or call.option("Offset"):
        raise Blocked(SIZE_DEPENDS_ON_DATA)
    begin, end = (bounds(call, index, len(strides)) for index in (1, 2))
    sizes = [Index(None, 1)] * len(strides)
    for axis, (start, stop) in enumerate(zip(begin, end, strict=True)):
        from_start, to_end, shrinks = (
            call.option(f"{mask}Mask") >> axis & 1 for mask in ("Begin", "End", "ShrinkAxis")
        )
        begin[axis] = start = Index(None, 0) if from_start else start
        if start.base and strides[axis] == 1 and (shrinks or (stop.base is start.base and not to_end)):
            end[axis] = sizes[axis] = Index(None, 1 if shrinks else stop.offset - start.offset)
        elif start.base or (stop.base and not to_end and not shrinks):
            raise Blocked(SIZE_DEPENDS_ON_DATA)
    source = read_rows(call, source, begin, sizes)
    return source, tuple(0 if x.base else x.offset for x in begin), tuple(x.offset for x in end)


@converts("SPLIT", types=ANY_TYPE, typed_input=1, options="any axis")
def split(call: Call) -> list[Node]:
    source, count = moved(call, 1), max(len(call.operator.outputs), 1)
    axis = call.axis(call.integer(0, "axis"), source.type.rank)
    return _split(call, source, axis, [source.type.shape[axis] // count] * count)


@converts("SPLIT_V", types=ANY_TYPE, options="any axis; one size may be -1")
def split_v(call: Call) -> list[Node]:
    source, sizes = moved(call), call.integers(1, "sizes")
    axis = call.axis(call.integer(2, "axis"), source.type.rank)
    rest = source.type.shape[axis] - sum(size for size in sizes if size != -1)
    return _split(call, source, axis, [rest if size == -1 else size for size in sizes])


@converts("UNPACK", types=ANY_TYPE, options="any axis")
def unpack(call: Call) -> list[Node]:
    source = moved(call)
    shape, axis = source.type.shape, call.axis(call.option("Axis"), source.type.rank)
    parts = _split(call, source, axis, [1] * len(call.operator.outputs))
    return [call.reshape(part, shape[:axis] + shape[axis + 1 :]) for part in parts]


@converts("REVERSE_V2", types=ANY_TYPE, options="any axes")
def reverse(call: Call) -> Node:
    source = moved(call)
    axes = {call.axis(axis, source.type.rank) for axis in call.integers(1, "axis")}
    sizes = enumerate(source.type.shape)
    return pick(call, source, [range(size)[:: -1 if axis in axes else 1] for axis, size in sizes])

"""Reading and replacing neighbouring rows of a tensor, from a row that is computed at run time."""

from dataclasses import dataclass

from mcugen.errors import RunError
from mcugen.ir import INT32, Array, Op, TensorType, put, require


def with_rows(kind: TensorType, axis: int, count: int) -> TensorType:
    return TensorType(put(kind.shape, axis, count), kind.dtype)


def _check(whole: TensorType, first: TensorType, axis: int, count: int) -> None:
    require(0 <= axis < whole.rank and 0 < count <= whole.shape[axis], f"{whole} lacks {count} rows on axis {axis}")
    require((first.count, first.dtype) == (1, INT32), f"{first} is not one int32")


def _rows(whole: Array, first: Array, axis: int, count: int) -> tuple[slice, ...]:
    start = first.item()
    if not 0 <= start <= whole.shape[axis] - count:
        raise RunError(f"an index is out of range for the size {whole.shape[axis]}. Give valid indices.")
    return *[slice(None)] * axis, slice(start, start + count)


@dataclass(frozen=True, eq=False)
class ReadRows(Op):
    """Takes a tensor and the number of the first row."""

    axis: int
    count: int

    def infer(self, *inputs: TensorType) -> TensorType:
        whole, first = inputs
        _check(whole, first, self.axis, self.count)
        return with_rows(whole, self.axis, self.count)

    def evaluate(self, *inputs: Array) -> Array:
        whole, first = inputs
        return whole[_rows(whole, first, self.axis, self.count)]


@dataclass(frozen=True, eq=False)
class WriteRows(Op):
    """Takes a tensor, the number of the first row, and the new rows.

    Its kernel finds the tensor in its output. Lowering puts it there, without a copy if nothing else reads it.
    """

    axis: int

    def infer(self, *inputs: TensorType) -> TensorType:
        whole, first, rows = inputs
        count = rows.shape[self.axis] if self.axis < rows.rank else 0
        _check(whole, first, self.axis, count)
        require(rows == with_rows(whole, self.axis, count), f"{rows} are no rows of {whole}")
        return whole

    def evaluate(self, *inputs: Array) -> Array:
        whole, first, rows = inputs
        result = whole.copy()
        result[_rows(whole, first, self.axis, rows.shape[self.axis])] = rows
        return result

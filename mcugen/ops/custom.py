"""An operator that the user writes in C."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from mcugen.errors import UsageError
from mcugen.ir import Array, DType, Op, TensorType, record_type, require


@dataclass(frozen=True, eq=False)
class Operand:
    """An input or output, as the model has it."""

    type: TensorType
    scales: Array  # float32; none, one, or one for each channel
    zero_point: int
    channel_axis: int


@dataclass(frozen=True)
class UserFunction:
    """It serves all uses of an operator that have these element types."""

    operator: str
    model: str  # the prefix of C names
    stem: str
    inputs: tuple[DType, ...]
    outputs: tuple[DType, ...]

    @property
    def name(self) -> str:
        return f"{self.model}_custom_{self.stem}"


@dataclass(frozen=True, eq=False)
class Custom(Op):
    function: UserFunction
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    options: Array  # bytes

    folds = False

    def infer(self, *inputs: TensorType) -> TensorType:
        require(inputs == tuple(each.type for each in self.inputs), "its inputs have changed")
        return record_type(*(each.type for each in self.outputs))

    def evaluate(self, *inputs: Array) -> Array:
        raise self.cannot_evaluate()

    def cannot_evaluate(self) -> UsageError:
        return UsageError(
            f"only your C can compute the custom operator {self.function.operator!a}, so verify, compare, --tensors "
            "and --selftest have no expected values. Use them with --cut on the part before it. For the whole model, "
            "`mcugen build` checks every other layer, and `mcugen run --custom-source FILE` runs it."
        )

    @cached_property
    def key(self) -> Hashable:
        return object()  # the user's function may keep a state

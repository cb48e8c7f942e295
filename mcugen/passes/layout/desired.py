"""The layouts that the user asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mcugen.errors import UsageError
from mcugen.ir import Node
from mcugen.ops.linear import Linear
from mcugen.ops.matmul import MatrixProduct
from mcugen.ops.pool import AveragePool2D, FloatPool2D, MaxPool2D
from mcugen.ops.vectors import VectorOp
from mcugen.ops.window import NCHW, NHWC, WindowOp, reads_image

DATA_LAYOUTS = (NHWC, NCHW)
KERNEL_LAYOUTS = ("OHWI", "OIHW", "HWIO", "HWOI", "default")

# In this order, because a convolution may have absorbed the tail of a transposed one.
_CONVOLUTIONS = {"CONV_2D": "conv2d", "DEPTHWISE_CONV_2D": "depthwise_conv2d", "TRANSPOSE_CONV": "transpose_conv2d"}
_POOLS = {MaxPool2D: "max_pool2d", AveragePool2D: "avg_pool2d"}
OPERATORS = (*_CONVOLUTIONS.values(), *_POOLS.values())


class Layout(NamedTuple):
    data: str
    kernel: str | None = None  # None lets the kernel pack its weights


@dataclass(frozen=True)
class DesiredLayouts:
    by_operator: Mapping[str, Layout] = field(default_factory=dict)

    @staticmethod
    def parse(entries: object) -> "DesiredLayouts":
        if not isinstance(entries, Mapping):
            raise UsageError('desired_layouts maps operators to lists, as in {"conv2d": ["NCHW", "default"]}.')
        layouts: dict[str, Layout] = {}
        for spelling, values in entries.items():
            operator = _operator(spelling)
            layout = _layout(operator, values)
            if layouts.setdefault(operator, layout) != layout:
                raise UsageError(f"two different layouts are given for {operator}. Keep one.")
        return DesiredLayouts(layouts)

    def of(self, node: Node) -> Layout | None:
        if not self.by_operator or not reads_image(node.op):
            return None
        if isinstance(node.op, FloatPool2D):
            return self.by_operator.get(_POOLS[AveragePool2D if node.op.average else MaxPool2D])
        if not isinstance(node.op, Linear):
            return next((self.by_operator.get(key) for kind, key in _POOLS.items() if isinstance(node.op, kind)), None)
        origins = {origin.operator for origin in node.origins}
        return next((self.by_operator.get(key) for name, key in _CONVOLUTIONS.items() if name in origins), None)

    def is_flexible(self, node: Node) -> bool:
        """Whether the node's kernel may read and write by strides, in whatever order its neighbours have."""
        return isinstance(node.op, MatrixProduct | VectorOp | WindowOp) and self.of(node) is None


def _operator(spelling: object) -> str:
    """TVM's spellings work too."""
    name = str(spelling).removeprefix("nn.").removeprefix("qnn.").replace("conv2d_transpose", "transpose_conv2d")
    if name not in OPERATORS:
        raise UsageError(f"no layout can be set for {spelling!r}. Choose from: {', '.join(OPERATORS)}")
    return name


def _layout(operator: str, values: object) -> Layout:
    roles = {"DATA": DATA_LAYOUTS} | ({} if operator in _POOLS.values() else {"KERNEL": KERNEL_LAYOUTS})
    choices = "; ".join(f"{role} from: {', '.join(layouts)}" for role, layouts in roles.items())
    if not isinstance(values, list | tuple) or len(values) != len(roles):
        raise UsageError(f"the layout of {operator} is the list [{', '.join(roles)}], not {values!r}. Choose {choices}")
    for value, (role, layouts) in zip(values, roles.items(), strict=True):
        if value not in layouts:
            raise UsageError(f"{value!r} is no {role.lower()} layout for {operator}. Choose {choices}")
    return Layout(*(value for value in values if value != "default"))

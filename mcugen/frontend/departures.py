"""Where TFLite Micro computes a model wrongly, and mcugen on purpose does not follow it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mcugen.frontend.blockers import places
from mcugen.frontend.call import Call
from mcugen.frontend.converters.arithmetic import quantized_division
from mcugen.frontend.converters.detection import DETECTION
from mcugen.frontend.scaling import activation_range
from mcugen.ir import Array, Node, Origin
from mcugen.ops.detection import Detect
from mcugen.ops.elementwise import EVERY_INT8


@dataclass(frozen=True)
class Departure:
    origin: Origin
    fault: str  # what TFLite Micro does
    remedy: str  # what mcugen does; empty where no answer is right, which earns no warning
    in_litert: bool = False  # whether LiteRT has the fault too
    shows_in: Callable[[Mapping[Node, Array]], bool] | None = None  # where it depends on the values of a run


def find_departures(call: Call, results: Sequence[Node]) -> Iterator[Departure]:
    """For an operator that has been converted to `results`."""
    name, origin = call.operator.name, call.origin
    if name == "SPACE_TO_BATCH_ND" and any(call.integers(2, "padding")):
        fault = "pads SPACE_TO_BATCH_ND with whatever its arena holds, instead of the zero point"
        yield Departure(origin, fault, "pads with the zero point")
    elif name == "ADD" and call.output.type == "int32" and np.isfinite(activation_range(call)).any():
        yield Departure(origin, "ignores the fused activation of an int32 ADD", "applies it")
    elif name == "DEPTHWISE_CONV_2D" and not call.option("DepthMultiplier"):
        yield Departure(origin, "misreads a depth multiplier of 0", "takes it from the weights")
    elif name == "GREATER" and call.tensor(0).type == "int16":
        yield Departure(origin, "gives false for every int16 GREATER", "compares the real values")
    elif (
        name == DETECTION and isinstance(op := results[0].inputs and results[0].inputs[0].op, Detect) and op.stride > 1
    ):
        fault = "misplaces detections, even outside its outputs, where max_classes_per_detection is above 1"
        yield Departure(origin, fault, "places them as LiteRT does")
    elif name == "DIV" and call.is_quantized:
        yield from _in_division(call)
    if any(node.type.count != math.prod(y.shape) for node, y in zip(results, call.operator.outputs, strict=False)):
        yield Departure(origin, "trusts stored shapes that a dynamic batch has made false", "infers them")


def _in_division(call: Call) -> Iterator[Departure]:
    op, operands = quantized_division(call), (call.input(0), call.input(1))

    def anywhere(test: Callable[[Array, Array], Array]) -> Callable[[Mapping[Node, Array]], bool]:
        return lambda values: bool(test(*(values[x] if x.constant is None else x.constant for x in operands)).any())

    dividends, divisors = (EVERY_INT8 if x.constant is None else np.unique(x.constant) for x in operands)
    if op.shifts_too_far(dividends[:, None], divisors).any():
        fault = "can give any value for an 8-bit DIV whose quotient is near zero"
        yield Departure(call.origin, fault, "gives the right quotient", True, anywhere(op.shifts_too_far))
    by_zero = anywhere(lambda a, b: np.asarray(b == op.zero_points[1]))
    yield Departure(call.origin, "has no defined result for an 8-bit DIV by zero", "", True, by_zero)


def departure_warnings(departures: Sequence[Departure], has_buffers_by_offset: bool) -> Iterator[str]:
    """One for each fault, with every operator that has it."""
    consequence = "so outputs can differ from those of firmware that runs TFLite Micro."
    if has_buffers_by_offset:
        yield f"TFLite Micro misreads weights that are stored by offset. mcugen reads them, {consequence}"
    for fault, remedy in {departure.fault: departure.remedy for departure in departures if departure.remedy}.items():
        where = places(departure.origin for departure in departures if departure.fault == fault)
        yield f"{where}: TFLite Micro {fault}. mcugen {remedy}, {consequence}"

"""What int16 activations add: the rescale of a 64-bit sum, and layers whose sums do not fit 32 bits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Register
from mcugen.codegen.isa.thumb2 import Thumb2
from mcugen.ir import INT64, UINT64, Array
from mcugen.kernels.drivers.gemm import Call, Microkernel, Product
from mcugen.kernels.drivers.staging import Patches
from mcugen.kernels.micro.thumb.lanes import lanes
from mcugen.kernels.micro.thumb.outputs import Outputs
from mcugen.kernels.requantize import Requantization, Requantizer, sums_fit_a_word
from mcugen.kernels.requantize.plain import requantize
from mcugen.targets import Target

_LIFT = 1 << 31
_MOST_PIECES = 32  # each is a call


@dataclass(frozen=True)
class _Unsigned(Requantizer[Thumb2]):
    """Leaves the rescale to C, which widens an unsigned sum at no cost."""

    operands = ("lift",)
    temporaries = 0

    def emit(self, b: Thumb2, value: Register, operand: Callable[[str], Register]) -> None:
        b.add(value, value, operand("lift"))


def _pieces(patches: Patches, weights: Array, offset: int = 0) -> Iterator[tuple[Patches, Array, int]]:
    """Halves the outermost axis until every sum fits a word. Offsets are in elements."""
    if sums_fit_a_word(weights.reshape(len(weights), -1)):
        yield patches, weights, offset
        return
    axis = int(np.argmax(patches.strides))
    for part in np.array_split(weights, 2, axis=1 + axis):
        strides = tuple(stride * (size > 1) for size, stride in zip(part.shape[1:], patches.strides, strict=True))
        yield from _pieces(replace(patches, size=part.shape[1:], strides=strides), part, offset)
        offset += part.shape[1 + axis] * patches.strides[axis] // patches.dtype.itemsize


def in_pieces(target: Target, product: Product, unroll: int) -> Iterator[Microkernel]:
    """Routines sum pieces of a patch in 32 bits. C adds those up in 64, and rescales."""
    filters, channels, zeros = product.filters, product.channels, np.zeros(product.filters.count, INT64)
    plan = Requantization(_Unsigned(), {"lift": zeros + _LIFT}, zeros, zeros)
    outputs = Outputs(target, plan.requantizer, 4, 0, plan)
    if len(pieces := list(islice(_pieces(product.patches, filters.weights), _MOST_PIECES + 1))) > _MOST_PIECES:
        return
    products = (replace(product, filters=replace(filters, weights=w), patches=p, channel_step=4) for p, w, _ in pieces)
    parts, bias = [lanes(each, outputs, unroll) for each in products], filters.folded_bias - _LIFT * len(pieces)

    def multiply(c: Function, call: Call) -> None:
        sums, weights = c.scratch("sums", 4 * channels * len(parts)), call.weights
        for index, (part, (_, _, offset)) in enumerate(zip(parts, pieces, strict=True)):
            part.multiply(c, Call(call.inputs + offset, weights, sums + 4 * channels * index, 1, call.group))
            weights += part.weights.shape[1]
        with c.loop("channel", channels) as channel:
            number = call.group * channels + channel
            total = c.variable("sum", e.cast(UINT64, c.constant("bias", bias)[number]), UINT64)
            with c.loop("piece", len(parts)) as piece:
                word = e.call("mg_load32", (sums + 4 * (piece * channels + channel)).address, operations=3)
                c.assign(total, word, "+")
            place = call.output[channel * (product.channel_step // call.output.dtype.itemsize)]
            c.assign(place, requantize(c, filters.rescale, e.cast(INT64, total), number))

    yield Microkernel("channels by words, in pieces", np.hstack([part.weights for part in parts]), multiply)

"""Layers with few channels, where packing each patch would not pay. The weights are chained instead, in flash."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import UINT32, Array
from mcugen.kernels.drivers.gemm import Call, Microkernel, Product
from mcugen.kernels.micro.scalar.packing import SINGLE, TRIPLE, Chain
from mcugen.kernels.micro.scalar.products import WORKING_REGISTERS, Term, accumulate, load, patch_nest, unroll_of
from mcugen.kernels.micro.scalar.scaling import Scaling

_MOST_PIXELS = 4


def _chains(channels: int) -> list[Chain]:
    return [TRIPLE] * (channels // TRIPLE.values) + [SINGLE] * (channels % TRIPLE.values)


def narrow_pixels(channels: int, registers: int) -> int:
    """How many pixels' sums fit the registers."""
    words = sum(chain.words for chain in _chains(channels))
    return min((registers - WORKING_REGISTERS) // (words + 1), _MOST_PIXELS)


def narrow_microkernels(scaling: Scaling, pixels: int, product: Product) -> Iterator[Microkernel]:
    tile = _Narrow(product, scaling, pixels)
    for unroll in dict.fromkeys((unroll_of(patch_nest(product.patches).inner.length), 1)):
        yield Microkernel(f"narrow {pixels}x{product.channels}", tile.weights, partial(tile.multiply, unroll))


@dataclass(frozen=True, eq=False)
class _Narrow:
    """Weights are by term, and then the words of all channels. The inputs are read where they lie."""

    product: Product
    scaling: Scaling
    pixels: int

    @cached_property
    def weights(self) -> Array:
        product, words = self.product, []
        channels = iter(product.filters.matrix.reshape(product.groups, product.channels, -1).swapaxes(0, 1))
        for chain in _chains(product.channels):
            words += chain.link_constants([next(channels) for _ in range(chain.values)])
        return np.stack(words, axis=-1).reshape(product.groups, -1)

    def multiply(self, unroll: int, c: Function, call: Call) -> None:
        product, itemsize = self.product, call.output.dtype.itemsize
        sums = c.pointer("sums", c.scratch("sums", 4 * self.pixels * product.channels), UINT32, writable=True)
        for pixels in c.batches("first", call.pixels, self.pixels):
            self._sum(c, call.inputs + pixels[0] * product.patches.step, call.weights, sums, len(pixels), unroll)
            bounds = self.scaling.bounds(c)
            with c.loop("channel", product.channels) as channel:
                number, own = call.group * product.channels + channel, c.pointer("own", sums + channel * self.pixels)
                start, finish = self.scaling.start(c, number), self.scaling.finisher(c, bounds, number)
                place = pixels[0] * (product.pixel_step // itemsize) + channel * (product.channel_step // itemsize)
                output = c.pointer("out", call.output + place, writable=True)
                for index in range(len(pixels)):
                    c.assign(output[index * (product.pixel_step // itemsize)], finish(start + own[index]))

    def _sum(self, c: Function, patches: Pointer, weights: Pointer, sums: Pointer, pixels: int, unroll: int) -> None:
        chains, step = _chains(self.product.channels), self.product.patches.step
        words = sum(chain.words for chain in chains)
        totals = [[c.variable(f"sum{i}_{j}", 0, UINT32) for j in range(pixels)] for i in range(words)]
        for steps in patch_nest(self.product.patches).batches(c, unroll if pixels == self.pixels else 1, "k"):
            source, k = steps[0]
            inputs, filters = c.pointer("inputs", patches + source), c.pointer("filters", weights + k * words)
            for position, term in steps:
                xs = [load(c, "x", inputs[position - source + pixel * step]) for pixel in range(pixels)]
                for index, row in enumerate(totals):
                    w = load(c, "w", filters[(term - k) * words + index])
                    accumulate(c, [Term(total, x, w) for total, x in zip(row, xs, strict=True)])
        for pixel in range(pixels):
            for channel, value in enumerate(_separate(c, chains, [row[pixel] for row in totals])):
                c.assign(sums[channel * self.pixels + pixel], e.cast(UINT32, value))


def _separate(c: Function, chains: Sequence[Chain], words: Sequence[Value]) -> Iterator[Value]:
    for chain in chains:
        yield from chain.separate(c, words[: chain.words])
        words = words[chain.words :]

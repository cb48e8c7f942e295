"""Convolution, and dense layers with several rows: each multiply gives one weight's products with two pixels.

Two such products add up within 16 bits, so after each step of two terms the word goes into `both`, where the halves
may run into each other, and its upper half goes into `upper`. The first pixel's sum is what `upper` leaves of `both`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb1 import SIGNED_BYTE_ORDER, Thumb1
from mcugen.ir import Array, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.registry import kernel
from mcugen.kernels.thumb1.core import builder_for, can_filter
from mcugen.kernels.thumb1.dense import is_one_row
from mcugen.kernels.thumb1.depthwise import can_slide
from mcugen.kernels.thumb1.finish import Finish, filter_finishes, word_bytes
from mcugen.kernels.thumb1.panel import PAIR_BYTES, Patch, pack_pair
from mcugen.ops.linear import Conv2D, Dense, Filters
from mcugen.targets import Feature, Target

_LIFT = 0x7F00  # brings any sum of two products, -32512 to 32768, into an unsigned half
_FAST_UNROLL = 8  # words of weights
_SHORT_UNROLL = 3  # as far as a conditional branch reaches
_SMALL_UNROLL = 2
_PACK_UNROLL = 4


@dataclass(frozen=True)
class _Product:
    """A panel times the filters of one group. A channel's record is its bias, its weights and its finish's words."""

    builder: type[Thumb1]
    finish: Finish
    channels: int
    steps: int
    step_bytes: int
    lifted: bool  # halves are made unsigned by a constant, in place of rounding by the carry
    channel_step: int  # bytes in the output

    @property
    def record_bytes(self) -> int:
        return 4 + 4 * -(-self.steps // 2) + self.finish.channel_bytes

    def pack(self, filters: Filters, matrix: Array) -> Array:
        bias = filters.folded_bias - self.finish.origin - self.lifted * self.steps * _LIFT
        weights = matrix.reshape(filters.count, -1, 4)[:, :, np.argsort(SIGNED_BYTE_ORDER)].reshape(filters.count, -1)
        return np.hstack([word_bytes(bias[:, None]), weights.view(np.uint8), self.finish.table(filters.count)])

    def routine(self, pairs: int, unroll: int, pixel_step: int | None) -> Thumb1:
        """Without `pixel_step`, the distance between the two outputs is an argument."""
        code = self.builder(f"Multiplies {2 * pairs} pixels of a panel by {self.channels} filters.")
        panel, weights = code.argument("panel", Kind.SOURCE), code.argument("weights", Kind.SOURCE)
        output = code.argument("output", Kind.DESTINATION)
        apart = code.park(code.argument("apart"), code.slot) if pixel_step is None else pixel_step
        start, output = code.park(panel, code.slot), code.park(output, code.high)
        shared = self.finish.share(code)
        lift = code.high("lift") if self.lifted else None
        if lift:
            code.move(lift, _LIFT * 0x10001)
        with code.times(self.channels, weights, self.record_bytes, code.slot), code.scope():
            sums = self._sums(code, start, weights, lift, pairs, unroll)
            with self.finish.held(code, weights, shared) as words:
                for value in sums:
                    self.finish.apply(code, value, words)
            target = code.low("target", Kind.DESTINATION)
            code.move(target, output)
            code.offset(output, target, self.channel_step)
            if isinstance(apart, int):
                code.store_row(sums, target, apart, width=self.finish.width)
            else:
                code.store(sums[0], target, width=self.finish.width)
                code.add(target, apart)
                code.store(sums[1], target, width=self.finish.width)
        return code

    def _sums(self, code: Thumb1, start: Var, weights: Var, lift: Var | None, pairs: int, unroll: int) -> list[Var]:
        """One channel's sum for each pixel, in low registers."""
        uppers = [code.low(f"upper{pair}") for pair in range(pairs)]
        boths = [code.high(f"both{pair}") for pair in range(pairs)]
        with code.scope():
            terms = code.low("terms", Kind.SOURCE)

            @code.scope()
            def step(half: int) -> None:
                w0, w1, a, b = map(code.low, ("w0", "w1", "a", "b"))
                code.load_signed_pair(w0, w1, weights, half)
                for both, upper in zip(boths, uppers, strict=True):
                    code.load_words([a, b], terms)
                    if lift:
                        code.multiply_and_add(a, w0, lift)
                    else:
                        code.multiply(a, a, w0)
                    code.multiply_add(a, b, w1, spend_a=True)
                    code.add(both, a)
                    if lift:
                        code.add_shifted(upper, a, "lsr", 16)
                    else:
                        code.add_rounded(upper, a, 16)
                code.advance(terms, self.step_bytes - pairs * PAIR_BYTES)

            code.load_words([uppers[0]], weights)
            with code.scope():
                biases = code.low("biases")
                code.shift("lsl", biases, uppers[0], 16)
                code.add(biases, uppers[0])
                for both, upper in zip(boths, uppers, strict=True):
                    code.move(both, biases)
                    code.move(upper, uppers[0])
            code.move(terms, start)
            for _ in code.repeat(self.steps // 2, unroll, weights, 4):
                step(0)
                step(1)
            if self.steps % 2:
                step(0)
                code.advance(weights, 4)
        sums = []
        for pair, (both, upper) in enumerate(zip(boths, uppers, strict=True)):
            sums += [code.low(f"lower{pair}"), upper]
            code.move(sums[-2], both)
            code.subtract_shifted(sums[-2], upper, 16)
        code.free(*boths)
        return sums


class _Layer:
    """What all candidates for a node share."""

    def __init__(self, op: Conv2D | Dense, node: Node, builder: type[Thumb1], pixel_step: int) -> None:
        self.g = g = Geometry.of(node)
        self.builder, self.filters, self.pixel_step = builder, op.filters, pixel_step
        self.groups = op.groups if isinstance(op, Conv2D) else 1
        self.patch = Patch.of(g, op.filters.weights.shape[-1])
        self.matrix = np.zeros((op.filters.count, -(-self.patch.steps // 2) * 4), np.int8)
        self.matrix[:, self.patch.slots.ravel()] = op.filters.matrix
        # Two weights of -128 can give 32768, which a signed half cannot hold.
        self.lifted = builder.HAS_MLA or bool((self.matrix.reshape(-1, 2) == -128).all(axis=1).any())
        self.rows = g.rows() if self.groups == 1 else None
        self.pixels = g.output.size.h * g.output.size.w
        # About how many pixels are in a pair that touches the padding.
        self.staged = self.pixels - len(g.inside(0)) * max(len(g.inside(1)) - g.clips(1), 0)
        is_plain = g.window.taps == 1 and g.window.stride == (1, 1) and not self.staged
        self.input_step = g.input.pixel_stride if is_plain else None

    @property
    def _row_copier(self) -> str | None:
        """The helper that stages a row of a patch, if that row's bytes lie side by side."""
        patch, depth = self.patch, self.patch.size[2]
        if patch.strides[1:] != (depth, 1):
            return None
        by_words = all(stride % 4 == 0 for stride in (depth, *self.g.input.stride[:3]))
        return "mg_copy_aligned" if by_words else "mg_copy_bytes"

    def _routines(self, product: _Product, pairs: int, unroll: int) -> dict[str, tuple[Thumb1, float]]:
        """Each with the number of its calls for one image and group."""
        fours, blocks = self.pixels // 4 * (pairs == 2), len(self.g.output.blocks)
        pack = pack_pair(self.builder, self.patch, pairs, min(unroll, _PACK_UNROLL))
        routines = {"pack": (pack, (self.pixels - self.staged) / 2)}
        if self.staged:
            routines["pack_staged"] = pack_pair(self.builder, self.patch.staged, pairs, _SMALL_UNROLL), self.staged / 2
        if fours:
            routines["four"] = product.routine(2, unroll, self.pixel_step * self.g.output.itemsize), fours * blocks
        if 4 * fours < self.pixels or ((self.rows or self.g.output.has_blocks) and self.g.output.size.w % 4):
            routines["two"] = product.routine(1, _SMALL_UNROLL, None), (self.pixels - 4 * fours + 1) // 2 * blocks
        return routines

    def candidate(self, finish: Finish, pairs: int, unroll: int) -> Candidate:
        g, steps, channels = self.g, self.patch.steps, self.g.output.size.c // self.groups
        channel_step = g.output.stride.c * g.output.itemsize
        product = _Product(self.builder, finish, channels, steps, pairs * PAIR_BYTES, self.lifted, channel_step)
        routines = self._routines(product, pairs, unroll)
        staging = 50 + 30 * g.window.size[0] + steps * (6 if self._row_copier == "mg_copy_aligned" else 18)
        cycles = sum(routine.call_cycles * calls for routine, calls in routines.values())
        cycles += self.pixels * (12 if self.input_step else 30) + self.staged * staging
        code_size = (
            (90 if self.input_step else 210)
            + 350 * bool(self.staged)
            + 60 * (self.groups > 1)
            + 100 * g.output.has_blocks
        )
        ragged = routines["two"][0].call_cycles / 2 if "two" in routines and g.output.size.w % (2 * pairs) else 0
        stage_bytes = self.matrix.shape[1] if self.staged else 0
        return Candidate(
            f"{self.builder.NAME} pairs",
            "thumb1/conv",
            cycles=cycles * self.groups * g.output.size.n,
            code_size=code_size + 100 * ({"four", "two"} <= routines.keys()),
            context={
                "g": g,
                "patch": self.patch,
                "product": product,
                "pairs": pairs,
                "groups": self.groups,
                "input_step": self.input_step,
                "pixel_step": self.pixel_step,
                "stage_bytes": stage_bytes,
                "copy": self._row_copier,
            },
            constants={"filters": product.pack(self.filters, self.matrix)},
            routines={name: routine for name, (routine, _) in routines.items()},
            scratch=steps * product.step_bytes + 2 * stage_bytes,
            overlaps=g.overlaps(ahead=0) if self.groups == 1 else {},
            rows=self.rows and replace(self.rows, band_cycles=100 + ragged),
        )


@kernel(Conv2D, Dense, needs=Feature.THUMB1, writes_blocks=True)
def paired(op: Conv2D | Dense, node: Node, target: Target) -> Iterator[Candidate]:
    pixel_step = Geometry.of(node).output.pixel_stride
    if not can_filter(op, node) or pixel_step is None:
        return
    has_blocks = isinstance(op, Conv2D) and op.output_blocks
    if not has_blocks and (is_one_row(op, node) or (isinstance(op, Conv2D) and can_slide(op, node))):
        return
    layer, finishes = _Layer(op, node, builder_for(target), pixel_step), filter_finishes(op.filters)
    if layer.pixels >= 4:
        yield layer.candidate(finishes[0], 2, _FAST_UNROLL)
        is_long = layer.patch.steps > 4 * _SHORT_UNROLL
        yield from (layer.candidate(finish, 2, _SHORT_UNROLL) for finish in (finishes if is_long else finishes[1:]))
    yield layer.candidate(finishes[-1], 1, _SMALL_UNROLL)

"""Convolution, and dense layers with several rows: each multiply gives one weight's products with two pixels.

Two such products add up within 16 bits, so after each step of two terms the word goes into `both`, where the halves
may run into each other, and its upper half goes into `upper`. The first pixel's sum is what `upper` leaves of `both`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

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
_FAST_UNROLL = 8
_SMALL_UNROLL = 2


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
                code.alu("add", target, apart)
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
                    code.alu("add", both, a)
                    if lift:
                        code.add_shifted(upper, a, "lsr", 16)
                    else:
                        code.add_rounded(upper, a, 16)
                code.advance(terms, self.step_bytes - pairs * PAIR_BYTES)

            code.load_words([uppers[0]], weights)
            with code.scope():
                biases = code.low("biases")
                code.shift("lsl", biases, uppers[0], 16)
                code.alu("add", biases, uppers[0])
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


def _copy_cycles(geometry: Geometry, patch: Patch, by_words: bool) -> float:
    """The cost of staging one patch."""
    return 50 + 30 * geometry.window.size[0] + 2 * patch.steps * (3 if by_words else 9)


@kernel(Conv2D, Dense, needs=Feature.THUMB1)
def paired(op: Conv2D | Dense, node: Node, target: Target) -> Iterator[Candidate]:
    g, filters = Geometry.of(node), op.filters
    groups = op.groups if isinstance(op, Conv2D) else 1
    if not can_filter(op, node) or (pixel_step := g.output.pixel_stride) is None or is_one_row(op, node):
        return
    if isinstance(op, Conv2D) and can_slide(op, node):
        return
    builder, depth = builder_for(target), filters.weights.shape[-1]
    patch, width = Patch.of(g, depth), g.output.itemsize
    matrix = np.zeros((filters.count, -(-patch.steps // 2) * 4), np.int8)
    matrix[:, patch.slots.ravel()] = filters.matrix
    # Two weights of -128 can give 32768, which a signed half cannot hold.
    lifted = builder.HAS_MLA or bool((matrix.reshape(-1, 2) == -128).all(axis=1).any())
    pixels, rows = g.output.size.h * g.output.size.w, g.rows(band_cycles=150) if groups == 1 else None
    inside = len(g.inside(0)) * max(len(g.inside(1)) - g.clips(1), 0)
    staged = pixels - inside if g.clips(0) or g.clips(1) else 0
    in_runs = patch.strides[1:] == (depth, 1) and patch.slot_strides[1:] in ((depth, 1), (1, 0), (0, 1), (0, 0))
    by_words = in_runs and all(stride % 4 == 0 for stride in (depth, *g.input.stride[:3], patch.slot_strides[0]))
    stage_bytes = matrix.shape[1] if staged else 0
    plain = g.window.taps == 1 and g.window.stride == (1, 1) and not staged
    input_step = g.input.pixel_stride if plain else None

    def candidate(finish: Finish, pairs: int, unroll: int) -> Candidate:
        product = _Product(
            builder, finish, filters.count // groups, patch.steps, pairs * PAIR_BYTES, lifted, g.output.stride.c * width
        )
        routines, calls = {"pack": pack_pair(builder, patch, pairs, min(unroll, 4))}, {"pack": (pixels - staged) / 2}
        if staged:
            routines["pack_staged"], calls["pack_staged"] = pack_pair(builder, patch.staged, pairs, 2), staged / 2
        if pairs == 2:
            routines["four"], calls["four"] = product.routine(2, unroll, pixel_step * width), pixels // 4
        if pairs == 1 or pixels % 4 or (rows and g.output.size.w % 4):
            routines["two"], calls["two"] = product.routine(1, _SMALL_UNROLL, None), -(-(pixels % 4) // 2)
            calls["two"] += pixels // 4 * 2 * (pairs == 1)
        cycles = sum(routine.call_cycles * calls[name] for name, routine in routines.items())
        cycles += pixels * (12 if input_step else 30) + staged * _copy_cycles(g, patch, by_words)
        panel_bytes = patch.steps * product.step_bytes
        return Candidate(
            f"{builder.NAME} pairs",
            "thumb1/conv",
            cycles=cycles * groups * g.output.size.n,
            code_size=(150 if input_step else 260) + 300 * bool(staged) + 60 * (groups > 1) + 40 * len(routines),
            context={
                "g": g,
                "patch": patch,
                "product": product,
                "pairs": pairs,
                "groups": groups,
                "input_step": input_step,
                "pixel_step": pixel_step,
                "panel_bytes": panel_bytes,
                "stage_bytes": stage_bytes,
                "copy": "mg_copy_aligned" if by_words else "mg_copy_bytes" if in_runs else None,
            },
            constants={"filters": product.pack(filters, matrix)},
            routines=routines,
            scratch=panel_bytes + 2 * stage_bytes,
            overlaps=g.overlaps(ahead=0) if groups == 1 else {},
            rows=rows,
        )

    options = filter_finishes(filters)
    if pixels >= 4:
        yield from (candidate(finish, 2, _FAST_UNROLL) for finish in options)
        if patch.steps > 4 * _SMALL_UNROLL:
            yield candidate(options[0], 2, _SMALL_UNROLL + 1)
    yield candidate(options[-1], 1, _SMALL_UNROLL)

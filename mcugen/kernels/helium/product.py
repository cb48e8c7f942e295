"""The routines that multiply contiguous patches of input by groups of filters."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcugen.asm.helium import SUMS, VECTOR_BYTES, Helium
from mcugen.asm.routine import Kind, Var
from mcugen.kernels.helium.groups import Group, GroupReader

_HELD_PATCH_STEPS = 6


@dataclass(frozen=True)
class Product:
    """`count` groups, one after another, applied to a line of patches."""

    group: Group
    count: int
    patch_step: int  # bytes from one patch to the next
    pixel_step: int  # bytes from one pixel's outputs to the next one's
    aligned: bool  # every patch starts on a word
    unroll: int  # steps of the reduction in its loop

    def tiles(self, width: int, trips: float) -> Helium:
        """(input, output, packed, tiles): each group stays in registers for that many tiles of `width` pixels.

        Two pixels take all eight even registers for their sums, lr included.
        """
        group = self.group
        b = Helium(f"{self._summary}, in tiles of {width} pixel{'s' * (width > 1)}.")
        source, output = b.argument("input", Kind.SOURCE), b.argument("output", Kind.DESTINATION)
        arrival, tiles = b.argument("constants", Kind.SOURCE), b.argument("tiles")
        first_patch, tile_count = b.spill(source), b.spill(tiles)
        packed = b.register("packed", Kind.SOURCE, ("r3",))
        b.move(packed, arrival)
        b.offset(arrival, packed, self.count * group.size)
        end, next_output = b.spill(arrival), b.slot("next_output", Kind.DESTINATION)
        self._prepare(b)
        values = [b.vector(f"values{pixel}") for pixel in range(width)]
        reader = GroupReader(b, group, packed)
        zero_point = b.scalar("zero_point", group.requantizer.zero_point, ("r7",)) if width == 1 else None
        with b.until(packed, end, self.count), b.scope():
            with b.scope():
                following = b.register("following", Kind.DESTINATION)
                b.offset(following, output, group.channels * group.channel_step)
                b.save(following, next_output)
            patches = [b.restored(first_patch, "patch0", ("r5",))]
            if width == 2:
                patches.append(b.register("patch1", Kind.SOURCE, ("r7",)))
                b.offset(patches[1], patches[0], self.patch_step)
            reader.begin_group()
            counter = b.restored(tile_count, "tiles_left", ("r11",) if width == 2 or self._loops(1) else ("lr",))
            crowded = width == 2 and self._loops(1)
            with b.count_down_slot(b.spill(counter), trips) if crowded else b.low_overhead(counter, trips), b.scope():
                self._reduce(b, reader, patches, values, ())
                for patch in patches:
                    b.advance(patch, width * self.patch_step - VECTOR_BYTES * group.steps)
                offset = zero_point or b.scalar("zero_point", group.requantizer.zero_point)
                reader.store(values, offset, output, self.pixel_step)
                reader.rewind()
            reader.end_group()
            b.restore(output, next_output)
        return b

    def single(self) -> Helium:
        """(input, output, packed): one patch, whose start stays in registers for all groups."""
        group = self.group
        b = Helium(f"{self._summary}, for one pixel.")
        patch, output = b.argument("input", Kind.SOURCE), b.argument("output", Kind.DESTINATION)
        packed = b.argument("packed", Kind.SOURCE)
        self._prepare(b)
        value = b.vector("values")
        reader = GroupReader(b, group, packed, hold=False)
        steps = min(b.spare_vectors, group.steps, self.unroll, _HELD_PATCH_STEPS) if self.count > 1 else 0
        held = [b.vector(f"held{step}") for step in range(steps)]
        for step, vector in enumerate(held):
            self._load(b, [patch], [vector], step)
        zero_point = b.scalar("zero_point", group.requantizer.zero_point)
        with b.repeat("groups", self.count, innermost=not self._loops(max(steps, 1))):
            self._reduce(b, reader, [patch], [value], held)
            b.advance(patch, -VECTOR_BYTES * (group.steps - steps))
            reader.store([value], zero_point, output, group.channels * group.channel_step)
        return b

    @property
    def _summary(self) -> str:
        return f"{self.group.depth} inputs to {self.count * self.group.channels} channels"

    @property
    def _masks_tail(self) -> bool:
        return self.group.tail * self.group.tail_lane < VECTOR_BYTES

    def _loops(self, head: int) -> bool:
        """Whether a loop is needed between the first `head` steps and the last one."""
        return self.group.steps - head - 1 >= 2 * self.unroll

    def _prepare(self, b: Helium) -> None:
        if self._masks_tail:
            b.set_predicate(self.group.tail * self.group.lane)

    def _load(self, b: Helium, patches: Sequence[Var], values: Sequence[Var], step: int) -> None:
        last, size = step == self.group.steps - 1, self.group.lane
        if last and self._masks_tail:
            with b.predicated(len(patches)):
                for patch, value in zip(patches, values, strict=True):
                    b.vload(value, patch, size, size)
        else:
            lane = self.group.tail_lane if last else size
            for patch, value in zip(patches, values, strict=True):
                b.vload(value, patch, *((4, 4) if self.aligned and lane == 1 else (lane, size)))
        for patch in patches:
            b.advance(patch, VECTOR_BYTES)

    def _reduce(
        self, b: Helium, reader: GroupReader, patches: Sequence[Var], values: Sequence[Var], held: Sequence[Var]
    ) -> None:
        """Leaves each pixel's sums in its vector of `values`, and each pointer after its last step."""
        group = self.group
        sums = [
            [b.register(f"sum{pixel}{channel}", among=SUMS) for channel in range(group.channels)]
            for pixel in range(len(patches))
        ]

        def multiply(step: int) -> None:
            last = step == group.steps - 1
            if step >= len(held):
                self._load(b, patches, values, step)
            for channel in range(group.channels):
                weights = reader.weights(channel, last=last)
                for totals, inputs in zip(sums, held[step : step + 1] or values, strict=True):
                    b.vdot(totals[channel], inputs, weights, group.tail_lane if last else group.lane, first=step == 0)

        head = max(len(held), 1)

        def middle(count: int) -> None:
            for _ in b.unrolled(count):
                multiply(head)

        for step in range(head):
            multiply(step)
        if group.steps > head:
            b.unroll("steps", group.steps - head - 1, self.unroll, middle)
            multiply(group.steps - 1)
        for value, totals in zip(values, sums, strict=True):
            reader.collect(value, totals)

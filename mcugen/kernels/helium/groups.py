"""Output channels in groups of up to four: how their constants are packed, and how a routine reads them.

A group's constants lie in the order of use: for each vector of inputs as many weights for every channel, then the
requantizer's operands that differ between channels, then the places of the outputs if those are not neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcugen.asm.helium import VECTOR_BYTES, WORD_LANES, Helium
from mcugen.asm.routine import Var
from mcugen.fixedpoint import Ints
from mcugen.ir import Array
from mcugen.kernels.helium.requantize import Requantizer


@dataclass(frozen=True, eq=False)
class Group:
    channels: int
    depth: int  # weights for each channel
    channel_step: int  # bytes between the outputs of neighbouring channels
    requantizer: Requantizer
    lane: int  # bytes of an input

    @property
    def inputs(self) -> int:
        """Of a whole step."""
        return VECTOR_BYTES // self.lane

    @property
    def steps(self) -> int:
        return -(-self.depth // self.inputs)

    @property
    def tail(self) -> int:
        """The inputs of the last step."""
        return self.depth - self.inputs * (self.steps - 1)

    @property
    def tail_bytes(self) -> int:
        return -(-self.tail // 4) * 4

    @property
    def tail_lane(self) -> int:
        """4 or 8 inputs fill a vector if they are widened, so they need no predicate."""
        return VECTOR_BYTES // self.tail if self.tail in (4, 8) else self.lane

    @property
    def lanes(self) -> list[int]:
        """The channel in each lane. Spare lanes repeat a channel, and store it to the same place again."""
        return [lane * self.channels // WORD_LANES for lane in range(WORD_LANES)]

    @cached_property
    def stored(self) -> list[str]:
        """The vectors that follow the weights."""
        names = [name for name in self.requantizer.operands if name not in self.requantizer.shared]
        scatters = self.channels < WORD_LANES or self.channel_step != self.requantizer.itemsize
        return [*names, "places"] if scatters else names

    @property
    def size(self) -> int:
        return self.channels * (self.depth - self.tail + self.tail_bytes) + VECTOR_BYTES * len(self.stored)

    def pack(self, matrix: Array, chosen: Ints) -> Array:
        """The bytes of groups like this one, for the `chosen` rows of the weights."""
        chosen = chosen.reshape(-1, self.channels)
        count, whole = len(chosen), self.depth - self.tail
        weights = matrix[chosen]
        parts = [
            weights[..., :whole].reshape(count, self.channels, self.steps - 1, self.inputs).swapaxes(1, 2),
            np.pad(weights[..., whole:], ((0, 0), (0, 0), (0, self.tail_bytes - self.tail))),
        ]
        places = np.tile(np.array(self.lanes) * self.channel_step, (count, 1))
        for name in self.stored:
            values = places if name == "places" else self.requantizer.operands[name][chosen[:, self.lanes]]
            parts.append(np.ascontiguousarray(values, "<i4").view(np.int8))
        return (
            np.concatenate([part.reshape(count, part.size // count) for part in parts], axis=1).ravel().view(np.uint8)
        )


class GroupReader:
    """Delivers a group's constants from the pointer `packed`. As many as fit are held in vectors across pixels.

    The shared operands come first, and then the group's last constants, so that the others remain one run.
    """

    def __init__(self, b: Helium, group: Group, packed: Var, *, hold: bool = True) -> None:
        self.b, self.group, self.packed = b, group, packed
        self._sizes = {f"weights{channel}": group.tail_bytes for channel in range(group.channels)}
        self._sizes |= dict.fromkeys(group.stored, VECTOR_BYTES)
        shared = group.requantizer.shared
        wanted = [*shared, *reversed(self._sizes)]
        all_fit = hold and group.steps == 1 and len(wanted) <= b.spare_vectors and not group.requantizer.needs_spare
        self._spare = None if all_fit else b.vector("operand")
        self._held = {name: b.vector(name) for name in (wanted if hold else list(shared))[: b.spare_vectors]}
        self._run = group.size - sum(self._sizes.get(name, 0) for name in self._held)
        for name in filter(self._held.__contains__, shared):
            b.vconstant(self._held[name], shared[name])

    def begin_group(self) -> None:
        self.b.advance(self.packed, self._run)
        for name in filter(self._held.__contains__, self._sizes):
            self._load(self._held[name], name)
        if self._run:
            self.b.advance(self.packed, -self.group.size)

    def rewind(self) -> None:
        """After a pixel that is not the group's last."""
        self.b.advance(self.packed, -self._run)

    def end_group(self) -> None:
        if self._run:
            self.b.advance(self.packed, self.group.size)

    def _load(self, vector: Var, name: str) -> Var:
        group = self.group
        lane = group.lane if name == "next" else group.tail_lane if name.startswith("weights") else 1
        self.b.vload(vector, self.packed, *((lane, 1) if lane > 1 else (4, 4)))
        self.b.advance(self.packed, self._sizes.get(name, group.inputs))
        return vector

    def _fetch(self, name: str) -> Var:
        if name in self._held:
            return self._held[name]
        assert self._spare
        if name in self.group.requantizer.shared:
            return self.b.vconstant(self._spare, self.group.requantizer.shared[name])
        return self._load(self._spare, name)

    def weights(self, channel: int, *, last: bool) -> Var:
        return self._fetch(f"weights{channel}" if last else "next")

    def collect(self, value: Var, sums: Sequence[Var]) -> None:
        """Move a pixel's sums into a vector, and free their registers."""
        self.b.vpack(value, [sums[channel] for channel in self.group.lanes])
        self.b.free(*sums)

    def store(self, values: Sequence[Var], zero_point: Var, output: Var, pixel_step: int) -> None:
        """Requantize each pixel's sums, and store them."""
        b, group = self.b, self.group
        for index, value in enumerate(values):
            if index:
                b.advance(self.packed, -VECTOR_BYTES * sum(name not in self._held for name in group.stored))
            group.requantizer.emit(b, value, self._fetch, zero_point, self._spare)
            places = self._fetch("places") if "places" in group.stored else None
            b.vstore(value, output, 4, group.requantizer.itemsize, places)
            b.advance(output, pixel_step)

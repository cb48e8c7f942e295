"""The steps of an audio front end round its FFT. Unsigned values wrap round."""

from dataclasses import dataclass

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.ir import INT16, INT32, UINT32, UINT64, Array, DType, Op, TensorType, limits, require
from mcugen.ops.elementwise import Elementwise

GAIN_TABLE_SIZE = 125
_SEGMENTS = np.arange(129) / 128
# By how much log2(1 + x) exceeds x, with 16 fraction bits.
LOG_CORRECTIONS: Array = np.rint(65536 * (np.log2(1 + _SEGMENTS) - _SEGMENTS)).astype(INT16)


def _bit_length(values: Array) -> Array:
    return ints(np.frexp(values.astype(np.float64))[1])


def _high_part(products: Array, right: int) -> Array:
    return np.asarray(products >> np.uint64(right)).astype(UINT32)


@dataclass(frozen=True, eq=False)
class Taper(Elementwise):
    """Samples times the weights of a window function, saturated."""

    right: int

    def evaluate(self, *inputs: Array) -> Array:
        return np.asarray(np.clip(ints(inputs[0]) * inputs[1] >> self.right, *limits(INT16)), INT16)


@dataclass(frozen=True, eq=False)
class Headroom(Op):
    """The bits by which all samples can grow; 0 for silence.

    As in TFLite Micro, the search for the peak starts anew at each -32768, whose magnitude wraps round.
    """

    def infer(self, *inputs: TensorType) -> TensorType:
        require(inputs[0].dtype == INT16, f"{inputs[0]} is not int16")
        return TensorType((1,), INT32)

    def evaluate(self, *inputs: Array) -> Array:
        peak = 0
        for sample in inputs[0].ravel().tolist():
            if sample > peak or sample == -32768:
                peak = sample
            elif -sample > peak:
                peak = -sample
        return np.array([15 - peak.bit_length() if peak > 0 else 0], INT32)


@dataclass(frozen=True, eq=False)
class Amplify(Elementwise):
    """Shifts samples left by the low four bits of the second input."""

    def evaluate(self, *inputs: Array) -> Array:
        return np.asarray(ints(inputs[0]) << (inputs[1] & 15)).astype(INT16)


@dataclass(frozen=True, eq=False)
class Energy(Op):
    """The squared magnitude of the bins from `start` up to `end`, and 0 for the others."""

    start: int
    end: int
    bins: int

    def infer(self, *inputs: TensorType) -> TensorType:
        (spectrum,) = inputs
        fits = spectrum.dtype == INT16 and 0 <= self.start <= self.end <= min(self.bins, spectrum.count // 2)
        require(fits, f"the bins {self.start} to {self.end} are not all in {spectrum} and in its output")
        return TensorType((self.bins,), UINT32)

    def evaluate(self, *inputs: Array) -> Array:
        energies = np.zeros(self.bins, UINT32)
        energies[self.start : self.end] = (
            ints(inputs[0].ravel()[2 * self.start : 2 * self.end]).reshape(-1, 2) ** 2
        ).sum(1)
        return energies


@dataclass(frozen=True, eq=False)
class FilterBank(Op):
    """Each channel is the weighted sum of a run of bins. `weights` holds the runs' weights in turn."""

    starts: Array
    widths: Array
    weights: Array

    def infer(self, *inputs: TensorType) -> TensorType:
        (energies,) = inputs
        fits = energies.dtype == UINT32 and (self.starts + self.widths).max() <= energies.count
        require(fits, f"its channels do not lie in {energies}")
        return TensorType(self.starts.shape, UINT64)

    def macs(self, *inputs: TensorType) -> int:
        return self.weights.size

    def evaluate(self, *inputs: Array) -> Array:
        energies, runs = inputs[0].ravel().astype(UINT64), np.split(self.weights, np.cumsum(self.widths)[:-1])
        sums = (
            energies[start : start + run.size] @ run.astype(UINT64)
            for start, run in zip(self.starts, runs, strict=True)
        )
        return np.fromiter(sums, UINT64)


@dataclass(frozen=True, eq=False)
class ChannelStep(Elementwise):
    """It maps the few channels of a filter bank, in words too wide for any vector unit to gain on."""


@dataclass(frozen=True, eq=False)
class SquareRoot(ChannelStep):
    """The nearest root, shifted right by the second input's low five bits. It never rounds up to 2**16 or 2**32."""

    def result_dtype(self, *inputs: DType) -> DType:
        return UINT32

    def evaluate(self, *inputs: Array) -> Array:
        values, one = inputs[0], np.uint64(1)
        roots = np.minimum(np.sqrt(values.astype(np.float64)) + 1, 2**32 - 1).astype(UINT64)
        for _ in range(2):
            roots = roots - (roots * roots > values)
        nearest = roots + np.where(values - roots * roots > roots, one, one - one)
        return np.asarray(
            np.minimum(ints(nearest), np.where(values < 2**32, 2**16, 2**32) - 1) >> (inputs[1] & 31), UINT32
        )


@dataclass(frozen=True, eq=False)
class TrackNoise(Op):
    """The next estimate of each channel's noise, from its signal and the last estimate, which has `left` more bits."""

    even: tuple[int, int]  # the weights of the signal and of the last estimate
    odd: tuple[int, int]
    left: int
    right: int
    clamps: bool  # whether the estimate is kept at or below the signal

    def infer(self, *inputs: TensorType) -> TensorType:
        require(inputs[0] == inputs[1] and inputs[0].dtype == UINT32, f"{inputs[0]} does not match {inputs[1]}")
        return inputs[0]

    def evaluate(self, *inputs: Array) -> Array:
        signal, last = inputs[0] << np.uint32(self.left), inputs[1]
        weights = np.resize(np.array([self.even, self.odd], UINT64), (*signal.shape, 2))
        noise = _high_part(signal * weights[..., 0] + last * weights[..., 1], self.right)
        return np.minimum(noise, signal) if self.clamps else noise


@dataclass(frozen=True, eq=False)
class SubtractNoise(ChannelStep):
    """A signal less its noise, which has `left` more bits. At least `least / 2**right` of the signal remains."""

    left: int
    least: int
    right: int

    def evaluate(self, *inputs: Array) -> Array:
        signal, noise = inputs
        scaled, floor = (
            signal << np.uint32(self.left),
            _high_part(signal.astype(UINT64) * np.uint64(self.least), self.right),
        )
        return np.asarray(np.maximum((scaled - np.minimum(noise, scaled)) >> np.uint32(self.left), floor))


@dataclass(frozen=True, eq=False)
class GainControl(ChannelStep):
    """PCAN: a signal times a gain that depends on its noise, then squared where it is weak.

    The table has the gains for the noises 0, 1 and 2. Each octave from 2 on then has a parabola in four entries.
    """

    table: Array
    right: int

    @property
    def tables(self) -> dict[str, Array]:
        return {"table": self.table}

    def evaluate(self, *inputs: Array) -> Array:
        noise, table = ints(inputs[1]), ints(self.table)
        bits = np.maximum(_bit_length(noise), 2)
        place, (base, slope, bend) = noise << 11 >> bits & 1023, (table[4 * bits - 6 + term] for term in range(3))
        gain = np.where(
            noise <= 2, table[np.minimum(noise, 2)], base + ((32 * slope + (bend * place >> 5)) * place + 2**14 >> 15)
        )
        ratio = ints(_high_part(inputs[0].astype(UINT64) * gain.astype(INT16).astype(UINT32), self.right))
        return np.asarray(np.where(ratio < 2**13, np.minimum(ratio, 2**13) ** 2 >> 20, (ratio >> 6) - 64), UINT32)


@dataclass(frozen=True, eq=False)
class Logarithm(ChannelStep):
    """scale * ln(x << left), and 0 below 2."""

    left: int
    scale: int

    def result_dtype(self, *inputs: DType) -> DType:
        return INT16

    @property
    def tables(self) -> dict[str, Array]:
        return {"table": LOG_CORRECTIONS}

    def evaluate(self, *inputs: Array) -> Array:
        x, table = np.maximum(ints(inputs[0] << np.uint32(self.left)), 1), ints(LOG_CORRECTIONS)
        octave = _bit_length(x) - 1
        fraction = x << 16 >> octave & 0xFFFF
        below, above = table[fraction >> 9], table[(fraction >> 9) + 1]
        log2 = (octave << 16) + fraction + below + ((above - below) * (fraction & 511) >> 16)
        scaled = (self.scale * (45426 * log2 + 2**15 >> 16) + 2**15) % 2**32 >> 16
        return np.asarray(np.minimum(scaled, 32767), INT16)

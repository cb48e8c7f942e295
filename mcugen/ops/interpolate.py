"""Any smooth function of an int16 value, as 512 straight pieces."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mcugen.fixedpoint import Ints, ints, round_half_away
from mcugen.ir import FLOAT32, INT16, Array, Quant, limits
from mcugen.ops.elementwise import Elementwise

_PIECES = 512


def sample(function: Callable[[Array], Array], source: Quant, result: Quant) -> Array:
    """The ends of the pieces, in float32 throughout. Each is moved by half of the error at its piece's middle."""

    def span(quant: Quant) -> Array:
        return np.asarray(np.float32(quant.scale) * (np.array(limits(INT16), FLOAT32) - np.float32(quant.zero_point)))

    def whole(values: Array) -> Array:
        return round_half_away(values).astype(FLOAT32)

    with np.errstate(all="ignore"):
        (first, last), gain = span(source), np.float32(2**16) / np.diff(span(result))
        step = (last - first) / np.float32(_PIECES)
        places = first + np.arange(_PIECES + 1, dtype=FLOAT32) * step
        ends, middles = function(places) * gain, function(places[:-1] + step / np.float32(2)) * gain
        starts = whole(ends[:-1])
        error = whole((ends[1:] + starts) / np.float32(2)) - whole(middles)
        table = np.append(starts - np.nan_to_num(whole(error / 2), posinf=0), whole(function(last[None]) * gain))
        return np.asarray(np.clip(np.nan_to_num(table), *limits(INT16)), INT16)


def interpolate(table: Array, values: ArrayLike) -> Ints:
    x = ints(values)
    start, end = ints(table[(x >> 7) + 256]), ints(table[(x >> 7) + 257])
    slope = ints(np.asarray(end - start).astype(INT16))
    return ints(np.asarray(start + ((slope * (x & 127) + 64) >> 7)).astype(INT16))


@dataclass(frozen=True, eq=False)
class Interpolate(Elementwise):
    table: Array

    @property
    def tables(self) -> dict[str, Array]:
        return {"table": self.table}

    def evaluate(self, *inputs: Array) -> Array:
        return interpolate(self.table, inputs[0]).astype(INT16)

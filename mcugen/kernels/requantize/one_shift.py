"""Gives all channels of a high-word requantization one shift, where the weights cannot carry the difference.

An int8 output steps up at 255 sums at most. Any line that steps at the same sums gives the same bytes, so a channel
with a longer shift may take a shorter multiplier instead, if some offset keeps every step in place.
"""

from dataclasses import replace

import numpy as np

from mcugen.codegen.isa.dsp import Dsp
from mcugen.fixedpoint import INT32_MAX, ints
from mcugen.kernels.requantize.high_word import HighWord
from mcugen.kernels.requantize.interface import Requantization, Sums

_LARGEST_SHIFT = 22  # keeps the 64-bit arithmetic below from overflowing
_WORD = 2**32


def with_one_shift(sums: Sums, given: Requantization[Dsp]) -> Requantization[Dsp]:
    """It stays as it is where no fit is found."""
    form = given.requantizer
    if type(form) is not HighWord or form.sign_steps or form.late_zero_point or form.itemsize > 1 or form.gain < 2:
        return given
    multipliers, addends, shifts = (given.table[:, column, None] for column in range(3))
    shifts = shifts & 0xFF
    if shifts.max() > _LARGEST_SHIFT:
        return given
    shift, unit = int(shifts.min()), 1 << form.gain

    # Each level that a channel can step up to, and the least sum that gives it.
    least, greatest = sums.least[:, None], sums.greatest[:, None]
    first, last = (ints(sums.rescale.apply(end.T)).T - form.floor for end in (least, greatest))
    varies = first < last
    levels = np.minimum(first + 1 + np.arange(255), last)
    steps = -((addends * _WORD - (levels << (32 + shifts))) // np.maximum(multipliers * unit, 1)) * varies
    # The line must be at or above one set of points, and below another. Unclamped ends of the range count too.
    open_below, open_above = first > form.low - form.floor, last < form.high - form.floor
    reached = np.hstack([steps, np.where(open_below, least, steps[:, :1])])
    reached_levels = np.hstack([levels, first + ~open_below])
    missed = np.hstack([steps - 1, np.where(open_above, greatest, steps[:, -1:] - 1)])
    missed_levels = np.hstack([levels, last + open_above])

    scales = np.hstack([first * 0, first << shift])
    nudges, found = np.zeros(len(least), np.int64), ~varies[:, 0]
    tried = np.arange(unit)
    for rounding in (0, 1, -1):
        left = np.flatnonzero(~found)
        slope = (multipliers[left] >> (shifts[left] - shift)) + rounding
        lowest = ((reached_levels[left] << (32 + shift)) - reached[left] * unit * slope).max(axis=1, keepdims=True)
        too_high = ((missed_levels[left] << (32 + shift)) - missed[left] * unit * slope).min(axis=1, keepdims=True)
        # The offset is nudge * slope + addend * 2**32, with a nudge that is less than one unit of the sum.
        wanted = -((tried * slope - lowest) // _WORD)
        fits = (wanted * _WORD + tried * slope < too_high) & (slope <= INT32_MAX) & (slope > 0)
        fits &= np.abs(wanted) + (np.maximum(-least, greatest)[left] + 1) * unit * slope // _WORD < INT32_MAX
        nudges[left], found[left] = fits.argmax(axis=1), fits.any(axis=1)
        scales[left] = np.hstack([slope, np.take_along_axis(wanted, nudges[left, None], axis=1)])
        if found.all():
            operands = {"multiplier": scales[:, 0], "addend": scales[:, 1]}
            return Requantization(replace(form, shift=shift), operands, given.starts + nudges, given.gains)
    return given

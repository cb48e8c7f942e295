"""The DSP requantizations against the reference arithmetic, at every sum that a channel can reach."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcugen.fixedpoint import ints, wrap32
from mcugen.ir import INT8, INT16
from mcugen.kernels.requantize.high_word import high_word
from mcugen.kernels.requantize.interface import Sums
from mcugen.kernels.requantize.one_shift import with_one_shift
from mcugen.kernels.requantize.two_multiplies import TwoMultiplies, shortest
from mcugen.ops.filters import Filters
from mcugen.ops.rescale import Rescale

CHANNELS = 6


def random_filters(seed, zero_point, low, high, shortest_shift):
    rng = np.random.default_rng(seed)
    multipliers = np.where(rng.random(CHANNELS) < 0.2, 2**30, rng.integers(2**30, 2**31, CHANNELS))
    rescale = Rescale(multipliers, -shortest_shift - rng.integers(0, 4, CHANNELS), zero_point, low, high, INT8)
    weights = rng.integers(-127, 128, (CHANNELS, 4)).astype(np.int8)
    return Filters(weights, rng.integers(-9000, 9000, CHANNELS) << max(shortest_shift - 11, 0), 5, rescale)


def simulate(plan, channel, products):
    """What the instructions of `HighWord.emit` compute, with 32-bit registers."""
    form, scale = plan.requantizer, plan.table[channel]
    total = wrap32((products << plan.gains[channel]) + plan.starts[channel] << (form.gain == 0))
    if isinstance(form, TwoMultiplies):
        high = ((total >> max(form.gain - 1, 0)) * scale[0] + 2**31) >> 32
        assert scale[2] < 2**31
        return np.clip(((high * scale[2] + 2**31) >> 32) + scale[1] + form.floor, form.low, form.high)
    sign_term = {0: 0, 1: 1, 2: scale[-1] >> 16}[form.sign_steps]
    high = (total * scale[0] + (2**31 if form.gain < 2 else 0)) >> 32
    shifted = wrap32(high + scale[1] - sign_term * (total < 0)) >> (form.shift or scale[2] & 0xFF)
    return np.clip(shifted + form.late_zero_point + form.floor, form.low, form.high)


@given(
    st.integers(0, 2**32),
    st.sampled_from([(-128, -128, 127), (3, -128, 127), (0, 0, 127), (-20, -20, 55), (90, -100, 100)]),
    st.integers(-2, 19),
)
@settings(max_examples=60, derandomize=True, deadline=None)
def test_every_form_is_exact_at_every_sum(seed, output, shortest_shift):
    filters = random_filters(seed, *output, shortest_shift)
    reach = Sums.of(filters, INT8)
    plans = [high_word(reach, *gains) for gains in [(0,), (8,), (1, 8), (2, 6)]]
    plans.append(plans[1] and with_one_shift(reach, plans[1]))
    plans += [shortest(reach, gain) for gain in (0, 1, 8)]
    assert any(plans)
    for channel, (least, greatest) in enumerate(zip(reach.least, reach.greatest, strict=True)):
        sums = np.arange(least, greatest + 1)
        expected = ints(filters.rescale.channels([channel]).apply(sums))
        for plan in filter(None, plans):
            assert np.array_equal(simulate(plan, channel, sums - reach.bias[channel]), expected), plan.requantizer


@given(st.integers(0, 2**32), st.integers(2, 14), st.integers(1, 17), st.sampled_from([-32768, 0]))
@settings(max_examples=150, derandomize=True, deadline=None)
def test_a_wide_rescale_is_exact_in_32_bits(seed, shortest_shift, spread, low):
    rng = np.random.default_rng(seed)
    shifts = shortest_shift + rng.integers(0, spread, CHANNELS)
    rescale = Rescale(rng.integers(2**30, 2**31, CHANNELS), -shifts, 0, low, 32767, INT16, wide=True)
    weights = rng.integers(-127, 128, (CHANNELS, 90)).astype(np.int8)
    filters = Filters(weights, rng.integers(-(2**15) << shifts, 2**15 << shifts), 0, rescale)
    reach = Sums.of(filters, INT16)
    plan = high_word(reach, 0)
    for channel, (least, greatest) in enumerate(zip(reach.least, reach.greatest, strict=True)):
        runs = np.array([least, filters.bias[channel], greatest - 9999])[:, None] + np.arange(10_000)
        sums = np.append(runs, rng.integers(least, greatest, 30_000))
        expected = ints(rescale.channels([channel]).apply(sums))
        assert np.array_equal(simulate(plan, channel, sums - filters.bias[channel]), expected), plan.requantizer


@pytest.mark.parametrize("right", range(1, 16))
def test_two_multiplies_are_exact_over_all_outputs_or_are_not_used(right):
    rescale = Rescale(ints([2**30, 2**31 - 1, 1_518_500_249]), ints([-right] * 3), 100, -128, 127, INT8)
    ends = ints([600 << right] * 3)
    plan = shortest(Sums(rescale, 0 * ends, -ends, ends), 1)
    assert isinstance(plan.requantizer, TwoMultiplies) == (2 <= right <= 12)
    sums = (np.arange(-600, 600)[:, None] * 2 ** (right - 1) + np.arange(-4, 5)).ravel()
    for channel in range(3):
        assert np.array_equal(simulate(plan, channel, sums), rescale.channels([channel]).apply(sums))


def test_an_ordinary_relu_layer_gets_one_shift():
    reach = Sums.of(random_filters(0, -128, -128, 127, 6), INT8)
    assert with_one_shift(reach, high_word(reach, 8)).requantizer.shift

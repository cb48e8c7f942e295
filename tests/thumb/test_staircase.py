"""A staircase that is offered gives the reference's result for every sum within its bounds."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mcugen.fixedpoint import ints
from mcugen.ir import INT8
from mcugen.kernels.requantize import Sums
from mcugen.kernels.requantize.staircase import staircase
from mcugen.ops.rescale import Rescale

WORD = 2**32


def climb(plan, sums):
    """As the assembly does it, in 32 bits."""
    form, word = plan.requantizer, plan.operands
    a = (sums + plan.starts) % WORD
    line = (a * word["coarse"] + (a * word["fine"] % WORD >> form.fine_bits)) % WORD + word["offset"] % WORD
    line += (line >= WORD) * word["adjustment"] * form.has_negatives
    inside = ((line % WORD >> 24) + form.zero_point * form.has_negatives).astype(np.int8)
    return np.where(a < word["span"], inside, np.where(a >> 31, form.low, form.high))


int8 = st.integers(-128, 127)
multipliers = st.integers(2**30, 2**31 - 1) | st.sampled_from([0, 2**30, 3 * 2**29, 2**31 - 1])
limits = st.tuples(int8, int8).map(sorted) | st.just((-128, 127))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(multipliers, st.integers(0, 11) | st.integers(0, 31), int8, limits, st.integers(-300, 300), st.integers(0, 18))
@example(2**30, 1, 0, (-128, 127), 0, 12)
@example(2**30 + 12345, 8, -128, (-128, 127), 0, 18)
def test_every_sum_is_exact(multiplier, right, zero_point, limits, level, width):
    rescale = Rescale(ints([multiplier]), ints([-right]), zero_point, *limits, INT8)
    middle = np.clip((2 * level + 1 << 30 + right) // max(multiplier, 2**30), -(2**30), 2**30)
    sums = ints(np.arange(middle - 2**width, middle + 2**width))
    if plan := staircase(Sums.between(rescale, sums[0], sums[-1])):
        np.testing.assert_array_equal(climb(plan, sums), rescale.apply(sums))


def test_usual_layers_have_one():
    rng = np.random.default_rng(0)
    for zero_point in (-128, 5):
        rescale = Rescale(rng.integers(2**30, 2**31, 500), -rng.integers(1, 10, 500), zero_point, -128, 127, INT8)
        assert staircase(Sums(rescale, np.full(500, 0), np.full(500, -(2**22)), np.full(500, 2**22)))

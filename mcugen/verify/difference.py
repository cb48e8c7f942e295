"""Says how two arrays differ."""

import numpy as np

from mcugen.ir import Array

FLOAT_ERROR = 1e-5  # what another C library may change in a float
_EXAMPLES = 3


def difference(actual: Array, expected: Array, tolerance: float = 0, relative: float = 0) -> str | None:
    """None where no value is further from the expected one than `tolerance` + `relative` * its size."""
    if actual.shape != expected.shape:
        return f"the shape is {list(actual.shape)}, expected {list(expected.shape)}"
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    wrong = ~np.isclose(got, wanted, relative, tolerance, equal_nan=True)
    if not tolerance and actual.dtype.kind != "f":
        wrong = actual != expected  # float64 cannot tell all int64 values apart
    if not (count := np.count_nonzero(wrong)):
        return None
    places = map(tuple, np.argwhere(wrong)[:_EXAMPLES].tolist())
    examples = [f"{list(place)} is {actual[place]!s}, expected {expected[place]!s}" for place in places]
    largest = np.abs(got[wrong] - wanted[wrong]).max()
    return f"{count:,} of {wrong.size:,} values differ, by up to {largest:g}: {'; '.join(examples)}"

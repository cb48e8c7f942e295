"""Plans that the search would seldom choose, though it may."""

import math
from unittest import mock

import numpy as np

from mcugen.lower.search import Search


def forced_streams(seed):
    """While this context lasts, layers stream wherever they can, each with any of its kernels."""

    def best(search, price, limit=math.inf, drift_price=0):
        if limit < math.inf:
            return None
        rng, count = np.random.default_rng(seed), len(search.singles)
        for layer, offered in enumerate(search.singles):
            units = [unit for unit in offered if unit.candidates[0].rows] or offered
            search.singles[layer] = [units[rng.integers(len(units))]]
        plan, start = [], 0
        while start < count:
            streams = list(search._streams_from(start, [True] * count, price, limit))
            longest = [unit for unit in streams if unit.layers == streams[-1].layers]
            units = (longest if rng.random() < 0.7 else streams) or search.singles[start]
            plan.append(units[rng.integers(len(units))])
            start = plan[-1].layers.stop
        return plan

    return mock.patch.object(Search, "best", best)

"""Every candidate of every kernel keeps its promises: whole, in bands, and at its tightest overlap.

No kernel is named here. For more samples, set MCUGEN_TEST_SEEDS to a range such as 10-50.
"""

import os

import pytest
from support.nodes import SAMPLES, nodes_of
from support.trials import Trials

from mcugen.kernels import Query
from mcugen.kernels.registry import FAMILIES
from mcugen.lower.search import offers_for
from mcugen.ops.custom import Custom
from mcugen.targets import TARGETS

FIRST, LAST = map(int, os.environ.get("MCUGEN_TEST_SEEDS", "0-1").split("-"))
SEEDS = range(FIRST, LAST + 1)
ONE_OF_EACH = list({(target.features, target.registers): target for target in reversed(TARGETS.values())}.values())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("target", ONE_OF_EACH, ids=lambda target: target.name)
def test_promises(target, kind, seed):
    trials, nodes = Trials(target, seed), nodes_of(kind, seed)
    for node, candidates in zip(nodes, offers_for(nodes, target), strict=True):
        for candidate in candidates:
            trials.add(node, candidate)
    assert trials.failures() == []


def test_the_samples_reach_every_kernel():
    nodes = [node for kind in SAMPLES for seed in (0, 1) for node in nodes_of(kind, seed)]
    for family in FAMILIES:
        target = next(target for target in reversed(ONE_OF_EACH) if target.has(family.needs))
        shipped = [entry for entry in family.kernels if entry.kernel.__module__.startswith("mcugen.")]
        for entry in (entry for entry in shipped if entry.ops != (Custom,)):  # that one calls the user's C
            offers = (any(entry.kernel(n.op, Query.of(n, target))) for n in nodes if entry.takes(n.op))
            assert any(offers), f"add a sample for {entry.kernel} to support/nodes.py"

import os

import pytest
from support.layers import pick

from mcugen.kernels import propose
from mcugen.lower import search

os.environ["MCUGEN_CHECK"] = "0"  # most tests build for other reasons, and judge the C themselves


@pytest.fixture
def any_candidate(monkeypatch):
    """Make lowering take a seeded random candidate for each layer, so that the losers are tested too."""

    def use(b):
        monkeypatch.setattr(search, "propose", lambda query: [pick(b, *propose(query))])

    return use

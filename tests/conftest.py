import gc
import os

import pytest
from support.layers import pick

from mcugen.kernels import propose
from mcugen.lower import search

os.environ["MCUGEN_CHECK"] = "0"  # most tests build for other reasons, and judge the C themselves
gc.set_threshold(100_000)  # as the command line does


@pytest.fixture
def any_candidate(monkeypatch):
    """Make lowering take a seeded random candidate for each layer, so that the losers are tested too.

    The portable convolution is taken only where it is alone. So is any kernel whose name lacks `preferring`.
    """

    def use(b, preferring=""):
        def one(query):
            offers = propose(query)
            offers = [offer for offer in offers if preferring in offer.kernel] or offers
            return [pick(b, *([offer for offer in offers if offer.kernel != "direct"] or offers))]

        monkeypatch.setattr(search, "propose", one)

    return use

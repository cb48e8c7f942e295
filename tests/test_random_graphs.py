"""Random graphs, built with random options, give the reference's bytes."""

import pytest
from support.random_graphs import STEPS, Trial

SEEDS = (*range(33), 47)  # the last one completes the cover of features


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed):
    Trial(seed).judge("qemu" if seed % 3 else "host")


@pytest.mark.parametrize("seed", range(100, 114))
def test_random_float_graph(seed):
    Trial(seed, floats=True).judge("qemu" if seed % 3 else "host")


def test_the_seeds_cover_every_feature():
    wanted = {step.add.__name__ for step in STEPS}
    wanted |= {"int4 weights", "uint8 weights", "max_ram", "max_flash", "input_layout", "desired_layouts", "slide"}
    wanted |= {f"{edge} ports, --io {io}" for edge in ("float32", "uint8") for io in ("fold", "integer", "keep")}
    wanted |= {f"{kind} stream" for kind in ("int8", "uint8", "int16", "chosen", "forced", "transposed")}
    wanted |= {"cut", "constant in a stream"}
    assert wanted - set().union(*(Trial(seed).features for seed in SEEDS)) == set()

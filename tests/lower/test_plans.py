"""Overlap, streams, views and budgets, judged by the bytes that they give and the RAM that they need."""

import re

import pytest
from support.builder import RELU, Builder
from support.check import check
from support.programs import classifier

import mcugen

FAMILIES = ["host", "cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55"]


def bottleneck():
    b = Builder()
    x = b.conv(b.input((1, 32, 32, 4)), 48, size=(1, 1), activation=RELU)
    return b.finish(b.conv(b.depthwise(x, activation=RELU), 4, size=(1, 1)))


def is_streamed(build):
    return any(layer.stream is not None for layer in build._program.layers)


def test_an_output_overlaps_its_input():
    b = Builder()
    model, limit = b.finish(b.conv(b.input((1, 48, 48, 8)), 16, size=(1, 1))), 48 * 48 * 16 + 200
    build = check(model, "cortex-m4", on=("qemu",))
    assert build.manifest["arena_size"] - build._program.layers[0].candidate.scratch < limit
    assert check(model, "cortex-m4", on=("qemu",), max_ram=limit - 1).manifest["arena_size"] < limit


def test_depthwise_runs_in_place():
    b = Builder()
    build = check(b.finish(b.depthwise(b.depthwise(b.input((1, 12, 12, 64))))), "cortex-m4", on=("qemu",))
    assert build.manifest["arena_size"] < 12 * 12 * 64 + 800


def test_a_wide_inner_tensor_never_exists_whole():
    build = check(bottleneck(), "cortex-m4", on=("host", "qemu"), optimize="ram")
    assert build.manifest["arena_size"] < 32 * 32 * 48 / 3


def test_external_ports_stream_too():
    build = check(bottleneck(), "cortex-m4", on=("qemu",), optimize="ram", ports="external")
    assert is_streamed(build)


def test_concatenation_and_reshape_take_no_step():
    b = Builder()
    x = b.input((1, 16))
    parts = [b.dense(x, count, scale=0.2, zero_point=3) for count in (8, 5)]
    build = check(b.finish(b.reshape(b.concat(parts, 1), [13])))
    assert [layer["operator"] for layer in build.manifest["layers"]] == ["Dense", "Dense"]


def least_possible(error):
    return int(re.search(r"least that is possible is ([\d,]+)", str(error.value))[1].replace(",", ""))


def test_the_least_ram_that_a_refusal_names_is_accepted():
    with pytest.raises(mcugen.BudgetError, match=r"(?s)--max-ram.*DEPTHWISE_CONV_2D #1") as error:
        mcugen.compile(bottleneck(), target="cortex-m4", max_ram=1000)
    least = least_possible(error)
    assert check(bottleneck(), "cortex-m4", on=("host",), max_ram=least).manifest["arena_size"] == least
    with pytest.raises(mcugen.BudgetError):
        mcugen.compile(bottleneck(), target="cortex-m4", max_ram=least - 1)


def test_the_least_flash_that_a_refusal_names_is_accepted():
    with pytest.raises(mcugen.BudgetError, match="--max-flash") as error:
        mcugen.compile(bottleneck(), target="cortex-m4", max_flash=1000)
    manifest = mcugen.compile(bottleneck(), target="cortex-m4", max_flash=least_possible(error)).manifest
    assert manifest["constant_size"] + manifest["code_size_estimate"] == least_possible(error)


def test_a_looser_budget_is_never_slower():
    counts = []
    for limit in (14_000, 30_000, 60_000):
        build = mcugen.compile(bottleneck(), target="cortex-m4", max_ram=limit)
        assert build.manifest["arena_size"] <= limit
        counts.append(len(build._program.steps))
    assert counts[0] > counts[1] > counts[2] == 3


def three_convolutions():
    """The fastest kernels of these need over 8 KB, and the leanest are plain C."""
    b = Builder()
    return b.finish(b.conv(b.conv(b.conv(b.input((1, 24, 6, 4)), 8), 16), 4))


def cycles(build):
    return sum(build._program.cycles)


def test_a_stream_takes_the_fastest_kernels_that_fit():
    build = check(three_convolutions(), "cortex-m4", on=("qemu",), max_ram=2400)
    assert is_streamed(build)
    assert cycles(build) < 1.25 * cycles(mcugen.compile(three_convolutions(), target="cortex-m4", optimize="speed"))


def test_the_ram_mode_gives_up_much_speed_for_much_less_ram():
    with pytest.raises(mcugen.BudgetError) as error:
        mcugen.compile(three_convolutions(), target="cortex-m4", max_ram=100)
    build = mcugen.compile(three_convolutions(), target="cortex-m4", optimize="ram")
    assert build.manifest["arena_size"] < 1.2 * least_possible(error)


@pytest.mark.parametrize("target", FAMILIES[1:])
@pytest.mark.parametrize("model", [bottleneck, three_convolutions, classifier])
def test_the_speed_mode_leaves_the_default_only_for_a_sure_gain(model, target):
    usual, fast = (mcugen.compile(model(), target=target, optimize=mode) for mode in ("balanced", "speed"))
    assert fast.files["model.c"] == usual.files["model.c"] or cycles(fast) < 0.995 * cycles(usual)


def test_a_chain_of_overlaps_does_not_drift_out_of_its_budget():
    b = Builder()
    x = b.input((1, 20, 6, 32))
    for _ in range(6):
        x = b.conv(b.depthwise(x), 32, size=(1, 1))
    limit = 20 * 6 * 32 + 1000
    assert check(b.finish(x), "cortex-m55", on=("qemu",), max_ram=limit).manifest["arena_size"] <= limit


@pytest.mark.parametrize("target", FAMILIES)
def test_channel_first_and_one_dimensional_models_stream(target):
    b = Builder()
    x = b.conv(b.transpose(b.input((1, 3, 20, 18)), [0, 2, 3, 1]), 40, activation=RELU)
    image = b.pool(x, size=(4, 4), stride=(4, 4))
    x = b.conv(b.input((1, 1, 301, 3)), 48, size=(1, 5), activation=RELU)
    x = b.binary("MUL", x, b.constant((48,)))
    signal = b.conv(b.depthwise(x, size=(1, 3)), 4, size=(1, 3), stride=(1, 2))
    build = check(b.finish(image, signal), target, on=("host",) if target == "host" else ("qemu",), optimize="ram")
    assert build.manifest["arena_size"] < 20 * 18 * 40 * 0.6


def test_tensors_beyond_the_reach_of_an_index_are_refused():
    b = Builder()
    with pytest.raises(mcugen.ModelError, match="limit is 1 GiB"):
        mcugen.compile(b.finish(*(b.quantize(b.input((1, 2**27)), 0.1) for _ in range(20))), target="cortex-m4")

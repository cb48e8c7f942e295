"""--slide, as its users meet it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.builder import RELU, VALID, Builder
from support.check import assert_same, random_runs, tflm
from support.programs import run_c
from support.streaming import lstm
from support.windows import whole_windows

import mcugen
from mcugen.api.check import check_build
from mcugen.passes import DEFAULT_PASSES
from mcugen.passes.slide import plans
from mcugen.testing import assert_vectors, record_vectors


def spotter(edges="int8"):
    """Padding at both ends of the window, a stride of 2, and a mean over time."""
    b = Builder()
    x = b.input((1, 40, 6, 2), edges)
    if edges != "int8":
        x = b.quantize(x, 0.05, x.zero_point - 128 if edges == "uint8" else None)
    x = b.conv(x, 16, (4, 3), stride=(2, 1), activation=RELU)
    x = b.conv(b.depthwise(x), 16, (1, 1))
    return b.finish(b.mean(b.conv(x, 16), [1, 2]))


def valid_stack():
    b = Builder()
    x = b.input((1, 24, 1, 8))
    for size in 3, 5, 18:
        x = b.conv(x, 32, (size, 1), padding=VALID)
    return b.finish(x)


def compiled(model, **options):
    return mcugen.compile(model, **{"target": "host", "name": "net", **options})


def macs(build):
    return sum(layer["macs"] for layer in build.manifest["layers"])


def ram(build):
    return build.manifest["arena_size"] + build.manifest["state_size"]


def assert_exact(model, build, length, axis=1):
    runs = random_runs(build, build._program.graph.runs_per_window + 5)
    windows = whole_windows(runs, length, axis, build.manifest["inputs"][0]["zero_point"] or 0)
    assert_same(build.on_host().run_many(runs), tflm(model, windows), "host")


def test_without_padding_each_layer_computes_one_row():
    build = compiled(valid_stack(), slide=1, optimize="speed")
    assert build.manifest["inputs"][0]["shape"] == [1, 1, 1, 8]
    assert macs(build) == 32 * (3 * 8 + 5 * 32 + 18 * 32)
    assert build.manifest["state_size"] == 3 * 8 + 5 * 32 + 18 * 32
    assert_exact(valid_stack(), build, 24)


def test_a_hop_that_a_stride_does_not_divide_keeps_each_phase():
    odd, even = (compiled(spotter(), slide=hop, optimize="speed") for hop in (1, 2))
    assert macs(odd) == macs(even) < 0.5 * macs(compiled(spotter()))
    assert odd.manifest["state_size"] > 1.5 * even.manifest["state_size"]
    assert (odd.manifest["slide"]["better_hop"], even.manifest["slide"]["better_hop"]) == (2, None)
    assert_exact(spotter(), odd, 40)


def test_a_hop_of_the_whole_window_needs_no_state():
    build = compiled(spotter(), slide=40)
    assert (build.manifest["state_size"], macs(build)) == (0, macs(compiled(spotter())))
    assert_exact(spotter(), build, 40)


def test_a_budget_trades_state_for_speed_down_to_the_input():
    fast = compiled(spotter(), slide=2, optimize="speed")
    with pytest.raises(mcugen.BudgetError) as refusal:
        compiled(spotter(), slide=2, max_ram=100)
    least = int(re.search(r"possible is ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    middle, small = (compiled(spotter(), slide=2, max_ram=limit) for limit in (ram(fast) * 3 // 4, least))
    assert ram(small) <= least < ram(middle) <= ram(fast) * 3 // 4
    assert macs(fast) < macs(middle) < macs(small)
    assert small.manifest["state_size"] == 40 * 12
    assert ram(compiled(spotter(), slide=2, optimize="ram")) < 1.2 * least
    for build in middle, small:
        assert_exact(spotter(), build, 40)


@pytest.mark.parametrize("edges", ["uint8", "float32"])
def test_a_kept_port_starts_from_its_own_zero(edges):
    assert_exact(spotter(edges), compiled(spotter(edges), slide=4, io="keep"), 40)


def test_a_second_input_is_new_in_every_run():
    b = Builder()
    x, gain = b.input((1, 20, 1, 4)), b.input((1, 1, 1, 8))
    model = b.finish(b.conv(b.binary("MUL", b.conv(x, 8, (3, 1)), gain), 4, (3, 1)))
    build = compiled(model, slide=2, optimize="speed")
    assert (build.manifest["slide"]["stop"], build.manifest["inputs"][1]["shape"]) == ("MUL #1", [1, 1, 1, 8])
    assert_exact(model, build, 20)


def test_the_axis_is_the_models_whatever_the_ports_layout(cli):
    assert compiled(spotter(), slide=4, input_layout="NCHW").manifest["inputs"][0]["shape"] == [1, 2, 4, 6]
    done = cli("verify", spotter("float32"), "--slide", 4, "--input-layout", "NCHW")
    assert done.status == 0
    assert "28 runs" in done.out
    assert "TFLite Micro" in done.out


def test_verify_warns_of_runs_that_do_not_fill_the_window(cli):
    assert "takes 10 runs to fill" in cli("verify", spotter(), "--slide", 4, "--runs", 6).err


def test_the_summary_explains_the_gain(cli):
    out = " ".join(
        cli("build", spotter(), "--target", "host", "--slide", 1, "--optimize", "speed", "--check").out.split()
    )
    assert re.search(r"saves 6\d% of the work .* for [\d,]+ bytes of state", out)
    assert "reuse stops at MEAN #4: each of its results reads the whole window" in out
    assert "--slide 2 matches the model's strides" in out
    assert int(re.search(r"matches the model in (\d+) runs", out)[1]) > 40


def test_the_check_finds_a_history_that_is_a_row_off(monkeypatch, cli):
    def off_by_one(*arguments):
        history = right(*arguments)
        return history and replace(history, places=np.maximum(history.places - 1, 0))

    right = plans._history
    monkeypatch.setattr(plans, "_history", off_by_one)
    with pytest.raises(mcugen.MismatchError, match=r"CONV_2D #0.*a pass has changed the tensor"):
        check_build(compiled(valid_stack(), slide=1, optimize="speed"))
    assert cli("verify", valid_stack(), "--slide", 1).status == 1


def test_the_selftest_and_recorded_vectors_outlast_the_window(tmp_path):
    build = compiled(valid_stack(), slide=2, selftest=True)
    build.write(tmp_path)
    main = """#include <stdio.h>
        #include "selftest/net_selftest.h"
        static net_arena_t arena; static net_state_t state;
        int main(void) { printf("%d", net_selftest(&arena, &state, NULL)); return 0; }"""
    assert "RUNS = 15" in build.files["selftest/net_selftest.c"]
    assert run_c(tmp_path, main) == "0"
    record_vectors(build.on_host(), "vectors.npz")
    assert len(np.load("vectors.npz")["input0"]) > 12
    assert_vectors(compiled(valid_stack(), slide=2, optimize="ram").on_host(), "vectors.npz")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--slide", 0], "Give a hop of 1 or more"),
        (["--slide", -2], "Give a hop of 1 or more"),
        (["--slide", 41], "beyond the window: input 0 is int8[1x40x6x2], with 40 entries on axis 1"),
        (["--slide", 7, "--slide-axis", 2], "Give a hop of at most 6"),
        (["--slide", 1, "--slide-axis", 4], "it has no axis 4. Give --slide-axis 1 or 2 or 3"),
        (["--slide", 1, "--slide-axis", -1], "it has no axis -1"),
        (["--slide", 1, "--slide-axis", 0], "axis 0 has only one entry"),
        (["--slide-axis", 1], "--slide-axis needs --slide"),
        (["--slide", 1, "--passes", "none"], "needs the pass slide-window"),
    ],
)
def test_wrong_options_are_explained(cli, arguments, message):
    done = cli("build", spotter(), "--target", "host", *arguments)
    assert done.status == 2
    assert message in " ".join(done.err.split())


def test_a_hop_must_be_a_whole_number():
    with pytest.raises(mcugen.UsageError, match="whole number"):
        compiled(spotter(), slide=2.0)


def test_a_model_with_state_is_refused():
    b = Builder()
    with pytest.raises(mcugen.ModelError, match="needs a model without state"):
        compiled(b.finish(lstm(b, b.input((1, 5, 4)), 4)), slide=1)


@pytest.mark.parametrize("place", [0, len(DEFAULT_PASSES)])
def test_the_pass_may_stand_anywhere(place):
    passes = [name for name in DEFAULT_PASSES if name != "slide-window"]
    passes.insert(place, "slide-window")
    build = compiled(spotter(), slide=2, passes=passes, optimize="speed")
    assert macs(build) < 0.5 * macs(compiled(spotter()))
    assert_exact(spotter(), build, 40)

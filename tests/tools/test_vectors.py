import json
from pathlib import Path

import numpy as np
import pytest
from support.samples import classifier, delay, noise, with_wrong_constants

import mcugen
from mcugen.testing import assert_vectors, record_vectors


def build(model=None, **options):
    return mcugen.compile(model or classifier(), target="cortex-m4", **options)


def test_vectors_from_the_host_hold_in_qemu_and_have_the_same_bytes_each_time():
    for path in ("a.npz", "b.npz"):
        record_vectors(build().on_host(), path)
    assert Path("a.npz").read_bytes() == Path("b.npz").read_bytes()
    assert_vectors(build(optimize="size").on_qemu(), "a.npz")


def test_a_changed_output_is_shown_with_its_place_and_values():
    runner = build().on_host()
    record_vectors(runner, "v.npz", [[noise((1, 8, 8, 3), "float32", seed)] for seed in range(3)])
    arrays = dict(np.load("v.npz"))
    right = int(arrays["output0"][1, 0, 4])
    arrays["output0"][1, 0, 4] ^= 1
    np.savez("v.npz", **arrays)
    with pytest.raises(AssertionError) as failure:
        assert_vectors(runner, "v.npz")
    assert isinstance(failure.value, mcugen.Error)
    assert str(failure.value).splitlines()[:2] == [
        "1 of 3 runs differ from v.npz:",
        f"  run 1, output 0: 1 of 6 values differ, by up to 1: [0, 4] is {right}, expected {right ^ 1}",
    ]
    assert_vectors(runner, "v.npz", tolerance=1)


def test_a_changed_model_fails_with_a_short_message():
    record_vectors(build().on_host(), "v.npz")
    with pytest.raises(mcugen.MismatchError, match="and 8 more"):
        assert_vectors(with_wrong_constants(build(), 2).on_host(), "v.npz")
    with pytest.raises(mcugen.MismatchError, match=r"input0 was .*int8.*, and is .*float32"):
        assert_vectors(build(io="keep").on_host(), "v.npz")


def test_recording_and_replay_both_start_from_reset():
    runner = build(delay()).on_host()
    runner.run(noise((1, 5)))
    record_vectors(runner, "v.npz")
    assert not np.load("v.npz")["output0"][0].any()
    assert_vectors(runner, "v.npz")


def test_a_file_that_holds_no_vectors_never_passes():
    runner = build().on_host()
    np.savez("other.npz", x=1)
    np.savez("later.npz", mcugen_vectors=json.dumps({"format": 2}))
    np.savez("empty.npz", mcugen_vectors=json.dumps({"format": 1, "runs": 0, "ports": {}}))
    messages = {"absent": "does not exist", "other": "no recorded", "later": "has format 2", "empty": "no recorded"}
    for name, message in messages.items():
        with pytest.raises(mcugen.UsageError, match=message):
            assert_vectors(runner, f"{name}.npz")
    with pytest.raises(mcugen.UsageError, match="no runs"):
        record_vectors(runner, "v.npz", [])
    with pytest.raises(mcugen.UsageError, match="on_host"):
        record_vectors(build(), "v.npz")
    with pytest.raises(mcugen.OutputError, match="cannot write"):
        record_vectors(runner, "other.npz/v.npz")

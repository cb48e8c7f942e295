"""Guards speed, stack, the estimate of code size, and the time of a build.

After a deliberate change, `PYTHONPATH=tests python tests/benchmark/test_benchmark.py` records new modelled cycles.
"""

import json
import time
from functools import cache
from pathlib import Path

import pytest
from support.builder import RELU, Builder
from support.check import assert_same, litert, random_runs, tflm
from support.networks import NETWORKS

import mcugen
from mcugen.api.profile import profile

RECORD = Path(__file__).with_name("cycles.json")
CASES = [(name, target) for target in ("cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55") for name in NETWORKS]


def exact_profile(model, target, oracle=tflm):
    build = mcugen.compile(model, target=target, io="keep")
    runs = random_runs(build, 2)[:1]
    assert_same(build.on_qemu().run_many(runs), oracle(model, runs), target)
    return build.manifest | profile(build, runs[0], (), 120, lambda stage: None)


@cache
def measure(name, target):
    return exact_profile(NETWORKS[name](), target)


@pytest.mark.parametrize(("name", "target"), CASES)
def test_modelled_cycles_rise_by_two_percent_at_most(name, target):
    assert measure(name, target)["cycles"] <= 1.02 * json.loads(RECORD.read_text())[f"{name} on {target}"]


@pytest.mark.parametrize(("name", "target"), CASES)
def test_the_estimate_of_code_is_at_or_just_above_the_linked_size(name, target):
    figures = measure(name, target)
    code = figures["flash_size"] - figures["constant_size"]
    assert code <= figures["code_size_estimate"] <= 1.3 * code


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55"])
def test_the_estimate_of_code_covers_int16_layers_and_float_edges(target):
    b = Builder()
    x = b.conv(b.quantize(b.input((1, 8, 8, 4), "float32"), 0.0002, dtype="int16"), 8, activation=RELU)
    x = b.pool(b.binary("ADD", x, b.depthwise(x)))
    figures = exact_profile(b.finish(b.dequantize(b.dense(b.reshape(x, [1, -1]), 4))), target)
    assert figures["flash_size"] - figures["constant_size"] <= figures["code_size_estimate"]


@pytest.mark.parametrize(("name", "target"), CASES)
def test_the_stack_stays_small(name, target):
    assert measure(name, target)["stack_size"] < 512


def test_the_stack_stays_small_in_a_join_of_many_parts():
    b = Builder()
    x = b.input((1, 4, 4, 4))
    parts = [b.conv(x, 3, size=(1, 1), scale=0.1, zero_point=0) for _ in range(70)]
    figures = exact_profile(b.finish(b.concat(parts, 3)), "cortex-m4", litert)  # TFLite Micro joins ten at most
    assert figures["stack_size"] < 512


def chain(operators):
    b = Builder()
    x = b.input((1, 6, 6, 8))
    for index in range(operators // 4):
        y = b.conv(b.depthwise(x, activation=RELU, scale=0.05), 8, size=(1, 1), scale=0.05)
        x = b.pool(b.binary("ADD", x, y, scale=0.05 + index * 1e-5), size=(2, 2), stride=(1, 1), padding=0)
    return b.finish(x)


def test_ten_times_the_operators_take_fifteen_times_as_long_at_most():
    def seconds(model):
        started = time.process_time()
        mcugen.compile(model, target="cortex-m4")
        return time.process_time() - started

    short, long = chain(200), chain(2000)
    seconds(chain(4))  # loads the templates
    assert seconds(long) <= 15 * seconds(short)


if __name__ == "__main__":
    counts = {f"{name} on {target}": measure(name, target)["cycles"] for name, target in CASES}
    RECORD.write_text(json.dumps(counts, indent=1) + "\n")

"""Seeded random layers on the Helium kernels, against TFLite Micro."""

import math
import re
import subprocess

import pytest
from support import vector_layers as layers
from support.builder import Builder
from support.check import check, kernels, random_runs
from support.vector_layers import model_of

import mcugen
from mcugen.api.profile import profile
from mcugen.kernels import propose

TARGET = "cortex-m55"
COUNTS = {
    layers.convolution: 22,
    layers.depthwise: 14,
    layers.dense: 16,
    layers.pool: 16,
    layers.mean: 8,
    layers.binary: 16,
    layers.lookup: 3,
    layers.recurrent: 5,
}


@pytest.fixture(autouse=True)
def prefer_helium(monkeypatch):
    """Other families may be smaller, or faster on a tiny layer. Here they get only what Helium declines."""

    def offers(query):
        candidates = propose(query)
        return [each for each in candidates if each.kernel.startswith("helium")] or candidates

    monkeypatch.setattr("mcugen.lower.search.propose", offers)


def on_helium(build):
    return sum(name.startswith("helium") for name in kernels(build))


@pytest.mark.parametrize(("seed", "optimize", "on"), [(0, "speed", ("qemu", "host")), (1, "size", ("qemu",))])
@pytest.mark.parametrize("layer", COUNTS, ids=lambda layer: layer.__name__)
def test_random_layers(layer, seed, optimize, on):
    build = check(model_of([layer] * COUNTS[layer], seed), TARGET, on=on, optimize=optimize)
    assert on_helium(build) >= COUNTS[layer] - 1


@pytest.mark.parametrize("seed", range(3))
def test_bands_of_rows(seed):
    build = check(model_of([layers.chain], seed), TARGET, on=("qemu",), optimize="ram")
    assert any(layer.stream is not None for layer in build._program.layers)
    assert on_helium(build) == len(kernels(build))


@pytest.mark.parametrize("shape", [(2, 19, 7, 20), (2, 15, 6, 8), (2, 140, 1, 11)])
def test_outputs_overwrite_their_inputs(shape):
    b = Builder(4)
    x = b.depthwise(b.conv(b.depthwise(b.input(shape), (3, 1)), 21, (1, 1)), (5, 1))
    build = check(b.finish(b.conv(x, 22, (3, 1))), TARGET, on=("qemu",), optimize="ram")
    assert on_helium(build) == 4
    assert build.manifest["arena_size"] < 2 * 21 * math.prod(shape[:3])


def test_no_access_leaves_its_buffer(tmp_path):
    """External ports let every layer's input and output be an allocation of its own, which ASan watches."""
    chosen = [layer for layer in COUNTS if layer is not layers.recurrent for _ in range(4)]
    build = mcugen.compile(model_of(chosen, 5), target=TARGET, name="net", ports="external")
    build.write(tmp_path)
    sizes = re.findall(r"#define (NET_(?:IN|OUT)PUT\d+_SIZE)", (tmp_path / "net.h").read_text())
    ports = ", ".join(f"calloc({size}, 1)" for size in sizes)
    (tmp_path / "main.c").write_text(
        '#include <stdlib.h>\n#include "net.h"\n'
        f"int main(void) {{ return net_run_external(calloc(NET_ARENA_SIZE, 1), 0, {ports}); }}\n"
    )
    sanitize = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", *sanitize, "main.c", "net.c", "-o", "main"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "main"], env={"ASAN_OPTIONS": "detect_leaks=0"}, check=True)


@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_the_estimate_of_cycles_is_close(optimize):
    build = mcugen.compile(model_of([layers.chain], 1), target=TARGET, optimize=optimize)
    measured = profile(build, random_runs(build, 2)[0], (), 120, lambda stage: None)
    assert build.manifest["cycles_estimate"] == pytest.approx(measured["cycles"], rel=0.1)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("arm-none-eabi-gcc", "-O0 -ffixed-r9 -mno-unaligned-access"),
        ("arm-none-eabi-gcc", "-O3 -flto -mfloat-abi=softfp"),
        ("arm-none-eabi-gcc", "-Os -mpure-code -fno-omit-frame-pointer"),
        ("arm-none-eabi-gcc", "-O1 -mfloat-abi=soft"),
        ("clang-19", "-O0 -mno-unaligned-access"),
        ("clang-19", "-O2 -ffixed-r9 -mexecute-only"),
    ],
)
def test_compilers_and_flags(compiler, flags, monkeypatch):
    monkeypatch.setenv("MCUGEN_ARM_CC", compiler)
    check(model_of([*COUNTS, *COUNTS], 6), TARGET, on=("qemu",), cflags=flags.split())

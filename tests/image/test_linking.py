"""Every kind of model becomes an image that is as right and as quick as the linked C, or is refused."""

import re

import pytest
from support import samples
from support.builder import Builder
from support.cases import Cases
from support.check import assert_same, litert, random_runs, tflm
from support.control import branch, repeat, starts_positive
from support.images import ERRORS
from support.networks import separable
from support.programs import ROOT
from support.random_graphs.trial import Trial
from support.signals import custom
from support.streaming import lstm

import mcugen
from mcugen.verify.inputs import varied_inputs

CORES = ["cortex-m0plus", "cortex-m4", "cortex-m55"]
LIBRARY = {"SIN", "COS", "EXP", "TANH", "LOGISTIC", "ELU", "ROUND", "FLOOR", "CEIL", "GELU", "LOG", "SQRT"}


def loops_and_branches():
    b = Builder(2)
    x = b.reshape(lstm(b, b.input((1, 12, 8)), 8), (12, 8))

    def turn(_, y):
        def layer(z):
            z = b.dense(z, 8)
            return [b.quantize(z, x.scale, x.zero_point)]

        return branch(b, starts_positive(b, y), layer, layer, [y])

    return b.finish(*repeat(b, 3, turn, [x], "NOT_EQUAL")[-1:])


@pytest.mark.parametrize("target", CORES)
@pytest.mark.parametrize(
    ("model", "options", "mark"),
    [(separable, {"optimize": "ram"}, "switch (band[0])"), (loops_and_branches, {}, "_ERROR_TURNS")],
)
def test_an_image_is_exact_and_within_3_percent(target, model, options, mark):
    build = mcugen.compile(model(), target=target, **options)
    assert mark in build.files["model.c"]
    runs, linked, loaded = random_runs(build, 2), build.on_qemu(), build.image().on_qemu()
    expected = tflm(model(), runs)
    for runner in linked, loaded:
        assert_same(runner.run_many(runs), expected, type(runner).__name__)
    assert loaded.instructions == pytest.approx(linked.instructions, rel=0.03)


@pytest.mark.parametrize("target", [*CORES, "cortex-m3", "cortex-m7", "cortex-m23"])
def test_every_library_function_has_a_form_that_runs_anywhere(target):
    b = Cases()
    for name in sorted(LIBRARY):
        x = b.input((8,), "float32", values=lambda v, name=name: abs(v) if name in ("LOG", "SQRT") else v.clip(-9, 1))
        b.case(name, [x], b.like(x))
    for name in "POW", "DIV", "FLOOR_DIV", "FLOOR_MOD":
        b.case(name, [b.input((8,), "float32", values=lambda v: v % 1 + 0.5) for _ in range(2)], b.like(x))
    build = mcugen.compile(b.content, target=target)
    sources = (path.read_text() for path in (*ROOT.glob("mcugen/**/*.py"), *ROOT.glob("templates/**/*.*")))
    known = {name for text in sources for name in re.findall(r"MG_LIBM\((\w+)\)\(", text)}
    assert len(known) > 10
    assert known <= set(re.findall(r"MG_LIBM\((\w+)\)\(", build.files["model.c"]))
    assert_same(build.image().on_qemu().run_many(b.runs), litert(b.content, b.runs), target, 2e-6)


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs(seed):
    trial = Trial(seed, CORES[seed % 3])
    trial.options["ports"] = "arena"
    graph = trial.build._program.graph
    runs = varied_inputs(graph, 3 + graph.runs_per_window)
    assert_same(trial.build.image().on_qemu().run_many(runs), trial.build.on_host().run_many(runs), trial)


def test_the_models_own_errors_come_through_under_the_same_names():
    build = mcugen.compile(loops_and_branches(), target="cortex-m3")
    own = dict(re.findall(r"#define MODEL_ERROR_(\w+) (\d+)", build.files["model.h"]))
    assert len(own) >= 4
    assert {name: str(ERRORS.get(name)) for name in own} == own
    with pytest.raises(mcugen.RunError, match="MCUGEN_ERROR_TURNS"):
        build.image(cflags=["-DMODEL_MAX_TURNS=1"]).on_qemu().run_many(random_runs(build, 1))


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("{ static volatile int calls; calls++; }", r"the section \.bss"),
        ("{ static volatile int calls = 1; calls++; }", r"the section \.data"),
        ('{ static const char *const volatile p = "a"; *(const char **)arena = p; }', r"the section \.data"),
        ('__asm__ volatile("b 1f; .balign 4; .word model_run; 1:")', "model_run holds an absolute address"),
        ('__asm__ volatile("movw r0, #:lower16:model_run" ::: "r0")', "model_run holds an absolute address"),
    ],
)
def test_code_that_cannot_move_is_refused(statement, cause):
    build = samples.before_each_step(mcugen.compile(samples.two_in_two_out(), target="cortex-m3"), statement)
    with pytest.raises(mcugen.RunError, match=f"cannot be an image: .*{cause}"):
        build.image()


@pytest.mark.parametrize(
    ("target", "flag", "message"),
    [
        ("cortex-m55", "-mfloat-abi=soft", "turn off instructions"),
        ("cortex-m33", "-mcpu=cortex-m33+nodsp", "turn off instructions"),
        ("cortex-m3", "-mcpu=cortex-m0", "turn off instructions"),
        ("cortex-m33", "-mcpu=cortex-m55+nomve", "takes this core for a Cortex-M33"),
        ("cortex-m4", "-mbig-endian", "little-endian"),
    ],
)
def test_flags_that_lose_the_tuning_or_mislead_the_loader_are_refused(target, flag, message):
    with pytest.raises(mcugen.UsageError, match=message):
        mcugen.compile(samples.delay(), target=target).image(cflags=[flag])


@pytest.mark.parametrize("target", CORES)
def test_clang_makes_images_that_suit_firmware_from_gcc(monkeypatch, target):
    monkeypatch.setenv("MCUGEN_ARM_CC", "clang-19")
    build = mcugen.compile(loops_and_branches(), target=target)
    runs = random_runs(build, 2)
    assert_same(build.image().on_qemu().run_many(runs), tflm(loops_and_branches(), runs), "clang")


def test_custom_operators_are_refused():
    b = Builder()
    x = b.input((1, 4))
    build = mcugen.compile(b.finish(custom(b, "Mine", [x], b.like(x))), target="cortex-m3", custom="Mine")
    with pytest.raises(mcugen.UsageError, match="--custom"):
        build.image()

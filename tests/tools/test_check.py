"""`mcugen build` checks its own output. The faults are planted, and the outputs of `hiding` show none of them."""

import os
import re
import time
from pathlib import Path

import numpy as np
import pytest
from support import streaming
from support.builder import Builder
from support.check import random_runs, tflm
from support.programs import calls_libm, snapshot
from support.samples import (
    classifier,
    delay,
    plant_wrong_pass,
    two_in_two_out,
    with_source,
    with_wrong_constants,
)

import mcugen
from mcugen.api import check
from mcugen.cli import build as command

HOST = "--target", "host"
LEAST_RAM = "--optimize", "ram"
WHOLE, STREAMED = (1, 384), (32, 12)  # sizes of an image; one row has no bands


@pytest.fixture(autouse=True)
def by_default(monkeypatch):
    monkeypatch.delenv("MCUGEN_CHECK")


@pytest.fixture
def plant(monkeypatch):
    """Takes a function that spoils a build. Gives the list of the builds that it has spoilt."""

    def use(spoil):
        original, builds = command.compile_model, []

        def spoilt(**options):
            builds.append(spoil(original(**options)))
            return builds[-1]

        monkeypatch.setattr(command, "compile_model", spoilt)
        return builds

    return use


def after_step(build, condition, statement):
    hook = f"if ({condition}) {{ {statement}; }} NET_AFTER_STEP"
    pattern = r"^( +)NET_AFTER_STEP\((\w+), (.*)\);"
    return with_source(
        build,
        lambda c: re.sub(pattern, rf"\1{{ const int at = \2, layer = \3; {hook}(\2, \3); }}", c, flags=re.MULTILINE),
    )


def hiding(size):
    """Its output is the largest of so many values that it is always 127."""
    b = Builder()
    x = b.conv(b.input((1, *size, 2)), 24)
    x = b.conv(b.conv(x, 24), 2, scale=0.01)
    return b.finish(b.pool(x, size=size))


def assert_refused(done, layer):
    assert done.status == 1, done
    assert f"layer {layer} (" in done.err and "bug in mcugen" in done.err
    assert not Path("generated").exists()


def assert_outputs_hide_it(build):
    runs = random_runs(build)
    assert np.array_equal(build.on_host().run_many(runs), tflm(build._model, runs))


def assert_not_checked(done, reason):
    assert (done.status, done.err) == (0, "")
    assert re.search(f"Not checked .*{reason}", done.out), done.out
    assert Path("generated/net/net.c").exists()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (classifier(), ["--target", "cortex-m55", "--selftest"]),
        (classifier(), [*HOST, "--io", "keep", "--passes", "none"]),
        (classifier("uint8"), ["--target", "cortex-m0plus", "--input-layout", "NCHW", "--library"]),
        (two_in_two_out(), [*HOST, "--ports", "external"]),
        (delay(), HOST),
        (calls_libm(), HOST),
        (hiding(STREAMED), ["--target", "cortex-m4", *LEAST_RAM]),
    ],
    ids=["float edges", "no passes", "uint8 in NCHW", "external", "state", "libm", "stream"],
)
def test_a_right_build_is_checked(cli, model, options):
    done = cli("build", model, *options)
    assert done.status == 0, done
    assert "  Checked  " in done.out


@pytest.mark.parametrize("size", [WHOLE, STREAMED])
def test_a_wrong_kernel_is_caught_where_the_outputs_hide_it(cli, plant, size):
    builds = plant(lambda build: with_wrong_constants(build, 1))
    done = cli("build", hiding(size), *HOST, *LEAST_RAM)
    assert_refused(done, 1)
    assert "CONV_2D #1" in done.err and (", rows " in done.err) == (size == STREAMED)
    assert_outputs_hide_it(builds[0])


@pytest.mark.parametrize("size", [WHOLE, STREAMED])
def test_a_wrong_pass_is_caught_where_the_outputs_hide_it(cli, plant, monkeypatch, size):
    builds = plant(lambda build: build)
    plant_wrong_pass(monkeypatch, operator=1)
    done = cli("build", hiding(size), *HOST, *LEAST_RAM)
    assert_refused(done, 1)
    assert "a pass has changed the tensor 't6'" in done.err
    assert (builds[0]._program.layers[1].stream is not None) == (size == STREAMED)
    assert_outputs_hide_it(builds[0])


def test_one_wrong_bit_in_one_band_is_caught(cli, plant):
    steps = []

    def spoil(build):
        steps.extend((n, step) for n, step in enumerate(build._program.steps) if step.layer.index == 1)
        number, step = steps[-2]
        return after_step(build, f"at == {number}", f"memory[{step.output.offset}] ^= 1")

    plant(spoil)
    done = cli("build", hiding(STREAMED), *HOST, *LEAST_RAM)
    assert_refused(done, 1)
    assert f"rows {steps[-2][1].rows.start} to " in done.err and ": 1 of " in done.err


def test_a_fault_that_needs_a_full_history_is_caught(cli, plant):
    b = Builder()
    history = streaming.delay_line(b, "past", b.input((1, 1, 1, 4), zero_point=0), 10)
    plant(lambda build: at_start_of_run(build, 12, "((uint8_t *)state)[20] ^= 1"))
    done = cli("build", b.finish(b.conv(history, 4, size=(1, 1))), *HOST)
    assert_refused(done, 2)


def at_start_of_run(build, run, statement):
    """Counts the runs in a file, since each may have a process of its own."""
    count = 'FILE *f = fopen("runs", "ab"); long n = (fputc(0, f), ftell(f)); fclose(f)'
    hook = f"{{ {count}; if (n == {run}) {statement}; }}"
    return with_source(build, lambda c: "#include <stdio.h>\n" + c.replace("NET_BEFORE_STEP(0, 0);", hook, 1))


@pytest.mark.parametrize(
    ("statement", "problem"),
    [("*(volatile int *)0 = 0", "crashed"), ("return NET_ERROR_INDEX", "NET_ERROR_INDEX")],
)
def test_a_run_that_stops_names_its_layer(cli, plant, statement, problem):
    plant(lambda build: after_step(build, "layer == 2", statement))
    done = cli("build", hiding(WHOLE), *HOST)
    assert_refused(done, 2)
    assert problem in done.err


def test_a_write_outside_the_arena_is_caught(cli, plant):
    plant(lambda build: after_step(build, "layer == 0", "memory[-1] ^= 1"))
    done = cli("build", classifier(), *HOST)
    assert done.status == 1 and "outside its arena" in done.err


def test_an_output_that_a_later_step_overwrites_is_caught(cli, plant):
    plant(lambda build: after_step(build, "layer == 1", f"memory[{build._program.outputs[0].offset}] ^= 1"))
    done = cli("build", two_in_two_out(), *HOST)
    assert done.status == 1 and "output 0 is not" in done.err


def test_a_refusal_leaves_the_earlier_build_whole(cli, plant):
    assert cli("build", classifier(), *HOST).status == 0
    before = snapshot("generated")
    plant(lambda build: with_wrong_constants(build, 0))
    assert cli("build", classifier(), *HOST).status == 1
    assert snapshot("generated") == before


@pytest.mark.parametrize(("error", "status"), [("3e-6f", 0), ("1e-3f", 1)])
def test_a_c_library_may_differ_in_its_last_bits_only(cli, plant, error, status):
    """Even the slight error changes some of the integers after the sine."""
    b = Builder()
    x = b.input((1, 4000), "float32")
    model = b.finish(b.dense(b.quantize(b.op("SIN", [x], b.like(x)), 2**-15, dtype="int16"), 2))
    plant(lambda build: with_source(build, lambda c: c.replace("MG_LIBM(sinf)", f"{error} + sinf")))
    done = cli("build", model, *HOST)
    assert done.status == status, done
    assert "  Checked  " in done.out or "SIN #0" in done.err


@pytest.mark.parametrize(("offset", "outcome"), [(1, "  Checked  "), (9, "index out of range")])
def test_an_index_out_of_range_is_no_fault(cli, offset, outcome):
    b = Builder()
    index = b.input((1,), "int32")
    index = b.op("ADD", [index, b.ints([offset])], b.like(index), "AddOptions")
    table = b.input((3, 5))
    done = cli("build", b.finish(b.op("GATHER", [table, index], b.like(table, (1, 5)), "GatherOptions")), *HOST)
    assert done.status == 0 and outcome in done.out and "in 7 runs" not in done.out


def test_the_check_can_be_turned_off(cli, plant, monkeypatch):
    plant(lambda build: with_wrong_constants(build, 0))
    assert_not_checked(cli("build", classifier(), *HOST, "--no-check"), "turned off")
    monkeypatch.setenv("MCUGEN_CHECK", "0")
    assert_not_checked(cli("build", classifier(), *HOST), "turned off")
    assert cli("build", classifier(), *HOST, "--check").status == 1


def test_build_and_compile_need_no_compiler(cli, monkeypatch):
    assert cli("build", classifier(), *HOST, "-o", "checked").status == 0
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("MCUGEN_CC", raising=False)
    assert_not_checked(cli("build", classifier(), *HOST), "cc was not found")
    assert snapshot("generated/net") == snapshot("checked")
    assert mcugen.compile("net.tflite", target="host").files["net.c"] == Path("checked/net.c").read_text()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 'fatal error: no stdio.h' >&2; exit 1", "could not build the C: fatal error: no stdio.h"),
        ("exit 0", "cannot be started"),
        ('arm-none-eabi-gcc -mcpu=cortex-m4 --specs=nosys.specs "$@"', "cannot be started"),
        (r"printf '#!/bin/sh\nkill -SEGV $$' >model.exe; chmod +x model.exe", "stopped with status -11"),
    ],
    ids=["broken", "idle", "cross", "no start-up"],
)
def test_a_compiler_that_does_not_serve_is_no_fault(cli, monkeypatch, script, reason):
    Path("odd-cc").write_text(f"#!/bin/sh\n{script}\n")
    Path("odd-cc").chmod(0o755)
    monkeypatch.setenv("MCUGEN_CC", f".{os.sep}odd-cc")
    assert_not_checked(cli("build", classifier(), *HOST), reason)


def test_the_check_gives_up_in_time(cli, plant, monkeypatch):
    monkeypatch.setattr(check, "SECONDS", 1)
    plant(lambda build: after_step(build, "1", "for (;;) {}"))
    start = time.monotonic()
    assert_not_checked(cli("build", classifier(), *HOST), "longer than 1 s")
    assert time.monotonic() - start < 20


def test_a_model_that_is_too_large_is_not_tried(cli):
    b = Builder()
    model = b.finish(b.conv(b.input((1, 256, 256, 64)), 64))
    assert_not_checked(cli("build", model, *HOST), "too large")

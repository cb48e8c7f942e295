"""Modelled cycles, and the static worst case of the stack."""

import json
import shutil
from pathlib import Path

import pytest
from support.samples import before_each_step, classifier

import mcugen
from mcugen.api.profile import profile
from mcugen.verify.inputs import varied_inputs
from mcugen.verify.meter import Meter

M4 = ("--target", "cortex-m4")
TURNS = 1000


def inputs(build):
    return varied_inputs(build._program.graph, 1)[0]


def cycles_per_turn(target, part, body):
    """Of a loop round `body`, less its SUBS. r0 points into the arena, and r1 at the start of flash."""

    def cycles(turns):
        build = mcugen.compile(classifier(), target=target, part=part)
        loop = f".syntax unified; mov r0, %0; movs r1, #0; movs r3, #{turns // 8}; lsls r3, #3; .balign 32; 1: {body}"
        code = f'__asm__ volatile("{loop}; subs r3, #1; bne 1b" : : "r"(arena) : "r0", "r1", "r2", "r3", "cc")'
        board = before_each_step(build, f"if (!step) {code}").on_qemu(cflags=["-DMCUGEN_PORTABLE=1"])
        _, (span,) = board._meter_run(inputs(build), Meter(build._program.target), clock_period=0)
        return span.cycles

    return round((cycles(2 * TURNS) - cycles(TURNS)) / TURNS) - 1


@pytest.mark.parametrize(
    ("target", "part", "body", "expected"),
    [
        ("cortex-m0plus", None, "ldr r2, [r0]; str r2, [r0]", 2 + 2 + 2),
        ("cortex-m4", "tcm", "ldr r2, [r0]; ldr r2, [r0, #4]; ldrd r1, r2, [r0]", 2 + 1 + 3 + 3),
        ("cortex-m4", "stm32l4", "ldr r2, [r1]", 2 + 2),
        ("cortex-m4", "stm32l4", "ldr r2, [r1]; adds r1, #8; nop", 2 + 5 + 1 + 1 + 2),  # each load misses
        ("cortex-m4", "nrf52840", "ldr r2, [r0]; ldr r2, [r0, #64]", 2 + 1 + 2),  # the arena is not in flash
        ("cortex-m55", None, "vadd.i8 q0, q1, q1; vadd.i8 q2, q1, q1", 2 + 1 + 2),  # one pipe; BNE pairs with SUBS
    ],
)
def test_loops_take_the_cycles_that_the_rules_give(target, part, body, expected):
    assert cycles_per_turn(target, part, body) == expected


def test_cycles_and_stalls_by_layer_add_up_and_show_beside_the_estimate(cli):
    report = json.loads(cli("profile", classifier(), *M4, "--json").out)
    layers = report["layers"]
    assert sum(layer["cycles"] for layer in layers) == pytest.approx(report["cycles"], rel=0.05)
    assert all(0 < sum(timed["stalls"].values()) < timed["cycles"] for timed in (report, *layers))
    assert report["stalls"]["fetch"] and report["stalls"]["constants"]
    table = cli("profile", classifier(), *M4).out
    assert all(f"{timed[key]:,}" in table for timed in (report, *layers) for key in ("cycles", "cycles_estimate"))


@pytest.mark.parametrize("cause", ["no timing model", "host C compiler", "cannot load the plugin"])
def test_without_a_model_it_gives_instructions_and_says_why(cli, monkeypatch, cause):
    if cause == "host C compiler":
        monkeypatch.setenv("MCUGEN_CC", "absent")
    if cause == "cannot load the plugin":
        qemu = Path("qemu").absolute()
        qemu.write_text(
            f'#!/bin/sh\ncase "$*" in *-plugin*) exit 1;; esac\nexec {shutil.which("qemu-system-arm")} "$@"'
        )
        qemu.chmod(0o755)
        monkeypatch.setenv("MCUGEN_QEMU", str(qemu))
    options = classifier(), "--target", "cortex-m7" if cause == "no timing model" else "cortex-m4"
    report, shown = json.loads(cli("profile", *options, "--json").out), cli("profile", *options)
    assert report["cycles"] is None and report["layers"][0]["instructions"] > 0
    assert shown.status == 0 and cause in shown.out and cause in report["why_no_cycles"]


@pytest.mark.parametrize("cflags", [[], ["-DMCUGEN_PORTABLE=1"]])
@pytest.mark.parametrize(
    ("target", "optimize"), [("cortex-m0plus", "balanced"), ("cortex-m4", "speed"), ("cortex-m55", "ram")]
)
def test_the_static_stack_agrees_with_the_measured_one(target, optimize, cflags):
    build = mcugen.compile(classifier(), target=target, optimize=optimize)
    report = profile(build, inputs(build), cflags, 60, lambda stage: None)
    assert report["static_stack_omits"] == []
    # The lowest words of a frame can be padding, which no run touches.
    assert 0 <= report["static_stack_size"] - report["stack_size"] <= 16

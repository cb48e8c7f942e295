"""mcugen verify."""

from pathlib import Path
from typing import Any

import click

from mcugen.api.verification import PLACES, Verification, verify
from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.running import cflags_option, input_option, normalization_options, read_runs, timeout_option
from mcugen.errors import MismatchError, UsageError
from mcugen.image import read_image
from mcugen.report.summary import print_heading, print_warnings
from mcugen.report.terminal import counted, print_facts, progress, warn
from mcugen.verify.inputs import varied_inputs

_RUNS = 8


@commands.command("verify")
@build_options("host")
@input_option
@normalization_options
@click.option(
    "--runs", type=click.IntRange(1), help="How many inputs to generate. Default: 8, and two windows more with --slide."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Generate other inputs.")
@click.option("--on", "place", type=click.Choice(list(PLACES)), help="Run only there. Default: both.")
@click.option(
    "--image",
    "image_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Run this file from `mcugen image` in QEMU, in place of the C.",
)
@cflags_option
@timeout_option
def verify_command(
    input_files: tuple[Path, ...],
    mean: list[float] | None,
    std: list[float] | None,
    runs: int | None,
    seed: int,
    place: str | None,
    image_file: Path | None,
    cflags: list[str],
    timeout: float,
    **options: Any,
) -> None:
    """Check the generated C against an independent reference."""
    if image_file and place == "host":
        raise UsageError("an image runs only in QEMU. Leave out --on host, or --image.")
    image, place = (read_image(image_file), "qemu") if image_file else (None, place)
    with progress("Compiling the model") as show:
        build = compile_model(**options)
        program = build._program
        runs = runs or _RUNS + 2 * program.graph.runs_per_window
        inputs = read_runs(build, input_files, mean, std) if input_files else varied_inputs(program.graph, runs, seed)
        places = [place] if place else list(PLACES) if program.target.board else ["host"]
        result = verify(build, inputs, places, cflags, timeout, show, image)
    print_heading(build)
    source = f"from {', '.join(map(str, input_files))}" if input_files else f"generated with seed {seed}"
    print_facts([("Reference", result.reference.title), *(("", reason) for reason in result.reference.passed_over)])
    print_facts([("Inputs", f"{counted(len(inputs), 'run')}, {source}")])
    if image_file:
        print_facts([("Image", str(image_file))])
    _print_outcomes(result, len(inputs))
    print_warnings(build)
    for warning in result.warnings:
        warn(warning)
    if failed := [PLACES[place] for place, mismatch in result.mismatches.items() if mismatch]:
        raise MismatchError(f"the outputs {' and '.join(failed)} differ from the reference. Do not ship this build.")


def _print_outcomes(result: Verification, runs: int) -> None:
    inexact = result.reference.has_float_arithmetic
    agreement = (
        "agrees within one step, or 1e-5 on a float: the limit for a model with float operators"
        if inexact
        else "bit-exact"
    )
    for place, mismatch in result.mismatches.items():
        label = {"host": "Host", "qemu": "QEMU"}[place]
        if mismatch is None:
            print_facts([(label, agreement)])
            continue
        print_facts([(label, f"DIFFERS in {mismatch.wrong_runs} of {counted(runs, 'run')}")])
        print_facts([("", mismatch.first_output), ("", f"first layer that differs: {mismatch.first_layer}")])

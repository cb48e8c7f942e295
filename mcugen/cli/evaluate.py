"""mcugen evaluate."""

import json
from pathlib import Path
from typing import Any

import click

from mcugen.api import evaluate
from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.running import counting, input_option, json_option, keep_state_option, normalization_options
from mcugen.errors import UsageError
from mcugen.report.evaluation import print_evaluation
from mcugen.report.summary import print_heading, print_warnings
from mcugen.report.terminal import progress, warn


@commands.command("evaluate")
@build_options("host")
@input_option
@click.option("--labels", type=click.Path(path_type=Path), help="A .npy or text file with the class of each input.")
@click.option("--classes", metavar="A,B,C|FILE", help="The names of the classes, in the model's order.")
@click.option("--output-index", type=int, metavar="N", help="The output that gives the class, if there are several.")
@normalization_options
@keep_state_option
@json_option
def evaluate_command(
    input_files: tuple[Path, ...],
    labels: Path | None,
    classes: str | None,
    output_index: int | None,
    mean: list[float] | None,
    std: list[float] | None,
    keep_state: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Give the generated C's accuracy and confusion matrix on labelled inputs."""
    if not input_files:
        raise UsageError("give the inputs with --input FILE or --input FOLDER")
    with progress("Compiling the model") as show:
        build = compile_model(**options)
        report = evaluate(
            build,
            input_files,
            labels,
            classes=classes.split(",") if classes and "," in classes else classes,
            output_index=output_index,
            mean=mean,
            std=std,
            keep_state=keep_state,
            progress=counting(show),
        )
    if as_json:
        print(json.dumps(report))
    else:
        print_heading(build)
        print_evaluation(report)
    print_warnings(build)
    for warning in report["warnings"]:
        warn(warning)

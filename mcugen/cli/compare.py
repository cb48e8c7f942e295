"""mcugen compare."""

import json
from pathlib import Path
from typing import Any

import click

from mcugen.api.comparison import DEFAULT_TARGET, compare
from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.running import counting, input_option, json_option, keep_state_option, normalization_options
from mcugen.errors import BudgetError, ModelError
from mcugen.report.comparison import comparison_page, print_comparison
from mcugen.report.terminal import progress, warn
from mcugen.verify.files import write_whole


@commands.command("compare")
@build_options(DEFAULT_TARGET)
@click.argument("other_model", type=click.Path(path_type=Path))
@input_option
@normalization_options
@keep_state_option
@json_option
@click.option("--html", type=click.Path(path_type=Path), help="Also write a page that draws the error by layer.")
def compare_command(
    model: Path,
    other_model: Path,
    input_files: tuple[Path, ...],
    mean: list[float] | None,
    std: list[float] | None,
    keep_state: bool,
    as_json: bool,
    html: Path | None,
    **options: Any,
) -> None:
    """Run two models on the same inputs, and show where they differ."""
    paths, builds = (model, other_model), []
    with progress("Compiling the models") as show:
        for path in paths:
            try:
                builds.append(compile_model(path, **options))
            except (ModelError, BudgetError) as error:
                raise type(error)(f"{path}: {error}") from None
        a, b = builds
        report = compare(a, b, input_files or None, mean=mean, std=std, keep_state=keep_state, progress=counting(show))
    if html:
        write_whole(html, comparison_page(report).encode())
    if as_json:
        print(json.dumps(report, indent=1))
    else:
        print_comparison(report)
    for path, build in zip(paths, builds, strict=True):
        for warning in build.manifest["warnings"]:
            warn(f"{path}: {warning}")
    for warning in report["warnings"]:
        warn(warning)

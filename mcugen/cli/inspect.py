"""mcugen inspect."""

import json
from pathlib import Path
from typing import Any

import click

from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.running import json_option
from mcugen.report.inspection import inspection, print_inspection
from mcugen.report.page import render_page
from mcugen.report.summary import print_warnings
from mcugen.report.terminal import progress
from mcugen.verify.files import write_whole


@commands.command()
@build_options("host")
@json_option
@click.option("--html", type=click.Path(path_type=Path), help="Also write a page with a picture of the arena.")
def inspect(as_json: bool, html: Path | None, **options: Any) -> None:
    """Show a model's ports, layers, kernels, RAM and flash."""
    with progress("Compiling the model"):
        build = compile_model(**options)
    report = inspection(build)
    if html:
        write_whole(html, render_page(report).encode())
    if as_json:
        print(json.dumps(report, indent=1))
    else:
        print_inspection(build, report)
    print_warnings(build)

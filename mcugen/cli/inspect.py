"""mcugen inspect."""

import json
from pathlib import Path
from typing import Any

import click

from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.running import json_option
from mcugen.errors import ModelError
from mcugen.frontend import load_bytes, read_model, select
from mcugen.report.contents import contents, print_contents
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
    """Show a model's ports, layers, kernels, RAM and flash, and its signatures and tensors."""
    path = options["model"]
    options |= {"model": load_bytes(path), "name": options["name"] or path.stem}  # a pipe can be read only once
    choices = contents(select(read_model(options["model"]), options["signature"], ()))
    try:
        with progress("Compiling the model"):
            build = compile_model(**options)
    except ModelError:
        if not as_json:
            print_contents(choices)  # where to cut matters most for a model that is refused
        raise
    report = inspection(build) | choices
    if html:
        write_whole(html, render_page(report).encode())
    if as_json:
        print(json.dumps(report, indent=1))
    else:
        print_inspection(build, report)
        print_contents(report)
    print_warnings(build)

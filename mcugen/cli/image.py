"""mcugen image."""

from pathlib import Path
from typing import Any

from mcugen.api.check import check_build
from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.running import cflags_option
from mcugen.cli.writing import TURNED_OFF, check_option, folder_option
from mcugen.report.image import print_image_summary
from mcugen.report.terminal import progress, warn


@commands.command()
@build_options()
@folder_option
@cflags_option
@check_option
def image(output: Path | None, cflags: list[str], check: bool, **options: Any) -> None:
    """Link a model into one file that firmware loads at run time."""
    with progress("Compiling the model") as show:
        build = compile_model(**options)
        show("Linking the image")
        result = build.image(cflags=cflags)
        show("Checking the C")
        verdict = check_build(build) if check else TURNED_OFF
    folder = output or Path("generated", build.name)
    result.write(folder)
    print_image_summary(build, result, folder, verdict)
    if options["name"] not in (None, build.name):
        warn(f"{options['name']!r} is not safe as a name in C, so the image is named {build.name}")

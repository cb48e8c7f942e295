"""mcugen profile."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcugen.api.profile import profile
from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.running import cflags_option, input_option, json_option, read_runs, timeout_option
from mcugen.report.inspection import layer_title
from mcugen.report.summary import print_heading, print_warnings
from mcugen.report.terminal import print_facts, print_table, progress
from mcugen.verify.inputs import varied_inputs


@commands.command("profile")
@build_options()
@input_option
@cflags_option
@timeout_option
@json_option
def profile_command(
    input_files: tuple[Path, ...], cflags: list[str], timeout: float, as_json: bool, **options: Any
) -> None:
    """Measure instructions by layer, flash and stack in QEMU."""
    with progress("Compiling the model") as show:
        build = compile_model(**options)
        runs = read_runs(build, input_files) if input_files else varied_inputs(build._program.graph, 1)
        result = profile(build, runs[0], cflags, timeout, show)
    if as_json:
        print(json.dumps(result, indent=1))
    else:
        print_heading(build)
        _print_profile(result)
    print_warnings(build)


def _print_profile(result: Mapping[str, Any]) -> None:
    arena, state, stack, flash = (result[f"{part}_size"] for part in ("arena", "state", "stack", "flash"))
    print_facts(
        [
            ("Run", f"{result['instructions']:,} instructions in QEMU (not cycles), {result['macs']:,} MACs"),
            ("RAM", f"{arena + state + stack:,} bytes: arena {arena:,} + state {state:,} + stack {stack:,}"),
            ("Flash", f"{flash:,} bytes as linked, {result['constant_size']:,} of them constants"),
            ("Compiler", result["compiler"]),
            ("", " ".join(result["flags"])),
        ]
    )
    print()
    numbers = ["MACs", "Instructions", "Per MAC", "Share"]
    rows = [
        (
            index,
            layer_title(layer),
            layer["kernel"],
            layer["macs"] or "",
            layer["instructions"],
            f"{layer['instructions'] / layer['macs']:.2f}" if layer["macs"] else "",
            f"{layer['share']:.1%}",
        )
        for index, layer in enumerate(result["layers"])
    ]
    print_table(["#", "From", "Kernel", *numbers], rows, numeric=["#", *numbers], spare=["Per MAC"])

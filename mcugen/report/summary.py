"""The few lines that say what a build needs and gives."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mcugen.api import Build
from mcugen.api.check import Checked, NotChecked
from mcugen.report.sliding import slide_facts
from mcugen.report.terminal import counted, print_facts, warn


def print_summary(
    build: Build, folder: str | PathLike[str] | None = None, check: Checked | NotChecked | None = None
) -> None:
    """Facts go to standard output and warnings to standard error. `folder` is where the files were written."""
    print_heading(build)
    print_facts(summary_facts(build.manifest))
    if check is not None:
        print_facts([check_fact(check)])
    if folder is not None:
        entries = dict.fromkeys("".join(file.partition("/")[:2]) for file in build.files)
        print_facts([("Files", f"{Path(folder)}: {', '.join(entries)}")])
    print_warnings(build)


def check_fact(check: Checked | NotChecked) -> tuple[str, str]:
    if isinstance(check, NotChecked):
        return "Not checked", check.reason
    fact = f"on this computer, every layer of the C matches the model in {counted(check.runs, 'run')}"
    return "Checked", fact + ", with a stand-in for your own operators" * check.stood_in


def print_heading(build: Build) -> None:
    print(f"{build.name} for {build.manifest['target']}")


def print_warnings(build: Build) -> None:
    for warning in build.manifest["warnings"]:
        warn(warning)


def summary_facts(manifest: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Labels and their text. An empty label continues the one before it."""
    arena, state = manifest["arena_size"], manifest["state_size"]
    constants, code = manifest["constant_size"], manifest["code_size_estimate"]
    yield "RAM", f"{arena + state:,} bytes: arena {arena:,} + state {state:,}"
    yield "Flash", f"about {constants + code:,} bytes: constants {constants:,} (exact) + code {code:,} (estimated)"
    yield "Time", f"about {describe_time(manifest['cycles_estimate'], manifest)} (estimated)"
    yield from _int8_facts(manifest)
    for side in ("input", "output"):
        for index, port in enumerate(manifest[f"{side}s"]):
            yield f"{side.capitalize()} {index}", describe_port(port)
            if port["folded_from"] == "uint8":
                yield "", "the model has uint8 here: XOR each byte with 0x80, or build with --io keep"
            if port["could_fold"]:
                conversion = "QUANTIZE" if side == "input" else "DEQUANTIZE"
                yield "", f"stays float, since a transpose or reshape hides its {conversion}: --io integer folds it"
    yield from slide_facts(manifest)
    transposes = manifest["transposes"]
    yield "Transposes", f"{transposes['model']} in the model, {manifest['runtime_transposes']} at run time"
    for survivor in transposes["survivors"]:
        yield "", f"{', '.join(survivor['from']) or 'added'}: {survivor['reason']}"


def _int8_facts(manifest: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Where all weighted layers are float, int8 tensors and weights would take a quarter of the room."""
    weighted = [layer["output"] for layer in manifest["layers"] if layer["macs"]]
    if weighted and all(output.startswith("float32") for output in weighted):
        sizes = manifest["arena_size"] + manifest["state_size"], manifest["constant_size"]
        ram, flash = (round(size * 3 // 4, 2 - len(str(size * 3 // 4))) for size in sizes)
        yield "Float", f"an int8 export would save about {ram:,} bytes of RAM and {flash:,} of flash, and run faster"


def describe_time(cycles: int, report: Mapping[str, Any], digits: int | None = 3) -> str:
    """On the report's part. An estimate shows few `digits`, so that it claims no more than it knows."""
    shown = cycles if digits is None else round(cycles, digits - len(str(cycles)))
    milliseconds = np.format_float_positional(cycles / report["megahertz"] / 1000, 3, fractional=False, trim="-")
    return f"{shown:,} cycles, {milliseconds} ms on {report['part']} at {report['megahertz']} MHz"


def describe_port(port: Mapping[str, Any]) -> str:
    parts = [f"{port['dtype']}[{'x'.join(map(str, port['shape']))}] {port['layout'] or ''}".strip()]
    if port["scale"] is not None:
        parts += [f"scale {np.float32(port['scale'])!s}", f"zero point {port['zero_point']}"]
    if port["folded_from"]:
        parts.append(f"folded from {port['folded_from']}")
    return f'"{port["signature_name"] or port["name"]}": {", ".join(parts)}'

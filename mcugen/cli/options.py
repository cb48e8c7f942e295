"""The options of every command that compiles a model."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

import mcugen
from mcugen.lower import OPTIMIZE_MODES

Command = TypeVar("Command", bound=Callable[..., None])


def size(text: str) -> int:
    """Bytes, such as 20000, 48K or 1.5MiB. K is 1024."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([km]?)(?:i?b)?", text.strip().lower().replace("_", ""))
    if not match:
        raise click.BadParameter(f"{text!r} is not a size. Write bytes, as in 20000, 48K or 1M.")
    return int(float(match[1]) * {"": 1, "k": 1 << 10, "m": 1 << 20}[match[2]])


def build_options(default_target: str | None = None) -> Callable[[Command], Command]:
    """Adds MODEL and the build options. The command hands them to `compile_model`."""
    target: dict[str, Any] = {"default": default_target} if default_target else {"required": True}
    options = [
        click.argument("model", type=click.Path(path_type=Path)),
        click.option("--target", help="The processor; see `mcugen targets`.", show_default=True, **target),
        click.option("--name", help="The prefix of files and C names. Default: the model file's stem."),
        click.option("--io", type=click.Choice(["fold", "keep"]), default="fold", help="Fold float and uint8 edges."),
        click.option("--optimize", type=click.Choice(OPTIMIZE_MODES), default="balanced", show_default=True),
        click.option("--max-ram", type=size, help="Limit for arena + state, such as 48K."),
        click.option("--max-flash", type=size, help="Limit for constants + estimated code."),
        click.option(
            "--ports",
            type=click.Choice(["arena", "external"]),
            default="arena",
            help="Keep inputs and outputs in the arena, or in the caller's own buffers.",
        ),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def compile_model(model: Path, **options: Any) -> mcugen.Build:
    return mcugen.compile(model, **options)

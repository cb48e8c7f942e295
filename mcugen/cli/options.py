"""The options of every command that compiles a model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

import mcugen
from mcugen.lower import OPTIMIZE_MODES
from mcugen.passes import DATA_LAYOUTS

Command = TypeVar("Command", bound=Callable[..., None])


def _layouts(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    layouts: dict[str, list[str]] = {}
    for text in texts:
        operator, equals, values = text.replace(" ", "").partition("=")
        if not equals:
            raise click.BadParameter(f"{text!r} names no operator. Write OP=DATA[,KERNEL], as in conv2d=NCHW,default.")
        if layouts.setdefault(operator, values.split(",")) != values.split(","):
            raise click.BadParameter(f"two different layouts are given for {operator}. Keep one.")
    return layouts


def build_options(default_target: str | None = None) -> Callable[[Command], Command]:
    """Adds MODEL and the build options. The command hands them to `compile_model`."""
    target: dict[str, Any] = {"default": default_target} if default_target else {"required": True}
    options = [
        click.argument("model", type=click.Path(path_type=Path)),
        click.option("--target", help="The processor; see `mcugen targets`.", show_default=True, **target),
        click.option("--part", metavar="NAME", help="The memory and clock to tune for; see `mcugen targets`."),
        click.option("--name", help="The prefix of files and C names. Default: the model file's stem."),
        click.option("--signature", metavar="NAME", help="The signature to compile. Default: the first subgraph."),
        click.option(
            "--cut",
            multiple=True,
            metavar="TENSOR",
            help="Make this an output: a name, or '#8' for operator 8's result. May be repeated.",
        ),
        click.option(
            "--io",
            type=click.Choice(["fold", "integer", "keep"]),
            default="fold",
            help="Fold float and uint8 edges; integer also through transposes.",
        ),
        click.option("--optimize", type=click.Choice(OPTIMIZE_MODES), default="balanced", show_default=True),
        click.option("--max-ram", metavar="SIZE", help="Limit for arena + state, such as 48K."),
        click.option("--max-flash", metavar="SIZE", help="Limit for constants + estimated code."),
        click.option(
            "--ports",
            type=click.Choice(["arena", "external"]),
            default="arena",
            help="Keep inputs and outputs in the arena, or in the caller's own buffers.",
        ),
        click.option(
            "--layout",
            "desired_layouts",
            multiple=True,
            callback=_layouts,
            metavar="OP=DATA[,KERNEL]",
            help="Fix an operator's layouts, such as conv2d=NCHW,OIHW or max_pool2d=NCHW. May be repeated.",
        ),
        click.option("--input-layout", type=click.Choice(DATA_LAYOUTS), help="Default: the model's own order."),
        click.option("--output-layout", type=click.Choice(DATA_LAYOUTS), help="Default: the model's own order."),
        click.option("--slide", type=int, metavar="N", help="Input 0 is a window in time: take its newest N entries."),
        click.option("--slide-axis", type=int, metavar="A", help="The time axis. Default: the first longer than 1."),
        click.option("--custom", multiple=True, metavar="OPERATOR", help="Call your C for it. May be repeated."),
        click.option(
            "--custom-source",
            "custom_sources",
            type=click.Path(path_type=Path),
            multiple=True,
            metavar="FILE",
            help="A .c or .h file of that C, for commands that run the model. May be repeated.",
        ),
        click.option("--passes", metavar="A,B,C|none", help="Run exactly these passes; see `mcugen passes`."),
        click.option("--trace-passes", is_flag=True, help="Print each pass's time and what it changed."),
        click.option(
            "--dump-ir", type=click.Path(path_type=Path), metavar="DIR", help="Write the graph after each pass."
        ),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def compile_model(model: Path | bytes, **options: Any) -> mcugen.Build:
    return mcugen.compile(model, **options)

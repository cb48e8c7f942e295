"""Text, tables and progress. rich is imported only when it is used, which keeps `mcugen build` quick to start."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

_PIPE_WIDTH = 10_000  # a table in a pipe or a log is never wrapped


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a model can neither steer the terminal nor fake a line."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def shortened(name: str, length: int) -> str:
    """A tensor's name. The converter joins the names of fused operators with ";", and the first is the most telling."""
    first = name if len(name) <= length else name.split(";")[0] or name
    return first if len(first) <= length else f"...{first[len(first) + 3 - length :]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def warn(message: str) -> None:
    with suppress(OSError):  # a warning matters even where standard output is lost
        sys.stdout.flush()
    print(f"mcugen: warning: {printable(message)}", file=sys.stderr)


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    for label, text in facts:
        print(f"  {label:<11} {printable(text)}")


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], numeric: Collection[str] = (), spare: Sequence[str] = ()
) -> None:
    """The columns in `numeric` are set flush right. Those in `spare` are left out, in turn, on a narrow terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    cells = [[f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row] for row in rows]
    columns = {heading: column for heading, *column in zip(headings, *cells, strict=True)}
    for heading in spare:
        if sum(max(map(len, [name, *column])) + 2 for name, column in columns.items()) - 2 > console.width:
            del columns[heading]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in columns:
        is_number = heading in numeric
        table.add_column(heading, justify="right" if is_number else "left", no_wrap=is_number, overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, row))
    console.print(table)


@contextmanager
def progress(first_stage: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner on a terminal, and nothing in a pipe. Yields a function that names the next stage."""
    if not sys.stderr.isatty():
        yield lambda stage: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(printable(first_stage))) as status:

        def show(stage: str) -> None:
            status.update(Text(printable(stage)))

        yield show

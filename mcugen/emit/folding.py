"""Breaks long lines of C."""

import re
from collections.abc import Iterator

_WIDTH = 120
_HANGING = " " * 8
_SHORTEST_PIECE = 40
_KEPT_WHOLE = ("#", "/*", "*", '"')  # directives, comments and assembly
_BREAKS = re.compile(r'"[^"]*"|[(\[]|[)\]]|(?<=[,;]) |(?<= =) | (?=(?:[-+|&?:]|&&|\|\||<<|>>) )')


def folded(code: str) -> str:
    """Every continuation has the same indent, so arguments never form a staircase."""
    return "\n".join(piece for line in code.split("\n") for piece in _pieces(line))


def _pieces(line: str) -> Iterator[str]:
    if len(line) > _WIDTH and not line.lstrip().startswith(_KEPT_WHOLE) and not line.endswith("\\"):
        indent = line[: len(line) - len(line.lstrip())] + _HANGING
        while len(line) > _WIDTH and (at := _best_break(line, len(indent))):
            yield line[:at]
            line = indent + line[at + 1 :]
    yield line


def _best_break(line: str, indent: int) -> int:
    """The last of the spaces that lie in the fewest brackets, or 0. One that leaves a short piece is a last resort."""
    depth, choices = 0, []
    for match in _BREAKS.finditer(line):
        depth += (match[0] in "([") - (match[0] in ")]")
        if match[0] == " " and indent <= match.start() <= _WIDTH:
            choices.append((match.start() >= indent + _SHORTEST_PIECE, -depth, match.start()))
    return max(choices)[-1] if choices else 0

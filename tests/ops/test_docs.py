"""Keeps the table in docs/operators.md equal to the code. Run this file with python to write the table anew."""

import re
from pathlib import Path

import mcugen.frontend.converters  # noqa: F401 (fills CONVERTERS)
from mcugen.frontend.call import ANY_TYPE, CONVERTERS

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
HEADER = "| Operator | Types | Options |\n|---|---|---|\n"


def row(name, converter):
    types = "any" if set(converter.types) in (set(ANY_TYPE), set()) else ", ".join(converter.types)
    return f"| `{name}` | {types} | {converter.options} |\n"


def current_page():
    table = HEADER + "".join(row(*entry) for entry in sorted(CONVERTERS.items()))
    page, count = re.subn(re.escape(HEADER) + r"(\|.*\n)*", lambda _: table, PAGE.read_text(encoding="utf-8"))
    assert count == 1
    return page


def test_the_table_lists_what_the_code_converts():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "run: python tests/ops/test_docs.py"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")

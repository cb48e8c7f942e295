"""The Jinja environment, and the C helpers that code gets by mentioning them."""

import re
from functools import cache

import jinja2

from mcugen.codegen import spelling
from mcugen.emit import text
from mcugen.emit.names import signature
from mcugen.ir import limits
from mcugen.resources import TEMPLATES

_HELPER_NAME = re.compile(r"\b(?:mg|MG)_\w+")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(
        c_type=spelling.c_type,
        c_float=spelling.c_float,
        c_number=spelling.c_number,
        c_string=text.c_string,
        comment=text.comment_text,
        initializer=text.initializer,
        limits=limits,
        needs_math=text.needs_math,
        signature=signature,
    )
    return environment


def render(template: str, /, **context: object) -> str:
    return _environment().get_template(f"{template}.j2").render(context)


@cache
def _helpers() -> dict[str, str]:
    """Each file of templates/helpers is a run of helpers. A line `//: NAME ...` starts one and says what it defines."""
    helpers = {}
    for path in sorted((TEMPLATES / "helpers").glob("*.c")):
        for section in path.read_text(encoding="utf-8").split("//: ")[1:]:
            names, code = section.split("\n", 1)
            helpers.update(dict.fromkeys(names.split(), code.strip()))
    return helpers


def helpers_for(code: str) -> list[str]:
    """The helpers that `code` needs, each after those that it needs itself."""
    seen: set[str] = set()
    ordered: list[str] = []

    def visit(source: str) -> None:
        for name in sorted(set(_HELPER_NAME.findall(source))):
            if (helper := _helpers().get(name)) and helper not in seen:
                seen.add(helper)
                visit(helper)
                ordered.append(helper)

    visit(code)
    return ordered

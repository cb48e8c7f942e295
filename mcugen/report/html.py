"""Pages with no script and nothing to fetch."""

from pathlib import Path

import jinja2

from mcugen.report.terminal import printable


def render_html(template: str, /, **context: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, printable=printable)
    return environment.get_template(f"{template}.html.j2").render(context)

"""An inspection as one HTML page, with no script and nothing to fetch."""

from pathlib import Path
from typing import Any

import jinja2

from mcugen.report.inspection import inspection_facts, layer_title
from mcugen.report.terminal import printable

_WIDTH, _HEIGHT = 900, 320  # of the plot, without its axes
_MOST_TIME_LABELS = 24


def render_page(report: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(number="{:,}".format, printable=printable, title=layer_title)
    template = environment.from_string(Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8"))
    return template.render(report=report, facts=inspection_facts(report), chart=_arena_chart(report))


def _arena_chart(report: dict[str, Any]) -> dict[str, Any]:
    """Time runs across, in a column for each layer and one each for before and after the run. Addresses run up."""
    count, size = len(report["layers"]), report["arena_size"]
    column = _WIDTH / (count + 2)

    def x(time: float) -> float:
        return round((time + 1) * column, 2)

    def y(offset: int) -> float:
        return float(round(_HEIGHT * (1 - offset / size), 2))

    def kind(buffer: dict[str, Any]) -> str:
        if buffer["first"] < 0 or buffer["last"] >= count:
            return "port"
        return "scratch" if buffer["name"] == "scratch" else "tensor"

    boxes = [
        {
            **buffer,
            "kind": kind(buffer),
            "x": x(buffer["first"]),
            "y": y(buffer["offset"] + buffer["size"]),
            "width": x(buffer["last"] - buffer["first"]),
            "height": max(y(size - buffer["size"]), 1),
        }
        for buffer in report["buffers"]
    ]
    stride = _round_step(count, _MOST_TIME_LABELS)
    return {
        "width": _WIDTH,
        "height": _HEIGHT,
        "column": x(0),
        "boxes": boxes,
        "peaks": list(map(x, report["peak"]["layers"])),
        "times": [(x(time + 0.5), time) for time in range(0, count, stride)],
        "offsets": [(y(offset), offset) for offset in (*range(0, int(size * 0.94), _round_step(size, 8)), size)],
    }


def _round_step(extent: int, most_marks: int) -> int:
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    return int(next(step for step in steps if step * most_marks >= extent))

"""An inspection as one HTML page, with no script and nothing to fetch."""

from typing import Any

from mcugen.report.html import render_html
from mcugen.report.inspection import inspection_facts, layer_title
from mcugen.report.terminal import printable, shortened

_WIDTH, _HEIGHT = 900, 320  # of the plot, without its axes
_MOST_TIME_LABELS = 24
_LETTER_WIDTH, _LINE_HEIGHT = 6.1, 12  # of a box's label
_SHORTEST_LABEL = 7


def render_page(report: dict[str, Any]) -> str:
    facts, chart = inspection_facts(report), _arena_chart(report)
    return render_html("page", report=report, facts=facts, chart=chart, layer_title=layer_title)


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
        return "scratch" if buffer["type"] == "scratch" else "tensor"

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
        "labels": _labels(boxes),
        "peaks": list(map(x, report["peak"]["layers"])),
        "times": [(x(time + 0.5), time) for time in range(0, count, stride)],
        "offsets": [(y(offset), offset) for offset in (*range(0, int(size * 0.94), _round_step(size, 8)), size)],
    }


def _labels(boxes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each lies along its box's longer side, where it has room and covers no label of a larger box."""
    labels: list[dict[str, Any]] = []
    for box in sorted(boxes, key=lambda box: -box["width"] * box["height"]):
        length, breadth = sorted((box["width"], box["height"]), reverse=True)
        letters = int(length / _LETTER_WIDTH) - 1
        if letters < _SHORTEST_LABEL or breadth < _LINE_HEIGHT:
            continue
        text, is_upright = shortened(printable(box["name"]), letters), box["height"] > box["width"]
        extent = len(text) * _LETTER_WIDTH, _LINE_HEIGHT
        width, height = reversed(extent) if is_upright else extent
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        if not any(
            abs(x - other["x"]) < (width + other["width"]) / 2 and abs(y - other["y"]) < (height + other["height"]) / 2
            for other in labels
        ):
            labels.append({"text": text, "x": x, "y": y, "width": width, "height": height, "is_upright": is_upright})
    return labels


def _round_step(extent: int, most_marks: int) -> int:
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    return int(next(step for step in steps if step * most_marks >= extent))

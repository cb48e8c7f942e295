"""Two models side by side, for the terminal and as a page."""

from collections.abc import Iterator
from typing import Any

from mcugen.report.html import render_html
from mcugen.report.summary import describe_time
from mcugen.report.terminal import print_facts, print_table, shortened

_LONGEST_NAME = 32  # of a tensor in the terminal
_NUMBERS = ["Error", "Own error", "Largest", "Clipped"]


def print_comparison(report: dict[str, Any]) -> None:
    a, b = report["models"]
    print(f"{a['name']} (A) against {b['name']} (B) for {_targets(report)}")
    print_facts([*_facts(report), *_cost_facts(report)])
    if report["layers"]:
        print()
        rows = [
            (_title(layer), shortened(layer["tensors"][0], _LONGEST_NAME), *_cells(layer)) for layer in report["layers"]
        ]
        print_table(["Operator", "Tensor in A", "Shape", *_NUMBERS], rows, _NUMBERS, spare=["Shape", "Tensor in A"])


def comparison_page(report: dict[str, Any]) -> str:
    longest = max((x[key] or 0 for x in report["layers"] for key in ("relative_error", "own_error")), default=0) or 1
    rows = [
        {
            "title": _title(layer),
            "tensors": layer["tensors"],
            "cells": _cells(layer),
            "bar": 100 * (layer["relative_error"] or 0) / longest,
            "own_bar": 100 * (layer["own_error"] or 0) / longest,
        }
        for layer in report["layers"]
    ]
    costs = [(label, texts, [100 * x / (max(values) or 1) for x in values]) for label, values, texts in _costs(report)]
    return render_html(
        "comparison", report=report, targets=_targets(report), facts=_facts(report), costs=costs, rows=rows
    )


def _targets(report: dict[str, Any]) -> str:
    return " and ".join(dict.fromkeys(model["target"] for model in report["models"]))


def _costs(report: dict[str, Any]) -> Iterator[tuple[str, list[float], list[str]]]:
    """A label, the figures of A and B, and their texts."""
    models = report["models"]
    yield "RAM", [model["ram"] for model in models], [f"{model['ram']:,} bytes" for model in models]
    yield "Flash", [model["flash"] for model in models], [f"about {model['flash']:,} bytes" for model in models]
    times = [f"about {describe_time(model['cycles_estimate'], model)}" for model in models]
    yield "Time", [model["cycles_estimate"] / model["megahertz"] for model in models], times


def _facts(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Inputs", f"{report['count']:,}"
    for index, output in enumerate(report["outputs"]):
        agreement = "" if output["agreement"] is None else f"{output['agreement']:.1%} agree; "
        sizes = f"RMS {_number(output['rms_error'])}, largest {_number(output['max_error'])}"
        yield f"Output {index}", f'"{output["name"]}": {agreement}error {_percent(output["relative_error"])} ({sizes})'
    if not report["layers"]:
        yield "Layers", "no two have the same operator and shape"
    elif report["worst_layer"] is not None:
        worst = report["layers"][report["worst_layer"]]
        yield "Worst layer", f"{_title(worst)} has the largest error of its own, {_percent(worst['own_error'])}"


def _title(layer: dict[str, Any]) -> str:
    a, b = layer["operators"]
    return str(a) if a == b else f"{a} (#{b.rpartition('#')[2]} in B)"


def _cells(layer: dict[str, Any]) -> list[str]:
    return [
        "x".join(map(str, layer["shape"])),
        _percent(layer["relative_error"]),
        _percent(layer["own_error"]),
        _number(layer["max_error"]),
        _percent(layer["clipped"]) if layer["clipped"] else "",
    ]


def _percent(share: float | None) -> str:
    return "not finite" if share is None else f"{share:.2%}"


def _number(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.3g}"


def _cost_facts(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for label, (a, b), (text_a, text_b) in _costs(report):
        yield label, f"A: {text_a}"
        yield "", f"B: {text_b}" + (f" ({b / a - 1:+.1%})" if a and a != b else "")

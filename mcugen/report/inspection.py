"""Everything that is known of a build without running it."""

from collections.abc import Iterable
from typing import Any

from mcugen.api import Build
from mcugen.lower import Program
from mcugen.passes.instruments import NO_CHANGE
from mcugen.report.buffers import layer_tensors, named_buffers
from mcugen.report.summary import print_heading, summary_facts
from mcugen.report.terminal import print_facts, print_table, shortened

_LISTED_BUFFERS = 5  # of those at the peak
_LONGEST_NAME = 48


def inspection(build: Build) -> dict[str, Any]:
    """The manifest, with the cost of each layer, the arena's buffers, and the operators that need no layer."""
    program, imported = build._program, build._imported
    in_use, tensors = _bytes_in_use(program), layer_tensors(build)
    cycles = sum(program.cycles) or 1
    computed = {origin for layer in program.layers for origin in layer.node.origins}
    layers = [
        {
            **entry,
            "tensor": tensors[layer.index],
            "constant_size": layer.candidate.constant_size,
            "arena_in_use": in_use[layer.index],
            "estimated_share": round(layer.cycles / cycles, 4),
        }
        for entry, layer in zip(build.manifest["layers"], program.layers, strict=True)
    ]
    most = max((layer["arena_in_use"] for layer in layers), default=program.arena_size)
    return {
        **build.manifest,
        "layers": layers,
        "macs": sum(layer.macs for layer in program.layers),
        "model_macs": sum(node.macs for node in imported.graph.nodes),
        "model_operators": len(imported.operators),
        "removed": [str(origin) for origin in imported.operators if origin not in computed],
        "peak": {"size": most, "layers": [layer.index for layer in program.layers if in_use[layer.index] == most]},
        "buffers": named_buffers(build, tensors),
    }


def inspection_facts(report: dict[str, Any]) -> Iterable[tuple[str, str]]:
    yield from summary_facts(report)
    yield "Layers", f"{len(report['layers']):,}, from {report['model_operators']:,} operators"
    yield "MACs", f"{report['macs']:,}; the model has {report['model_macs']:,}"
    if peak := report["peak"]["layers"]:
        where = f"layer{'s' * (len(peak) > 1)} {_some(list(map(str, peak)))}"
        yield "RAM peak", f"{report['peak']['size']:,} bytes of the arena in use, at {where}"
        alive = (buffer for buffer in report["buffers"] if buffer["first"] <= peak[0] <= buffer["last"])
        for buffer in sorted(alive, key=lambda buffer: -buffer["size"])[:_LISTED_BUFFERS]:
            yield "", f"{buffer['size']:,} bytes: {describe_buffer(buffer, _LONGEST_NAME)}"
    if report["removed"]:
        yield "Removed", _some(report["removed"])
    changes = [f"{step['name']}: {step['change']}" for step in report["passes"] if step["change"] != NO_CHANGE]
    for number, change in enumerate(changes):
        yield "" if number else "Passes", change


def print_inspection(build: Build, report: dict[str, Any]) -> None:
    print_heading(build)
    print_facts(inspection_facts(report))
    print()
    numbers = ["MACs", "Constants", "Arena", "Cycles (est.)", "Share"]
    rows = [
        (
            index,
            layer_title(layer),
            layer["kernel"],
            layer["output"],
            layer["macs"] or "",
            layer["constant_size"] or "",
            layer["arena_in_use"],
            layer["cycles_estimate"],
            f"{layer['estimated_share']:.1%}",
        )
        for index, layer in enumerate(report["layers"])
    ]
    print_table(
        ["#", "From", "Kernel", "Output", *numbers],
        rows,
        numeric=["#", *numbers],
        spare=["Output", "Constants", "MACs"],
    )


def layer_title(layer: dict[str, Any]) -> str:
    return ", ".join(layer["from"]) or str(layer["operator"])


def describe_buffer(buffer: dict[str, Any], longest_name: int) -> str:
    if buffer["name"] == buffer["type"]:
        return str(buffer["type"])
    return f"{shortened(buffer['name'], longest_name)} ({buffer['type']})"


def _some(words: list[str], most: int = 8) -> str:
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def _bytes_in_use(program: Program) -> list[int]:
    """For each layer. Bytes that an output shares with an input count once."""
    count = len(program.layers)
    totals, ends = [0] * count, [0] * count
    for buffer, offset in sorted(program.buffers.items(), key=lambda entry: entry[1]):
        for time in range(max(buffer.first, 0), min(buffer.last + 1, count)):
            end = max(ends[time], offset + buffer.size)
            totals[time] += end - max(ends[time], offset)
            ends[time] = end
    return totals

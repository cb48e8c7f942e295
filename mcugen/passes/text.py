"""A graph, and the change between two graphs, as text."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import MISSING, fields, is_dataclass

import numpy as np

from mcugen.ir import Control, Graph, Node, Port, all_nodes

HEADING = "# mcugen graph, format 1"
_MOST_VALUES = 8


def graph_text(graph: Graph) -> str:
    """One line for each node, with the attributes that differ from their defaults."""
    return "\n".join([HEADING, *_lines(graph)]) + "\n"


def _lines(graph: Graph) -> list[str]:
    names = {node: f"%{index}" for index, node in enumerate(graph.nodes)}

    def port(side: str, port: Port) -> str:
        return " ".join(filter(None, [side, names[port.node], ascii(port.name), port.layout]))

    def lines(node: Node) -> Iterator[str]:
        arguments = [names[source] for source in node.inputs] + list(_attributes(node.op))
        origins = f"  # {', '.join(map(str, node.origins))}" if node.origins else ""
        yield f"{names[node]}: {node.type} = {node.op.name}({', '.join(arguments)}){origins}"
        for region in node.op.regions if isinstance(node.op, Control) else ():
            yield from ("    region", *(f"        {text}" for text in _lines(region)))

    return [
        *(port("input", each) for each in graph.inputs),
        *(text for node in graph.nodes for text in lines(node)),
        *(port("output", each) for each in graph.outputs),
        *(f"state {names[state.current]} <- {names[state.next]} {state.name!a}" for state in graph.states),
        *(f"unused {names[node]}" for node in graph.unused),
    ]


def _attributes(value: object) -> Iterator[str]:
    for field in fields(value) if is_dataclass(value) else ():
        its = getattr(value, field.name)
        if field.name not in ("type", "regions") and (field.default is MISSING or _text(its) != _text(field.default)):
            yield f"{field.name}={_text(its)}"


def _text(value: object) -> str:
    if isinstance(value, np.ndarray):
        is_short = value.size <= _MOST_VALUES
        return str(value.ravel().tolist()) if is_short else f"{value.dtype}[{'x'.join(map(str, value.shape))}]"
    if isinstance(value, tuple):
        more = [f"... {len(value)} in all"] * (len(value) > _MOST_VALUES)
        return f"[{', '.join([*map(_text, value[:_MOST_VALUES]), *more])}]"
    return f"{{{', '.join(_attributes(value))}}}" if is_dataclass(value) else str(value)


def change_text(before: Graph, after: Graph) -> str:
    """Empty if the two are the same."""
    if before is after or _structure(before) == _structure(after):
        return ""
    counts = Counter(node.op.name for node, _ in all_nodes(after) if node.inputs)
    counts.subtract(node.op.name for node, _ in all_nodes(before) if node.inputs)
    parts = [f"{count:+} {name}" for name, count in sorted(counts.items()) if count]
    if saved := sum(node.macs for node in before.nodes) - sum(node.macs for node in after.nodes):
        parts.append(f"{-saved:+,} MACs")
    ports = zip(before.inputs + before.outputs, after.inputs + after.outputs, strict=False)
    if changed := sum((old.node.type, old.layout) != (new.node.type, new.layout) for old, new in ports):
        parts.append(f"{changed} port{'s' * (changed > 1)} changed")
    return ", ".join(parts) or "operators rewritten"


def _structure(graph: Graph) -> Hashable:
    index = {node: place for place, node in enumerate(graph.nodes)}
    nodes = tuple((node.op.key, *(index[source] for source in node.inputs)) for node in graph.nodes)
    return nodes, tuple(index[node] for node in graph.results)

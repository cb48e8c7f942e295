"""NAME.json."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from mcugen.emit.estimate import estimate_warnings, time_estimate, untuned_warnings
from mcugen.ir import Port
from mcugen.lower import Layer, Program
from mcugen.passes.layout.survivors import only_reorders
from mcugen.resources import VERSION

FORMAT = 1


def manifest(program: Program, name: str, model_sha256: str) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "mcugen_version": VERSION,
        "name": name,
        "target": program.target.name,
        "model_sha256": model_sha256,
        "inputs": list(map(_port, program.graph.inputs)),
        "outputs": list(map(_port, program.graph.outputs)),
        "arena_size": program.arena_size,
        "state_size": program.state_size,
        "constant_size": program.constant_size,
        "code_size_estimate": program.code_size,
        **time_estimate(program),
        "runtime_transposes": sum(only_reorders(layer.node) for layer in program.layers),
        "slide": program.graph.sliding and asdict(program.graph.sliding),
        "warnings": [*program.graph.warnings, *untuned_warnings(program), *estimate_warnings(program)],
        "layers": list(map(_layer, program.layers)),
    }


def with_history(
    text: str, transposes: Mapping[str, object], passes: Sequence[Mapping[str, str]], warnings: Iterable[str]
) -> str:
    """The manifest's text, with what happened to the model before it became a Program."""
    facts = json.loads(text)
    facts["warnings"] += warnings
    return json.dumps({**facts, "transposes": transposes, "passes": passes}, indent=1) + "\n"


def _port(port: Port) -> dict[str, Any]:
    return {
        "name": port.name,
        "signature_name": port.signature_name,
        "dtype": str(port.node.type.dtype),
        "shape": list(port.node.type.shape),
        "layout": port.layout,
        "scale": port.quant and port.quant.scale,
        "zero_point": port.quant and port.quant.zero_point,
        "folded_from": port.folded_from,
        "could_fold": port.could_fold,
        "labels": list(port.labels) or None,
        "normalization": port.normalization and {"mean": port.normalization.mean, "std": port.normalization.std},
    }


def _layer(layer: Layer) -> dict[str, Any]:
    return {
        "operator": layer.node.op.name,
        "kernel": layer.candidate.kernel,
        "from": list(map(str, layer.node.origins)),
        "output": str(layer.node.type),
        "macs": layer.macs,
        "runs": layer.runs,
        "cycles_estimate": layer.cycles,
        "untuned": layer.candidate.untuned,
    }

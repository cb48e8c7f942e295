"""The header, the source and the manifest."""

import hashlib
import json
from typing import Any

from mcugen.emit.folding import folded
from mcugen.emit.interface import interface
from mcugen.emit.layers import Definitions
from mcugen.emit.manifest import manifest
from mcugen.emit.names import signature
from mcugen.emit.reset import reset_work
from mcugen.emit.schedule import statements, uses_arena
from mcugen.emit.templates import helpers_for, render
from mcugen.lower import Program
from mcugen.resources import VERSION

_HASH_MARK = "\0hash\0"  # stands for the hash while the text that it covers is made


def emit_files(program: Program, name: str, model_sha256: str) -> dict[str, str]:
    common = {**interface(program, name), "build_hash": _HASH_MARK}
    header = render("model.h", version=VERSION, model_sha256=model_sha256, **common)
    source = _source(program, common)
    build_hash = hashlib.sha256((header + source).encode()).hexdigest()[:8]
    facts = {"comment": signature(name), **manifest(program, name, model_sha256), "build_hash": build_hash}
    return {
        f"{name}.h": header.replace(_HASH_MARK, build_hash),
        f"{name}.c": source.replace(_HASH_MARK, build_hash),
        f"{name}.json": json.dumps(facts, indent=1) + "\n",
    }


def _source(program: Program, common: dict[str, Any]) -> str:
    definitions = Definitions(program.layers)
    run = render("run.c", uses_arena=uses_arena(program), statements=statements(program, definitions), **common)
    fills, copies = reset_work(program, definitions)
    reset = render("reset.c", fills=fills, copies=copies, **common)
    code = render("layers.c", definitions=definitions, entry_points=run + reset, **common)
    return render(
        "model.c",
        helpers=helpers_for(code + " MG_ALIGNED" * bool(definitions.arrays)),
        guards=sorted({each.routine.instruction_set.guard for each in definitions.routines}),
        data=render("constants.c", definitions=definitions, **common),
        code=folded(code),
        **common,
    )

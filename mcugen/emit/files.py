"""The header, the source and the manifest."""

import hashlib
import json
import re

from mcugen.emit.layers import Definitions
from mcugen.emit.manifest import manifest
from mcugen.emit.schedule import statements
from mcugen.emit.templates import helpers_for, render
from mcugen.lower import Program

_HASH_MARK = "\0hash\0"


def emit_files(program: Program, name: str, model_sha256: str) -> dict[str, str]:
    common = {"program": program, "name": name, "NAME": name.upper(), "build_hash": _HASH_MARK}
    header, source = render("model.h", **common), _source(program, common)
    build_hash = hashlib.sha256((header + source).encode()).hexdigest()[:8]
    return {
        f"{name}.h": header.replace(_HASH_MARK, build_hash),
        f"{name}.c": source.replace(_HASH_MARK, build_hash),
        f"{name}.json": json.dumps(manifest(program, name, model_sha256), indent=1) + "\n",
    }


def _source(program: Program, common: dict[str, object]) -> str:
    definitions = Definitions()
    run = render("run.c", statements=statements(program, definitions), **common)
    states = zip(program.states, program.graph.states, strict=True)
    resets = [
        (
            address,
            state.initial,
            None if (state.initial == state.initial.flat[0]).all() else definitions.array(f"state{i}", state.initial),
        )
        for i, (address, state) in enumerate(states)
    ]
    code = render("layers.c", definitions=definitions, **common) + render("reset.c", resets=resets, **common) + run
    data = render("constants.c", definitions=definitions, **common)
    needs_math = re.search(r"\b(NAN|INFINITY)\b", data + code) is not None
    helpers = helpers_for(code + " MG_ALIGNED" * bool(definitions.arrays))
    return render("model.c", helpers=helpers, data=data, code=code, needs_math=needs_math, **common)

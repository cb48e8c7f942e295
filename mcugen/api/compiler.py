"""The whole way from a model file to C."""

import hashlib
from os import PathLike
from pathlib import Path

from mcugen.api.build import Build
from mcugen.emit import emit_files, identifier
from mcugen.errors import UsageError
from mcugen.frontend import import_model, load_bytes, read_model
from mcugen.lower import OPTIMIZE_MODES, Goal, lower
from mcugen.passes import DEFAULT_PASSES, PassContext, run_passes
from mcugen.targets import find_target


def compile(
    model: str | PathLike[str] | bytes,
    *,
    target: str,
    name: str | None = None,
    io: str = "fold",
    optimize: str = "balanced",
    max_ram: int | None = None,
    max_flash: int | None = None,
    ports: str = "arena",
) -> Build:
    """Compile a model, given as a path or as the file's bytes. The keywords mirror the flags of `mcugen build`."""
    chosen = find_target(target)
    _check_choice("io", io, ("fold", "keep"))
    _check_choice("optimize", optimize, OPTIMIZE_MODES)
    _check_choice("ports", ports, ("arena", "external"))
    name = identifier(name or ("model" if isinstance(model, bytes) else Path(model).stem))
    content = load_bytes(model)
    imported = import_model(read_model(content))
    graph = run_passes(imported.graph, DEFAULT_PASSES, PassContext(chosen, fold_edges=io == "fold"))
    program = lower(graph, chosen, Goal(optimize, max_ram, max_flash, external_ports=ports == "external"))
    return Build(name, content, imported, program, emit_files(program, name, hashlib.sha256(content).hexdigest()))


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}")

"""The whole way from a model file to C."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from mcugen.api.build import Build
from mcugen.api.growth import growth_warnings
from mcugen.api.ranking import rank
from mcugen.api.sliding import with_slide
from mcugen.emit import emit_files, identifier
from mcugen.emit.manifest import with_history
from mcugen.errors import UsageError
from mcugen.frontend import Imported, excerpt, import_model, load_bytes, read_model, select, with_metadata
from mcugen.frontend.custom import UserOperators
from mcugen.ir import start_lineage
from mcugen.lower import OPTIMIZE_MODES, Goal, Program, lower
from mcugen.passes import (
    DATA_LAYOUTS,
    DesiredLayouts,
    Instrument,
    Pass,
    PassContext,
    check_options,
    find_passes,
    run_passes,
)
from mcugen.passes.instruments import Dump, History
from mcugen.passes.layout.ports import label_ports
from mcugen.passes.layout.survivors import only_reorders, why_it_runs
from mcugen.targets import find_target
from mcugen.verify.glue import read_custom_sources


def compile(
    model: str | PathLike[str] | bytes,
    *,
    target: str,
    part: str | None = None,
    name: str | None = None,
    signature: str | None = None,
    cut: str | Iterable[str] = (),
    custom: str | Iterable[str] = (),
    custom_sources: str | PathLike[str] | Iterable[str | PathLike[str]] = (),
    io: str = "fold",
    optimize: str = "balanced",
    max_ram: int | str | None = None,
    max_flash: int | str | None = None,
    ports: str = "arena",
    desired_layouts: Mapping[str, Sequence[str]] | None = None,
    input_layout: str | None = None,
    output_layout: str | None = None,
    slide: int | None = None,
    slide_axis: int | None = None,
    passes: str | Iterable[str | Pass] | None = None,
    instruments: Iterable[Instrument] = (),
    trace_passes: bool = False,
    dump_ir: str | PathLike[str] | None = None,
    selftest: bool = False,
    library: bool = False,
) -> Build:
    """Compile a model, given as a path or as the file's bytes. The keywords mirror the flags of `mcugen build`."""
    _check_choice("io", io, ("fold", "integer", "keep"))
    _check_choice("optimize", optimize, OPTIMIZE_MODES)
    _check_choice("ports", ports, ("arena", "external"))
    for option, layout in (("input_layout", input_layout), ("output_layout", output_layout)):
        if layout is not None:
            _check_choice(option, layout, DATA_LAYOUTS)
    layouts = DesiredLayouts.parse({} if desired_layouts is None else desired_layouts)
    context = PassContext(
        find_target(target, part), io != "keep", layouts, input_layout, output_layout, io == "integer"
    )
    goal = Goal(optimize, _size("max_ram", max_ram), _size("max_flash", max_flash), external_ports=ports == "external")
    steps, watchers = find_passes(passes), list(map(_checked_instrument, instruments))
    name = identifier(name or ("model" if isinstance(model, bytes) else Path(model).stem))

    sources = read_custom_sources(custom_sources)
    content = load_bytes(model)
    parsed = read_model(content)
    selected = select(parsed, signature, [cut] if isinstance(cut, str) else list(cut))
    declared = [custom] if isinstance(custom, str) else list(custom)

    def import_with(allows_chunks: bool) -> Imported:
        imported = import_model(selected, UserOperators(parsed, declared, name), allows_chunks)
        return with_metadata(replace(imported, graph=start_lineage(label_ports(imported.graph))), parsed, content)

    imported = import_with(allows_chunks=True)
    check_options(imported.graph, steps, context)
    context = with_slide(context, slide, slide_axis, imported.graph, steps, goal)
    if imported.has_chunks and goal.puts_memory_first:
        choices = imported, import_with(allows_chunks=False)
        imported = min(choices, key=lambda choice: rank(choice.graph, steps, context, goal))
    if dump_ir is not None:
        watchers.append(Dump(Path(dump_ir), imported.graph))
    history = History(trace_passes)
    program = lower(run_passes(imported.graph, steps, context, [*watchers, history]), context.target, goal)

    files = emit_files(program, name, hashlib.sha256(content).hexdigest())
    transposes = _transposes(imported, program, layouts, [step.name for step in steps])
    warnings = growth_warnings(program, len(content))
    files[f"{name}.json"] = with_history(files[f"{name}.json"], transposes, history.entries, warnings)
    return Build(
        name,
        excerpt(content, parsed, selected),
        imported,
        program,
        files,
        selftest=selftest,
        library=library,
        custom_sources=sources,
        max_flash=goal.max_flash,
    )


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}")


def _checked_instrument(instrument: object) -> Instrument:
    if not isinstance(instrument, Instrument):
        raise UsageError(f"{instrument!r} is no instrument. Give an instance of mcugen.experimental.Instrument.")
    return instrument


def _size(option: str, value: int | str | None) -> int | None:
    """Bytes, such as 20000, 48K or 1.5MiB. K is 1024."""
    if value is None:
        return None
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([km]?)(?:i?b)?", str(value).strip().lower().replace("_", ""))
    if not match:
        raise UsageError(f"{option} cannot be {value!r}. Write a size in bytes, as in 20000, 48K or 1M.")
    return int(float(match[1]) * {"": 1, "k": 1 << 10, "m": 1 << 20}[match[2]])


def _transposes(imported: Imported, program: Program, layouts: DesiredLayouts, passes: list[str]) -> dict[str, object]:
    survivors = [
        {"from": list(map(str, node.origins)), "reason": why_it_runs(node, region or program.graph, layouts, passes)}
        for node, region in ((layer.node, layer.region) for layer in program.layers)
        if only_reorders(node)
    ]
    return {"model": sum(origin.operator == "TRANSPOSE" for origin in imported.operators), "survivors": survivors}

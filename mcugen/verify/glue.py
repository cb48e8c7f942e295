"""The sources that join a model to firmware/harness.c."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from os import PathLike
from pathlib import Path, PurePosixPath

from mcugen.emit.interface import user_functions
from mcugen.emit.numbering import stepped_loops
from mcugen.emit.templates import render
from mcugen.errors import UsageError
from mcugen.lower import Program, Space, Step
from mcugen.resources import FIRMWARE

CUSTOM_FOLDER = "custom/"
_GUARD_BYTES = 64

_HOOKS = """\
#include "marks.h"
void glue_step_begins(void);
void glue_step_ends(int step);
#define {NAME}_BEFORE_STEP(step, layer) do {{ glue_step_begins(); METER_START(); }} while (0)
#define {NAME}_AFTER_STEP(step, layer) do {{ METER_STOP(); glue_step_ends(step); }} while (0)
#include "{source}"
"""


@dataclass(frozen=True)
class Sources:
    model: Mapping[str, bytes]  # by path
    main: str  # the one of them to compile
    harness: Mapping[str, bytes]
    custom: tuple[str, ...] = ()  # the user's sources among those, to compile with them


@dataclass(frozen=True)
class _Memory:
    """Offsets in the harness's block of memory."""

    state: int
    arena: int
    ports: tuple[int, ...]  # where they are external: the inputs, then the outputs
    guarded: tuple[range, ...]  # what a run must not change: the gaps, and external inputs
    size: int


def run_function(program: Program, name: str) -> str:
    return f"{name}_run_external" if program.external_ports else f"{name}_run"


def output_bytes(step: Step) -> range:
    """The part of its layer's result that a step writes."""
    rows = step.layer.candidate.rows
    if step.rows is None or rows is None:
        return range(step.layer.node.type.nbytes)
    return range(step.rows.start * rows.row_bytes, step.rows.stop * rows.row_bytes)


def find_file(files: Mapping[str, object], name: str) -> str:
    return min((path for path in files if PurePosixPath(path).name == name), key=len)


def read_custom_sources(paths: str | PathLike[str] | Iterable[str | PathLike[str]]) -> dict[str, str]:
    """To add to a build's files for a runner. Latin-1 keeps every byte."""
    files: dict[str, str] = {}
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        if path.suffix not in (".c", ".h") or CUSTOM_FOLDER + path.name in files:
            raise UsageError(f"{path} cannot be a custom source. Give .c and .h files with different names.")
        try:
            files[CUSTOM_FOLDER + path.name] = path.read_bytes().decode("latin-1")
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}. Check the path of the custom source.") from None
    return files


def glue_sources(program: Program, name: str, files: Mapping[str, str], stepped: bool) -> Sources:
    """A stepped build reports the time and output of each step. `files` has the user's sources too."""
    custom = {path: text.encode("latin-1") for path, text in files.items() if path.startswith(CUSTOM_FOLDER)}
    units = tuple(path for path in custom if path.endswith(".c"))
    if not units and (functions := user_functions(program)):
        raise UsageError(
            f"to run this model, give the C file that defines {', '.join(function.name for function in functions)}: "
            "--custom-source FILE, or custom_sources= in Python."
        )
    model = {
        f"model/{path}": text.encode()
        for path, text in files.items()
        if path.endswith((".c", ".h")) and path not in custom
    }
    main, header = find_file(model, f"{name}.c"), find_file(model, f"{name}.h")
    if stepped:
        model["stepped.c"] = _HOOKS.format(NAME=name.upper(), source=main).encode()
        model["marks.h"] = (FIRMWARE / "marks.h").read_bytes()
    memory = _lay_out(program)
    inputs, outputs = len(program.graph.inputs), len(program.graph.outputs)
    written = [list(_written(step, memory, inputs)) for step in program.steps] if stepped else []
    glue = render(
        "glue.h",
        name=name,
        header=header,
        entry=run_function(program, name),
        memory=memory,
        inputs=inputs,
        ports=[*(f"input{index}" for index in range(inputs)), *(f"output{index}" for index in range(outputs))],
        loops=list(stepped_loops(program).values()),
        written=[span for spans in written for span in spans],
        first_written=[0, *accumulate(map(len, written))],
    )
    firmware = {path.name: path.read_bytes() for path in sorted(FIRMWARE.iterdir()) if path.is_file()}
    headers = dict.fromkeys((header, f"{CUSTOM_FOLDER}{name}.h"), model[header])
    harness = {**firmware, **custom, **headers, "glue.h": glue.encode()}
    return Sources(model, "stepped.c" if stepped else main, harness, units)


def _lay_out(program: Program) -> _Memory:
    graph = program.graph
    ports = (*graph.inputs, *graph.outputs) if program.external_ports else ()
    blocks, end = [], 0
    for size in (program.state_size, program.arena_size, *(port.node.type.nbytes for port in ports)):
        # Each block has the alignment that the header promises, and no more.
        start = (end // _GUARD_BYTES + 2) * _GUARD_BYTES + program.alignment
        blocks.append(range(start, end := start + size))
    size = (end // _GUARD_BYTES + 2) * _GUARD_BYTES
    gaps = (range(a.stop, b.start) for a, b in pairwise([range(0), *blocks, range(size, size)]))
    state, arena, *external = blocks
    guarded = (*gaps, *filter(None, external[: len(graph.inputs)]))
    return _Memory(state.start, arena.start, tuple(block.start for block in external), guarded, size)


def _written(step: Step, memory: _Memory, inputs: int) -> Iterator[range]:
    sizes = [len(output_bytes(step))] if step.rows else [part.nbytes for part in step.layer.node.type.parts]
    for address, size in zip(step.outputs, sizes, strict=True):
        if address.space is Space.OUTPUT:
            start = memory.ports[inputs + address.index] + address.offset
        else:
            start = (memory.state if address.space is Space.STATE else memory.arena) + address.offset
        yield range(start, start + size)

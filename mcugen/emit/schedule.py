"""The statements that run the steps: a call for a whole layer, a loop over a table for a stream, and control flow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from mcugen.codegen.spelling import c_type
from mcugen.emit.layers import Definitions
from mcugen.emit.numbering import stepped_loops
from mcugen.lower import Address, Flow, Layer, Program, Space, Step
from mcugen.lower.flash import stream_table

_OUTPUT_COLUMN = 5  # of a stream's table; the inputs follow


@dataclass(frozen=True)
class Call:
    layer: Layer
    text: str
    written: tuple[tuple[str, str], ...]  # the address and size of each result
    shift: str | None = None


@dataclass(frozen=True)
class Statement:
    """Runs `steps`. In a stream, each row of `table` picks one of the calls and gives its offsets."""

    steps: range
    calls: tuple[Call, ...]
    table: str | None = None
    table_type: str = ""
    table_width: int = 0


@dataclass(frozen=True)
class Compound:
    """A loop or a branch."""

    steps: range
    flow: Flow[Address]
    regions: tuple[Sequence["Statement | Compound"], ...]
    flag: str | None
    turn_steps: int = 0  # where each turn's steps have numbers of their own; its statements then count from the turn


def statements(program: Program, definitions: Definitions) -> list[Statement | Compound]:
    writer = _CallWriter(program, definitions)
    plain = {statement.calls[0].layer.index: statement for statement in _plain_statements(writer)}
    flows = list(reversed(program.flows))

    def nested(layers: range) -> list[Statement | Compound]:
        found: list[Statement | Compound] = []
        at = layers.start
        while at < layers.stop:
            if flows and flows[-1].layers.start == at:
                flow = flows.pop()
                regions = tuple(map(nested, flow.regions))
                flag = "*" + writer.pointer(program.layers[at], "const uint8_t", flow.flag) if flow.flag else None
                found.append(Compound(range(plain[at].steps.start, regions[-1][-1].steps.stop), flow, regions, flag))
                at = flow.layers.stop
            else:
                found.append(plain[at])
                at = plain[at].calls[-1].layer.index + 1
        return found

    numbered: list[Statement | Compound] = []
    loops, repeats = stepped_loops(program), 0
    for statement in nested(range(len(program.layers))):
        if isinstance(statement, Compound) and (loop := loops.get(statement.flow)):
            body = [_renumbered(inner, -loop.steps.start) for inner in statement.regions[0]]
            steps = range(loop.steps.start + repeats, loop.steps.stop + (repeats := repeats + loop.repeats))
            numbered.append(replace(statement, steps=steps, regions=(body,), turn_steps=len(loop.steps)))
        else:
            numbered.append(_renumbered(statement, repeats))
    return numbered


def _renumbered(statement: Statement | Compound, distance: int) -> Statement | Compound:
    steps = range(statement.steps.start + distance, statement.steps.stop + distance)
    if isinstance(statement, Statement):
        return replace(statement, steps=steps)
    regions = tuple([_renumbered(inner, distance) for inner in region] for region in statement.regions)
    return replace(statement, steps=steps, regions=regions)


def uses_arena(program: Program) -> bool:
    addresses = [address for step in program.steps for address in (*step.inputs, *step.outputs, step.scratch)]
    return any(address and address.space is Space.ARENA for address in (*addresses, *(f.flag for f in program.flows)))


def _plain_statements(writer: "_CallWriter") -> Iterator[Statement]:
    first = 0
    for _, group in groupby(writer.program.steps, lambda step: step.layer if step.rows is None else step.layer.stream):
        steps = list(group)
        numbers = range(first, first + len(steps))
        first = numbers.stop
        if steps[0].rows is None:
            yield Statement(numbers, (writer.call(steps),))
            continue
        layers = sorted({step.layer for step in steps}, key=lambda layer: layer.index)
        calls = tuple(writer.call([step for step in steps if step.layer is layer]) for layer in layers)
        table = stream_table(steps)
        name = writer.definitions.array(f"layer{layers[0].index}_stream", table)
        yield Statement(numbers, calls, name, c_type(table.dtype), table.shape[1])


@dataclass(frozen=True)
class _CallWriter:
    program: Program
    definitions: Definitions

    def call(self, steps: list[Step]) -> Call:
        """One call that serves all these steps of a layer."""
        step = steps[0]
        layer, streamed = step.layer, step.rows is not None
        types = [c_type(part.dtype) for part in layer.node.type.parts]
        types += [f"const {c_type(x.type.dtype)}" for x in layer.node.inputs]
        tensors = [
            self.pointer(layer, element, address, f"band[{column}]" if streamed else None)
            for column, (element, address) in enumerate(
                zip(types, (*step.outputs, *step.inputs), strict=True), _OUTPUT_COLUMN
            )
        ]
        arguments = [
            *tensors[len(step.outputs) :],
            *tensors[: len(step.outputs)],
            *self.definitions.constants_of(layer),
            *([self.pointer(layer, "uint8_t", step.scratch)] if step.scratch else []),
            *(["band[1]", "band[2]"] if streamed else []),
        ]
        text = f"{self.definitions.function(layer).name}({', '.join(arguments)})"
        rows = layer.candidate.rows
        sizes = [f"{part.nbytes}u" for part in layer.node.type.parts]
        sizes = [f"(uint32_t)band[2] * {rows.row_bytes}u"] if streamed and rows else sizes
        return Call(layer, text, tuple(zip(tensors, sizes, strict=False)), self._shift(steps))

    def _shift(self, steps: list[Step]) -> str | None:
        shifts = [step.shift for step in steps if step.shift]
        if not shifts:
            return None
        copy = "mg_copy_bytes" if any(shift.distance % 4 for shift in shifts) else "mg_copy_aligned"
        start = f"memory + {shifts[0].start.offset}" if shifts[0].start.offset else "memory"
        return f"{copy}({start}, {start} + band[3], (uint32_t)band[4])"

    def pointer(self, layer: Layer, element: str, address: Address, offset: str | None = None) -> str:
        if address.space is Space.CONSTANT:
            array = self.definitions.array(f"tensor{address.index}", self.program.constants[address.index], layer)
            base = f"(const uint8_t *){array}"
        else:
            base = {
                Space.ARENA: "memory",
                Space.STATE: "(uint8_t *)state",
                Space.INPUT: f"(const uint8_t *)input{address.index}",
                Space.OUTPUT: f"(uint8_t *)output{address.index}",
            }[address.space]
        return f"MG_AT({element}, {base}, {offset or address.offset})"

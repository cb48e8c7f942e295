"""Gives every tensor of a chosen plan its address, and lists the steps."""

from collections.abc import Iterator
from dataclasses import replace

from mcugen.ir import Graph, Node
from mcugen.lower.flash import code_size, constant_size
from mcugen.lower.program import Address, Flow, Layer, Program, RowShift, Space, Step
from mcugen.lower.timeline import Timeline, Unit
from mcugen.memory import Buffer, Problem, Trail, check_plan, plan_memory
from mcugen.targets import Target


class Placement:
    """The planner's time is the unit's number, so that a stream is one moment."""

    def __init__(self, timeline: Timeline, units: list[Unit]) -> None:
        self.timeline, self.units = timeline, units
        times = {layer: time for time, unit in enumerate(units) for layer in unit.layers}
        times |= {-1: -1, len(timeline.nodes): len(units)}
        windows = {block: size for unit in units for block, size in unit.windows.items()}
        self.blocks = {
            block: Buffer(
                f"rows of {block.type}" if block in windows else str(block.type),
                windows.get(block, block.type.nbytes),
                times[first],
                times[last],
            )
            for block, (first, last) in timeline.spans.items()
        }
        self.scratch = {
            unit: Buffer("scratch", unit.scratch, time, time) for time, unit in enumerate(units) if unit.scratch
        }
        trails = tuple(
            Trail(self.blocks[output], self.blocks[block], overlap)
            for unit in units
            if (output := timeline.block(timeline.nodes[unit.layers[-1]]))
            for block, overlap in unit.trails.items()
        )
        loops = tuple(range(times[loop.start], times[loop.stop]) for loop in timeline.loops)
        problem = Problem((*self.blocks.values(), *self.scratch.values()), trails, timeline.storage.alignment, loops)
        self.plan = plan_memory(problem)
        check_plan(problem, self.plan.offsets, self.plan.size)

    def program(self, graph: Graph, target: Target, external_ports: bool) -> Program:
        storage = self.timeline.storage
        layers: list[Layer] = []
        steps: list[Step] = []
        for unit in self.units:
            layers += self._layers(unit)
            steps += self._steps(unit, layers)
        firsts = [*(unit.layers[0] for unit in self.units), len(layers), -1]
        lasts = [*(unit.layers[-1] for unit in self.units), len(layers), -1]
        program = Program(
            graph=graph,
            target=target,
            layers=tuple(layers),
            steps=tuple(steps),
            inputs=tuple(self._address(port.node) for port in graph.inputs),
            outputs=tuple(map(self._address, storage.outputs)),
            constants=storage.constants,
            buffers={replace(b, first=firsts[b.first], last=lasts[b.last]): at for b, at in self.plan.offsets.items()},
            arena_size=max(self.plan.size, storage.alignment),
            alignment=storage.alignment,
            states=storage.states,
            state_size=storage.state_size,
            constant_size=0,
            code_size=0,
            external_ports=external_ports,
            peak_layers=max(self.units, key=lambda unit: unit.ram).layers if self.units else range(0),
            flows=tuple(
                Flow(f.node, f.regions, self._address(f.flag) if f.flag else None) for f in self.timeline.flows
            ),
        )
        return replace(program, constant_size=constant_size(program), code_size=code_size(program))

    def _layers(self, unit: Unit) -> Iterator[Layer]:
        """What a stream adds to the cycles of its layers is shared among them, in proportion."""
        stream = unit.layers.start if unit.bands else None
        stretch = unit.cycles / (sum(candidate.cycles for candidate in unit.candidates) or 1)
        for index, candidate in zip(unit.layers, unit.candidates, strict=True):
            node, region, runs = self.timeline.nodes[index], self.timeline.regions[index], self.timeline.runs[index]
            yield Layer(index, node, candidate, round(stretch * candidate.cycles), stream, region, runs)

    def _address(self, tensor: Node) -> Address:
        home, offset = self.timeline.storage.places[tensor]
        return (self._in_arena(self.blocks[home]) if isinstance(home, Node) else home) + offset

    def _in_arena(self, buffer: Buffer) -> Address:
        return Address(Space.ARENA, self.plan.offsets[buffer])

    def _steps(self, unit: Unit, layers: list[Layer]) -> Iterator[Step]:
        def whole(layer: Layer) -> Step:
            scratch = self._in_arena(self.scratch[unit]) if layer.candidate.scratch else None
            output, *further = map(self._address, self.timeline.storage.written(layer.node))
            inputs = tuple(map(self._address, layer.node.inputs))
            return Step(layer, inputs, output, scratch, further_outputs=tuple(further))

        if not unit.bands:
            yield whole(layers[unit.layers.start])
        for band in unit.bands:
            step = whole(layers[band.layer])
            yield replace(
                step,
                inputs=tuple(start + offset for start, offset in zip(step.inputs, band.input_offsets, strict=True)),
                output=step.output + band.output_offset,
                rows=band.rows,
                shift=RowShift(step.output, band.shift_distance, band.shift_size) if band.shift_size else None,
            )

"""Gives every tensor of a chosen plan its address, and lists the steps."""

from collections.abc import Iterator
from dataclasses import replace

from mcugen.ir import Graph, Node
from mcugen.lower.flash import code_size, constant_size
from mcugen.lower.program import Address, Flow, Layer, Program, RowShift, Space, Step
from mcugen.lower.timeline import Stage, Timeline
from mcugen.memory import Buffer, InPlace, Problem, check_plan, plan_memory
from mcugen.targets import Target


class Placement:
    """The planner's time is the stage's number, so that a stream is one moment."""

    def __init__(self, timeline: Timeline, stages: list[Stage]) -> None:
        self.timeline, self.stages = timeline, stages
        times = {layer: time for time, stage in enumerate(stages) for layer in stage.layers}
        times |= {-1: -1, len(timeline.nodes): len(stages)}
        line_buffers = {block: size for stage in stages for block, size in stage.line_buffers.items()}
        self.blocks = {
            block: Buffer(
                f"rows of {block.type}" if block in line_buffers else str(block.type),
                line_buffers.get(block, block.type.nbytes),
                times[first],
                times[last],
            )
            for block, (first, last) in timeline.spans.items()
        }
        self.scratch = {
            stage: Buffer("scratch", stage.scratch, time, time) for time, stage in enumerate(stages) if stage.scratch
        }
        in_place = tuple(
            InPlace(self.blocks[output], self.blocks[block], overlap)
            for stage in stages
            if (output := timeline.block(timeline.nodes[stage.layers[-1]]))
            for block, overlap in stage.in_place.items()
        )
        loops = tuple(range(times[loop.start], times[loop.stop]) for loop in timeline.loops)
        problem = Problem((*self.blocks.values(), *self.scratch.values()), in_place, timeline.storage.alignment, loops)
        self.plan = plan_memory(problem)
        check_plan(problem, self.plan.offsets, self.plan.size)

    def program(self, graph: Graph, target: Target, external_ports: bool) -> Program:
        storage = self.timeline.storage
        layers: list[Layer] = []
        steps: list[Step] = []
        for stage in self.stages:
            layers += self._layers(stage)
            steps += self._steps(stage, layers)
        firsts = [*(stage.layers[0] for stage in self.stages), len(layers), -1]
        lasts = [*(stage.layers[-1] for stage in self.stages), len(layers), -1]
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
            peak_layers=max(self.stages, key=lambda stage: stage.ram).layers if self.stages else range(0),
            flows=tuple(
                Flow(f.node, f.regions, self._address(f.flag) if f.flag else None) for f in self.timeline.flows
            ),
        )
        return replace(program, constant_size=constant_size(program), code_size=code_size(program))

    def _layers(self, stage: Stage) -> Iterator[Layer]:
        """What a stream adds to the cycles of its layers is shared among them, in proportion."""
        stream = stage.layers.start if stage.bands else None
        stretch = stage.cycles / (sum(candidate.cycles for candidate in stage.candidates) or 1)
        for index, candidate in zip(stage.layers, stage.candidates, strict=True):
            node, region, runs = self.timeline.nodes[index], self.timeline.regions[index], self.timeline.runs[index]
            yield Layer(index, node, candidate, round(stretch * candidate.cycles), stream, region, runs)

    def _address(self, tensor: Node) -> Address:
        home, offset = self.timeline.storage.places[tensor]
        return (self._in_arena(self.blocks[home]) if isinstance(home, Node) else home) + offset

    def _in_arena(self, buffer: Buffer) -> Address:
        return Address(Space.ARENA, self.plan.offsets[buffer])

    def _steps(self, stage: Stage, layers: list[Layer]) -> Iterator[Step]:
        def whole(layer: Layer) -> Step:
            scratch = self._in_arena(self.scratch[stage]) if layer.candidate.scratch else None
            output, *further = map(self._address, self.timeline.storage.written(layer.node))
            inputs = tuple(map(self._address, layer.node.inputs))
            return Step(layer, inputs, output, scratch, further_outputs=tuple(further))

        if not stage.bands:
            yield whole(layers[stage.layers.start])
        for band in stage.bands:
            step = whole(layers[band.layer])
            yield replace(
                step,
                inputs=tuple(start + offset for start, offset in zip(step.inputs, band.input_offsets, strict=True)),
                output=step.output + band.output_offset,
                rows=band.rows,
                shift=RowShift(step.output, band.shift_distance, band.shift_size) if band.shift_size else None,
            )

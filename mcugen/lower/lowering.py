"""Puts the parts of lowering together."""

from mcugen.ir import Graph, Node
from mcugen.kernels import propose
from mcugen.lower.goal import Goal
from mcugen.lower.program import Address, Layer, Program, Space, Step
from mcugen.lower.storage import assign_storage
from mcugen.memory import Buffer, Overlap, Problem, Trail, check_plan, plan_memory
from mcugen.targets import Target

_CYCLES_PER_FLASH_BYTE = {"balanced": 10, "speed": 0, "size": 1000, "ram": 10}


def lower(graph: Graph, target: Target, goal: Goal) -> Program:
    storage = assign_storage(graph, goal.external_ports)
    price = _CYCLES_PER_FLASH_BYTE[goal.optimize]
    layers = tuple(
        Layer(
            index,
            node,
            min(propose(node, target), key=lambda c: c.cycles + price * (c.constant_size + c.total_code_size)),
        )
        for index, node in enumerate(storage.order)
    )
    uses = [
        *((-1, port.node) for port in graph.inputs),
        *((layer.index, node) for layer in layers for node in (*layer.node.inputs, layer.node)),
        *((len(layers), node) for node in storage.outputs),
    ]
    spans: dict[Node, tuple[int, int]] = {}
    for time, node in uses:
        if isinstance(home := storage.places[node][0], Node):
            spans[home] = spans.get(home, (time, time))[0], time
    blocks = {home: Buffer(str(home.type), home.type.nbytes, *span) for home, span in spans.items()}
    scratch = {
        layer: Buffer("scratch", layer.candidate.scratch, layer.index, layer.index)
        for layer in layers
        if layer.candidate.scratch
    }
    trails = []
    for layer in layers:
        home, offset = storage.places[layer.node]
        if not isinstance(home, Node) or offset or blocks[home].first != layer.index:
            continue
        homes = [storage.places[source][0] for source in layer.node.inputs]
        for source in dict.fromkeys(homes):
            found = [layer.candidate.overlaps.get(i) for i, other in enumerate(homes) if other is source]
            overlaps = [overlap for overlap in found if overlap and overlap.period == 1]
            if isinstance(source, Node) and blocks[source].last == layer.index and len(overlaps) == len(found):
                trails.append(Trail(blocks[home], blocks[source], Overlap(max(o.lead for o in overlaps))))
    problem = Problem((*blocks.values(), *scratch.values()), tuple(trails), storage.alignment)
    plan = plan_memory(problem)
    check_plan(problem, plan.offsets, plan.size)

    def address(node: Node) -> Address:
        home, offset = storage.places[node]
        return (Address(Space.ARENA, plan.offsets[blocks[home]]) if isinstance(home, Node) else home) + offset

    steps = tuple(
        Step(
            layer,
            tuple(map(address, layer.node.inputs)),
            address(layer.node),
            Address(Space.ARENA, plan.offsets[scratch[layer]]) if layer in scratch else None,
        )
        for layer in layers
    )
    return Program(
        graph,
        target,
        layers,
        steps,
        tuple(address(port.node) for port in graph.inputs),
        tuple(map(address, storage.outputs)),
        storage.constants,
        plan.offsets,
        max(plan.size, storage.alignment),
        storage.alignment,
        storage.states,
        storage.state_size,
        sum(layer.candidate.constant_size for layer in layers) + sum(value.nbytes for value in storage.constants),
        sum(layer.candidate.total_code_size for layer in layers),
        goal.external_ports,
    )

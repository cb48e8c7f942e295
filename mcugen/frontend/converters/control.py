"""WHILE and IF."""

from collections.abc import Sequence

from mcugen.frontend import limits
from mcugen.frontend.call import Call, converts
from mcugen.frontend.context import context_of
from mcugen.frontend.sequences import filled
from mcugen.frontend.subgraphs import CALLS
from mcugen.frontend.tensors import Blocked
from mcugen.ir import Branch, Graph, Input, Loop, Node, all_nodes, region, require
from mcugen.ir.control import MOST_TURNS
from mcugen.ops.counting import counters, fixed_turns

_OPTIONS = f"nested up to {limits.NESTING} deep; no variables inside"
_SMALL_CONSTANT_BYTES = 64


@converts("WHILE", types=(), options=f"{_OPTIONS}; tensors keep their sizes")
def while_loop(call: Call) -> list[Node]:
    values = [call.input(index) for index in range(len(call.operator.inputs))]
    subgraph = context_of(call).subgraph(call.option("BodySubgraphIndex"))
    require(len(values) == len(subgraph.inputs) == len(subgraph.outputs), "its body does not give what it takes")
    carried = [i for i in range(len(values)) if subgraph.outputs[i] is not subgraph.inputs[i]]
    taken = carried + [i for i, value in enumerate(values) if i not in carried and value.constant is None]
    condition, body = (_import(call, option, values, taken) for option in CALLS["WHILE"])
    if not carried:
        raise Blocked(
            "its body changes nothing, so it never ends once it has begun. Remove the loop before the export."
        )
    body = region([port.node for port in body.inputs], [_like(call, body.outputs[i].node, values[i]) for i in carried])
    operands = [values[i] for i in taken]
    loop = Loop((condition, body))
    loop.infer(*(operand.type for operand in operands))
    turns = fixed_turns(condition, counters(body, operands))
    if turns == 0:
        return values
    if turns and turns * max(runs for _, runs in all_nodes(body)) <= MOST_TURNS:
        loop = Loop((body,), turns)
    results = call.emit(loop, *(_without_flash(call, x) for x in operands[: len(carried)]), *operands[len(carried) :])
    changed = dict(zip(carried, results.results, strict=True))
    return [changed.get(i, value) for i, value in enumerate(values)]


@converts("IF", types=("bool",), options=_OPTIONS)
def branch(call: Call) -> Sequence[Node]:
    flag, *values = (call.input(index) for index in range(len(call.operator.inputs)))
    taken = [i for i, value in enumerate(values) if value.constant is None]
    then, otherwise = (_import(call, option, values, taken) for option in CALLS["IF"])
    require(len(then.outputs) == len(otherwise.outputs), "its branches give different results")
    if not then.outputs:
        return ()
    outputs = [_like(call, b.node, a.node) for a, b in zip(then.outputs, otherwise.outputs, strict=True)]
    otherwise = region([port.node for port in otherwise.inputs], outputs)
    return call.emit(Branch((then, otherwise)), flag, *(values[i] for i in taken)).results


def _import(call: Call, option: str, values: Sequence[Node], taken: Sequence[int]) -> Graph:
    """The values that are not taken are constants, which the region gets as such: they may be weights."""
    inputs = {i: Node(Input(values[i].type)) for i in taken}
    arguments = [inputs.get(i, value) if i in inputs else Node(value.op) for i, value in enumerate(values)]
    return region(list(inputs.values()), context_of(call).run_region(call, call.option(option), arguments))


def _like(call: Call, node: Node, model: Node) -> Node:
    require(node.type.dtype == model.type.dtype, f"it has both {model.type} and {node.type} for one result")
    if node.type.count != model.type.count:
        raise Blocked(
            f"one of its results is {model.type} or {node.type}, depending on the data, and every tensor needs a fixed "
            "size. Pad it to one size, write into a full tensor with DYNAMIC_UPDATE_SLICE, or end the model before it "
            "with --cut."
        )
    return call.reshape(node, model.type.shape)


def _without_flash(call: Call, node: Node) -> Node:
    """A loop's first value is often a large tensor of zeros."""
    values = node.constant
    if values is None or values.nbytes <= _SMALL_CONSTANT_BYTES or any(values.tobytes()):
        return node
    return filled(call, node.type)

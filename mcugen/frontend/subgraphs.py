"""The subgraphs that WHILE and IF call."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from mcugen.frontend.model import Model, Operator, Subgraph

# The options that number each operator's subgraphs.
CALLS = {"WHILE": ("CondSubgraphIndex", "BodySubgraphIndex"), "IF": ("ThenSubgraphIndex", "ElseSubgraphIndex")}
REPLACES_ROWS = "ReplacesRows"  # an option of our own


def subgraphs_that_run(model: Model) -> list[int]:
    """The number of the first, and of all that it can reach."""
    reached = [0]
    for index in reached:
        for operator in model.subgraphs[index].operators:
            called = (operator.options.get(option, 0) for option in CALLS.get(operator.name, ()))
            reached += (each for each in called if each not in reached and 0 <= each < len(model.subgraphs))
    return reached


def operators_that_run(model: Model) -> Iterator[Operator]:
    return (operator for index in subgraphs_that_run(model) for operator in model.subgraphs[index].operators)


def with_row_updates(subgraph: Subgraph) -> list[Operator]:
    """Its operators, with one for each CONCATENATION that puts new rows between two SLICEs of the same tensor.

    That is how a loop collects its outputs. The slices change in size from turn to turn, so they cannot be tensors.
    The one operator takes the tensor, the new rows, and the begin and size of each slice.
    """
    uses = Counter([*subgraph.outputs, *(tensor for operator in subgraph.operators for tensor in operator.inputs)])
    slices = {
        operator.outputs[0]: operator
        for operator in subgraph.operators
        if operator.name == "SLICE" and (len(operator.inputs), len(operator.outputs)) == (3, 1)
        if uses[operator.outputs[0]] == 1 and any(bound and bound.data is None for bound in operator.inputs[1:])
    }
    changes: dict[Operator, Operator | None] = {}
    for operator in subgraph.operators:
        if operator.name == "CONCATENATION" and len(operator.inputs) == 3:
            head, tail = (tensor and slices.get(tensor) for tensor in operator.inputs[::2])
            if head and tail and head.inputs[0] is tail.inputs[0]:
                inputs = (head.inputs[0], operator.inputs[1], *head.inputs[1:], *tail.inputs[1:])
                update = replace(operator, inputs=inputs, options={**operator.options, REPLACES_ROWS: True})
                changes |= {head: None, tail: None, operator: update}
    return [changed for operator in subgraph.operators if (changed := changes.get(operator, operator))]

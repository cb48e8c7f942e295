"""Picks the part of a model that is compiled: a signature, and what the tensors at a cut need of it."""

import difflib
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from mcugen.errors import UsageError
from mcugen.frontend.blockers import Blocker, listed, printable
from mcugen.frontend.model import DROPPED, Model, Operator, Subgraph, Tensor
from mcugen.ir import Origin

_MOST_SEARCHED = 2000  # names, for those that are like a wrong one


def select(model: Model, signature: str | None, cuts: Sequence[str]) -> Model:
    """The choice becomes the first subgraph. Operators keep their numbers."""
    if signature is not None:
        chosen = next((each for each in model.signatures if each.name == signature), None)
        if chosen is None:
            choices = listed(f"'{printable(each.name)}'" for each in model.signatures)
            advice = f"Choose from: {choices}" if choices else "It has none, so leave --signature out."
            raise UsageError(f"the model has no signature '{printable(signature)}'. {advice}")
        if not model.subgraphs[chosen.subgraph].outputs and not cuts:
            raise UsageError(f"the signature '{printable(signature)}' has no output. Choose another.")
        model = replace(model, subgraphs=(model.subgraphs[chosen.subgraph], *model.subgraphs[1:]), chosen=chosen)
    if not cuts:
        return model
    main, *others = model.subgraphs
    outputs = tuple(tensor for cut in cuts for tensor in _find(main, cut))
    kept = needed_operators(model, outputs)
    operators = tuple(operator if index in kept else DROPPED for index, operator in enumerate(main.operators))
    return replace(model, subgraphs=(replace(main, outputs=outputs, operators=operators), *others))


def results_of(operator: Operator) -> list[Tensor]:
    return [tensor for tensor in operator.outputs if tensor.type != "resource"]


def _find(main: Subgraph, cut: str) -> list[Tensor]:
    results = {f"#{index}": found for index, operator in enumerate(main.operators) if (found := results_of(operator))}
    if cut in results:
        return results[cut]
    places = {tensor: f"input {index}" for index, tensor in enumerate(main.inputs)}
    places |= {tensor: number for number, found in results.items() for tensor in found}
    named = [tensor for tensor in places if tensor.name == cut]
    if len(named) > 1:
        numbers = listed(dict.fromkeys(places[tensor] for tensor in named))
        raise UsageError(f"--cut: {len(named)} tensors are named '{printable(cut)}'. Give one by its number: {numbers}")
    if named:
        return named
    problem = f"no tensor named '{printable(cut)}' is computed"
    if re.fullmatch(r"#\d+", cut):
        problem = f"no operator {printable(cut)} gives a tensor"
    choices = listed(f"{places[tensor]} '{printable(tensor.name)}'" for tensor in _likest(cut, list(places)))
    raise UsageError(f"--cut: {problem}. Choose from: {choices}. `mcugen inspect` lists all tensors in full.")


def _likest(name: str, tensors: list[Tensor]) -> list[Tensor]:
    """All, with those first that contain the name or are spelled much like it."""
    close = difflib.get_close_matches(name[:200], [tensor.name[:200] for tensor in tensors[:_MOST_SEARCHED]])
    return sorted(tensors, key=lambda tensor: (name not in tensor.name, tensor.name[:200] not in close))


def needed_operators(model: Model, outputs: Iterable[Tensor]) -> set[int]:
    """Those of the first subgraph that compute the outputs, in this run or through a variable in a later one."""
    main = model.subgraphs[0].operators
    names = {x: _variable(operator) for operator in main if operator.name == "VAR_HANDLE" for x in operator.outputs}
    writers: dict[Hashable, list[int]] = defaultdict(list)
    for index, operator in enumerate(main):
        written: list[Hashable] = [*operator.outputs, *(x for x in operator.inputs if x and x.is_variable)]
        if operator.name == "ASSIGN_VARIABLE":
            written += (names.get(handle) for handle in operator.inputs[:1] if handle)
        elif operator.name == "CALL_ONCE":
            written.append("first values")
        for key in written:
            writers[key].append(index)
    kept, pending = set[int](), list[Hashable](outputs)
    while pending:
        for index in set(writers.pop(pending.pop(), ())) - kept:
            kept.add(index)
            pending += filter(None, main[index].inputs)
            pending += (_variable(main[index]), "first values") if main[index].name == "VAR_HANDLE" else ()
    return kept


def _variable(handle: Operator) -> Hashable:
    return handle.options.get("Container", ""), handle.options.get("SharedName", "")


def cut_before(model: Model, blockers: Sequence[Blocker]) -> list[str]:
    """The values for --cut that keep all that is computed before the blockers; none if that would not help."""
    if any(str(blocker.origin).startswith("input ") for blocker in blockers):
        return []
    main, blocked = model.subgraphs[0], {each.origin.index for each in blockers if isinstance(each.origin, Origin)}
    lost, varying, ends = set[Tensor](), set(main.inputs), set(main.outputs)
    for index, operator in enumerate(main.operators):
        if index in blocked or not lost.isdisjoint(operator.inputs):
            lost.update(operator.outputs)
            ends.update(filter(None, operator.inputs))
        elif not varying.isdisjoint(operator.inputs):
            varying.update(operator.outputs)
    cuts = {
        f"#{index}": results_of(operator)
        for index, operator in enumerate(main.operators)
        if any(tensor in ends and tensor in varying for tensor in results_of(operator))
    }
    outputs = (tensor for found in cuts.values() for tensor in found)
    return list(cuts) if blocked and needed_operators(model, outputs).isdisjoint(blocked) else []

"""Runs exactly the passes that it is given."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from mcugen.errors import UsageError
from mcugen.ir import Control, Graph, Node, rewrite
from mcugen.passes.layout.desired import DesiredLayouts
from mcugen.passes.slide.request import SlideRequest
from mcugen.passes.text import change_text
from mcugen.targets import Target


@dataclass(frozen=True)
class PassContext:
    """The options of the build that passes act on."""

    target: Target
    fold_edges: bool = True
    layouts: DesiredLayouts = field(default_factory=DesiredLayouts)
    input_layout: str | None = None
    output_layout: str | None = None
    fold_through_transposes: bool = False  # and through reshapes
    slide: SlideRequest | None = None


class Pass(ABC):
    """Maps a graph to a new graph that gives the same bytes. The docstring's first line describes it to users.

    It runs on the model's graph, and then on each region of a loop or a branch, whose ports it must keep.
    """

    name: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ()  # passes that must come earlier in the list

    @abstractmethod
    def run(self, graph: Graph, context: PassContext) -> Graph: ...


class Instrument:
    """Sees the graph before and after each pass."""

    def before(self, step: Pass, graph: Graph) -> None:
        pass

    def after(self, step: Pass, graph: Graph) -> None:
        pass


def check_needs(passes: Sequence[Pass]) -> None:
    earlier: set[str] = set()
    for step in passes:
        if missing := [name for name in step.needs if name not in earlier]:
            raise UsageError(f"the pass {step.name} needs {missing[0]}. Add {missing[0]} before it in the list.")
        earlier.add(step.name)


def run_passes(
    graph: Graph, passes: Sequence[Pass], context: PassContext, instruments: Sequence[Instrument] = ()
) -> Graph:
    """Instruments nest: the last one is nearest to the pass."""
    for step in passes:
        for instrument in instruments:
            instrument.before(step, graph)
        graph = _run(step, graph, context)
        for instrument in reversed(instruments):
            instrument.after(step, graph)
    return graph


def _run(step: Pass, graph: Graph, context: PassContext) -> Graph:
    result: object = step.run(graph, context)
    if not isinstance(result, Graph):
        raise UsageError(f"the pass {step.name} returned {type(result).__name__}. It must return a Graph.")
    inner = PassContext(context.target, fold_edges=False, layouts=context.layouts)

    def enter(node: Node, original: Node) -> Node | None:
        if not isinstance(op := node.op, Control):
            return None
        regions = tuple(_run(step, region, inner) for region in op.regions)
        return (
            node.derive(replace(op, regions=regions), *node.inputs)
            if any(map(change_text, op.regions, regions))
            else None
        )

    return rewrite(result, enter) if any(isinstance(node.op, Control) for node in result.nodes) else result

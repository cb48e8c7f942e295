"""Lets the pass behind --slide rank its plans by the programs that they become."""

from collections.abc import Sequence
from dataclasses import replace

from mcugen.api.ranking import rank
from mcugen.errors import UsageError
from mcugen.ir import Graph
from mcugen.lower import Goal
from mcugen.passes import Pass, PassContext
from mcugen.passes.slide.choose import SlideWindow
from mcugen.passes.slide.request import Rank, SlideRequest, time_axis


def with_slide(
    context: PassContext, hop: int | None, axis: int | None, model: Graph, passes: Sequence[Pass], goal: Goal
) -> PassContext:
    if hop is None:
        if axis is not None:
            raise UsageError("--slide-axis needs --slide. Give the hop too, or leave the axis out.")
        return context
    names = [step.name for step in passes]
    if SlideWindow.name not in names:
        raise UsageError(
            f"--slide needs the pass {SlideWindow.name}. Add it to the list of passes, or leave the option out."
        )
    later = passes[names.index(SlideWindow.name) + 1 :]

    def lowered(graph: Graph) -> Rank:
        return rank(graph, later, context, goal)

    def guess(work: float, ram: int) -> float:
        return goal.score(work, 0, ram)

    axis = time_axis(model, hop, axis)
    return replace(context, slide=SlideRequest(hop, axis, model.inputs[0].layout, lowered, guess, goal.max_ram))

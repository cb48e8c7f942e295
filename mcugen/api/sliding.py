"""Lets the pass behind --slide rank its plans by the programs that they become."""

from collections.abc import Sequence
from dataclasses import replace

from mcugen.errors import UsageError
from mcugen.ir import Graph
from mcugen.lower import Goal, lower
from mcugen.lower.goal import OverBudgetError
from mcugen.passes import PASSES, Pass, PassContext, run_passes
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
    # The user's own passes run once, on the plan that wins.
    later = [step for step in passes[names.index(SlideWindow.name) + 1 :] if step in PASSES.values()]

    def rank(graph: Graph) -> Rank:
        try:
            program = lower(run_passes(graph, later, context), context.target, goal)
        except OverBudgetError as error:
            return Rank(error.excess, 0)
        flash, ram = program.constant_size + program.code_size, program.arena_size + program.state_size
        return Rank(0, goal.score(sum(layer.cycles for layer in program.layers), flash, ram))

    def guess(work: float, ram: int) -> float:
        return goal.score(work, 0, ram)

    axis = time_axis(model, hop, axis)
    return replace(context, slide=SlideRequest(hop, axis, model.inputs[0].layout, rank, guess, goal.max_ram))

"""Chooses between graphs of one model by the programs that they become."""

from collections.abc import Sequence

from mcugen.ir import Graph
from mcugen.lower import Goal, lower
from mcugen.lower.goal import OverBudgetError
from mcugen.passes import PASSES, Pass, PassContext, run_passes
from mcugen.passes.slide.request import Rank


def rank(graph: Graph, passes: Sequence[Pass], context: PassContext, goal: Goal) -> Rank:
    """The user's own passes are left out: they run once, on the graph that wins."""
    built_in = [step for step in passes if step in PASSES.values()]
    try:
        program = lower(run_passes(graph, built_in, context), context.target, goal)
    except OverBudgetError as error:
        return Rank(error.excess, 0)
    flash, ram = program.constant_size + program.code_size, program.arena_size + program.state_size
    return Rank(0, goal.score(sum(program.cycles), flash, ram))

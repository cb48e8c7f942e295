"""The pass: ranks a few plans by what they cost once lowered, and says what the best one saves."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from mcugen.ir import Graph, Sliding
from mcugen.passes.pipeline import Pass, PassContext
from mcugen.passes.slide.build import build_graph
from mcugen.passes.slide.plans import Plan, Planner
from mcugen.passes.slide.request import Rank, SlideRequest
from mcugen.passes.slide.tracks import Tracks

_SHORTLIST = 2  # plans that are lowered, beside the fastest and the one that keeps only the input
_BETTER = 0.9  # another hop is worth a word if it needs less than this share of the work or the state


class SlideWindow(Pass):
    """Take only the newest entries of input 0, and keep what later runs need again (--slide)."""

    name = "slide-window"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        request = context.slide
        if request is None or graph.sliding:
            return graph
        port = graph.inputs[0]
        axis = request.axis_of(port)
        tracks = Tracks(graph, axis, request.hop)
        at_rest = tracks.at_rest(np.full(port.node.type.shape, port.zero, port.node.type.dtype))
        planner = Planner(tracks)
        frontier = planner.frontier()
        least = next((plan for plan in frontier if not plan.keepers), planner.plan(frozenset()))
        graph_of = cache(lambda plan: build_graph(tracks, plan, at_rest))
        plan = _choose(frontier, least, request, cache(lambda plan: request.rank(graph_of(plan))))
        stop, reason = next(iter(tracks.stops.items()), (None, None))
        sliding = Sliding(
            hop=request.hop,
            axis=request.axis,
            length=port.node.type.shape[axis],
            whole_macs=sum(node.macs for node in graph.nodes),
            fewest_macs=planner.fullest().macs,
            stop=(", ".join(map(str, stop.origins)) or stop.op.name) if stop else None,
            reason=reason,
            better_hop=_better_hop(planner, axis, request.hop),
        )
        return replace(graph_of(plan), sliding=sliding)


def _choose(frontier: Sequence[Plan], least: Plan, request: SlideRequest, rank: Callable[[Plan], Rank]) -> Plan:
    tried = [frontier[0], least, *sorted(frontier, key=lambda plan: request.guess(plan.work, plan.ram))[:_SHORTLIST]]
    if request.max_ram is not None and rank(frontier[0]).excess:
        # The fastest plan that fits, by bisection.
        rest = [plan for plan in frontier[1:] if plan.state_size < request.max_ram]
        while rest:
            middle = len(rest) // 2
            tried.append(rest[middle])
            rest = rest[middle + 1 :] if rank(rest[middle]).excess else rest[:middle]
        tried.append(frontier[-1])
    return min(tried, key=rank) if len(set(tried)) > 1 else least


def _better_hop(planner: Planner, axis: int, hop: int) -> int | None:
    """A near hop that every stride divides, if it needs less work or less state in a run."""
    graph = planner.tracks.graph
    unit = math.lcm(*(track.phases for track in Tracks(graph, axis, 1).of.values() if track.repeats.any()))
    if hop % unit == 0:
        return None
    now, below = planner.fullest(), hop - hop % unit
    for other in sorted((below, below + unit), key=lambda other: abs(other - hop)):
        if 0 < other < planner.tracks.window.type.shape[axis]:
            plan = Planner(Tracks(graph, axis, other)).fullest()
            if plan.work < _BETTER * now.work or plan.state_size < _BETTER * now.state_size:
                return other
    return None

"""Weighs speed against RAM and flash, and holds the result to the user's budgets."""

import math
from collections.abc import Iterator
from dataclasses import replace

from mcugen.errors import ModelError
from mcugen.ir import Graph
from mcugen.lower.columns import rows_to_columns
from mcugen.lower.goal import SMALL_FLASH, SMALL_RAM, Goal, OverBudgetError
from mcugen.lower.placement import Placement
from mcugen.lower.program import Program
from mcugen.lower.search import QUICK, THOROUGH, Search, peak
from mcugen.lower.storage import assign_storage
from mcugen.lower.timeline import Stage, Timeline
from mcugen.targets import Target

_FLASH_PRICES = 15  # each is the last one times _FLASH_PRICE_STEP
_FLASH_PRICE_STEP = 2.5
_LAYERS_NAMED = 6
_SURE_GAIN = 0.005  # of the estimated time; where the code happens to lie can undo a smaller one
_MOST_RAM = 1 << 30  # the C indexes with int32_t


def lower(graph: Graph, target: Target, goal: Goal) -> Program:
    is_thorough = goal.max_ram is not None or goal.optimize == "ram"
    graph = rows_to_columns(graph) if is_thorough else graph
    timeline = Timeline(graph, assign_storage(graph, goal.external_ports))
    _check_addressable(timeline)
    search = Search(timeline, target, THOROUGH if is_thorough else QUICK)
    if goal.optimize != "speed" or goal.has_budget:
        return _Lowering(graph, target, goal, search).run()
    usual, fast = (_Lowering(graph, target, each, search).run() for each in (replace(goal, optimize="balanced"), goal))
    return fast if sum(fast.cycles) < sum(usual.cycles) * (1 - _SURE_GAIN) else usual


def _ram(program: Program) -> int:
    return program.arena_size + program.state_size


def _flash(program: Program) -> int:
    return program.constant_size + program.code_size


def _check_addressable(timeline: Timeline) -> None:
    alive = (timeline.alive(range(time, time + 1)) for time in range(len(timeline.nodes)))
    if max(timeline.alive(range(0)), *alive, 0) + timeline.storage.state_size > _MOST_RAM:
        raise ModelError(
            "the tensors that are alive at once are too large: the limit is 1 GiB. Make the model smaller."
        )


class _Lowering:
    def __init__(self, graph: Graph, target: Target, goal: Goal, search: Search) -> None:
        self.graph, self.target, self.goal = graph, target, goal
        self.search, self.timeline = search, search.timeline
        # Percentages need a size of the model that no choice changes.
        smallest = [min(stages, key=lambda stage: stage.flash) for stages in self.search.singles]
        cycles = sum(min(stage.cycles for stage in stages) for stages in self.search.singles)
        self.flash_price = goal.tradeoff.flash * cycles / (SMALL_FLASH + sum(stage.flash for stage in smallest))
        per_byte = cycles / (peak(smallest) + (1 if search.effort is THOROUGH else SMALL_RAM))
        self.ram_price = goal.tradeoff.ram * per_byte
        self.drift_prices = [share * per_byte for share in self.search.effort.drift_prices]

    def run(self) -> Program:
        goal = self.goal
        if not goal.has_budget:
            return self._best_tradeoff()
        tried = []
        for step in range(1 if goal.max_flash is None else _FLASH_PRICES):
            for program in self._by_score(self.flash_price * _FLASH_PRICE_STEP**step):
                tried.append(program)
                if goal.max_ram is None or _ram(program) <= goal.max_ram:
                    if goal.max_flash is None or _flash(program) <= goal.max_flash:
                        return program
                    if goal.max_ram is None:
                        break
        raise self._over_budget(tried)

    def _program(self, stages: list[Stage]) -> Program:
        return Placement(self.timeline, stages).program(self.graph, self.target, self.goal.external_ports)

    def _score(self, stages: list[Stage], price: float, ram: int) -> float:
        cycles, flash = sum(stage.cycles for stage in stages), sum(stage.flash for stage in stages)
        if self.goal.optimize == "ram" and not self.goal.has_budget:
            # Its plans lie far from the fastest one, where a fixed price for a byte no longer holds.
            return self.goal.score(cycles, round(flash), max(ram, 1))
        return cycles + price * flash + self.ram_price * ram

    def _best_tradeoff(self) -> Program:
        # The arena can turn out larger than its lower bound, so the runners-up get their chance.
        best, best_score = None, math.inf
        for drift_price in self.drift_prices:
            for bound, stages in self._shortlist(drift_price):
                if bound < best_score:
                    placement = Placement(self.timeline, stages)
                    if (score := self._score(stages, self.flash_price, placement.plan.size)) < best_score:
                        best, best_score = placement, score
        assert best
        return best.program(self.graph, self.target, self.goal.external_ports)

    def _shortlist(self, drift_price: float) -> list[tuple[float, list[Stage]]]:
        """The plans that score best if their arenas meet the lower bound, with those scores."""
        price, plans, least = self.flash_price, [], math.inf
        for stages in self.search.descend(price, drift_price):
            plans.append((self._score(stages, price, peak(stages)), stages))
            least = min(least, plans[-1][0])
            if self._score(stages, price, peak(stages) // 2) > least:
                break
        return sorted(plans, key=lambda plan: plan[0])[: self.search.effort.placements]

    def _by_score(self, price: float) -> Iterator[Program]:
        """The plans that may fit the RAM budget, best first; if none does, all the others."""
        if self.goal.max_ram is None:
            yield self._program(self.search.best(price) or [])
            return
        limit = self.goal.max_ram - self.timeline.storage.state_size
        found = [stages for drift_price in self.drift_prices for stages in self.search.descend(price, drift_price)]
        found += filter(None, (self.search.best(price, limit, drift_price) for drift_price in self.drift_prices))
        plans = list({tuple(stages): stages for stages in found}.values())
        plans.sort(key=lambda stages: (peak(stages) > limit, self._score(stages, price, peak(stages))))
        nearest = min(map(peak, plans)) * 1.25
        yield from (self._program(stages) for stages in plans if peak(stages) <= max(limit, nearest))

    def _over_budget(self, tried: list[Program]) -> OverBudgetError:
        goal = self.goal
        fitting = [program for program in tried if goal.max_ram is None or _ram(program) <= goal.max_ram]
        if fitting:
            least = min(fitting, key=_flash)
            within = "" if goal.max_ram is None else " within the RAM limit"
            largest = sorted(least.layers, key=lambda layer: -layer.candidate.constant_size)[:_LAYERS_NAMED]
            names = (f"{layer} with {layer.candidate.constant_size:,} bytes" for layer in largest)
            return OverBudgetError(
                f"the model does not fit {goal.max_flash:,} bytes of flash. The least that is possible{within} is "
                f"{_flash(least):,} ({least.constant_size:,} of constants and about {least.code_size:,} of code). "
                f"Raise --max-flash, or shrink the largest layers:" + "".join(f"\n  {name}" for name in names),
                _flash(least) - (goal.max_flash or 0),
            )
        least = min(tried, key=_ram)
        at_peak = [least.layers[index] for index in least.peak_layers]
        return OverBudgetError(
            f"the model does not fit {goal.max_ram:,} bytes of RAM. The least that is possible is {_ram(least):,} "
            f"({least.arena_size:,} of arena and {least.state_size:,} of state). "
            f"Raise --max-ram, or shrink the tensors at the peak:" + "".join(f"\n  {layer}" for layer in at_peak),
            _ram(least) - (goal.max_ram or 0),
        )

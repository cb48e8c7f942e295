"""The numbers that hooks and the step function give to steps.

The steps of an outermost loop with a fixed number of turns get new numbers in each turn, so that a caller can stop
between any two. Any other step has one number, however often it runs.
"""

from bisect import bisect_left
from dataclasses import dataclass

from mcugen.ir import Loop
from mcugen.lower import Address, Flow, Program

_MOST_STEPS = 1 << 30  # a hook may take the number as an int


@dataclass(frozen=True)
class SteppedLoop:
    steps: range  # of the program
    turns: int

    @property
    def repeats(self) -> int:
        """The numbers that its later turns take."""
        return (self.turns - 1) * len(self.steps)


def stepped_loops(program: Program) -> dict[Flow[Address], SteppedLoop]:
    found, free_layer, count = {}, 0, len(program.steps)
    for flow in program.flows:
        if flow.layers.start < free_layer:
            continue
        free_layer = flow.layers.stop
        if isinstance(flow.op, Loop) and flow.op.turns:
            ends = (_first_step(program, layer) for layer in (flow.layers.start, flow.layers.stop))
            loop = SteppedLoop(range(*ends), flow.op.turns)
            if (count := count + loop.repeats) < _MOST_STEPS:
                found[flow] = loop
    return found


def step_count(program: Program) -> int:
    return len(program.steps) + sum(loop.repeats for loop in stepped_loops(program).values())


def _first_step(program: Program, layer: int) -> int:
    """For a layer that is not in the middle of a stream."""
    return bisect_left(program.steps, True, key=lambda step: step.layer.index >= layer)

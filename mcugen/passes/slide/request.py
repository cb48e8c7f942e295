"""What --slide asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from mcugen.errors import ModelError, UsageError
from mcugen.ir import Graph, Port


class Rank(NamedTuple):
    """Of a graph once it is lowered. Less is better."""

    excess: int  # bytes over the budgets
    score: float


@dataclass(frozen=True)
class SlideRequest:
    hop: int
    axis: int  # of the model's own input
    layout: str | None  # of the model's own input
    rank: Callable[[Graph], Rank]
    guess: Callable[[float, int], float]  # a score from the work and the RAM alone
    max_ram: int | None

    def axis_of(self, port: Port) -> int:
        """The time axis of input 0, which --input-layout may have moved."""
        return port.layout.index(self.layout[self.axis]) if port.layout and self.layout else self.axis


def time_axis(model: Graph, hop: int, axis: int | None) -> int:
    """Refuses a hop, an axis or a model that cannot slide."""
    for option, value in ("--slide", hop), ("--slide-axis", axis):
        if isinstance(value, bool) or not isinstance(value, int | None):
            raise UsageError(f"{option} cannot be {value!r}. Give a whole number.")
    if hop < 1:
        raise UsageError(f"--slide cannot be {hop}, since a run needs something new. Give a hop of 1 or more.")
    if model.states:
        raise ModelError(
            f"--slide needs a model without state, but this one keeps {model.states[0].name!r} between runs, so its "
            "result depends on more than one window. Leave --slide out, and give it each new frame once."
        )
    if not model.inputs:
        raise ModelError("--slide needs an input to slide over, and this model has none. Leave --slide out.")
    window = model.inputs[0].node.type
    long = [index for index, size in enumerate(window.shape) if size > 1]
    if not long:
        raise UsageError(f"input 0 is {window}, so no axis of it can be a window in time. Leave --slide out.")
    axis = long[0] if axis is None else axis
    if axis not in long:
        problem = f"axis {axis} has only one entry" if 0 <= axis < window.rank else f"it has no axis {axis}"
        raise UsageError(f"input 0 is {window}: {problem}. Give --slide-axis {' or '.join(map(str, long))}.")
    if hop > window.shape[axis]:
        raise UsageError(
            f"--slide {hop} is beyond the window: input 0 is {window}, with {window.shape[axis]} entries on axis "
            f"{axis}. Give a hop of at most {window.shape[axis]}, or name the time axis with --slide-axis."
        )
    return axis

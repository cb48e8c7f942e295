"""From a Graph to a Program: picks kernels, orders steps and assigns buffers."""

from mcugen.lower.goal import OPTIMIZE_MODES, Goal
from mcugen.lower.lowering import lower
from mcugen.lower.program import Address, Flow, Layer, Program, Space, Step

__all__ = ["OPTIMIZE_MODES", "Address", "Flow", "Goal", "Layer", "Program", "Space", "Step", "lower"]

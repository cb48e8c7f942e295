"""Places buffers in one arena. It knows sizes, lifetimes and leads, and no operator."""

from mcugen.memory.buffers import Buffer, InPlace, Overlap, Problem
from mcugen.memory.checker import check_plan
from mcugen.memory.planner import Plan, plan_memory

__all__ = ["Buffer", "InPlace", "Overlap", "Plan", "Problem", "check_plan", "plan_memory"]

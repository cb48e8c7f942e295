"""Seeded random models and build options. Miscompiles live where two features meet, so every feature joins in here.

A new operator or pattern adds a function with `@step` to steps.py. A new option adds a line to `trial.random_options`.
"""

import support.random_graphs.applications
import support.random_graphs.flow
import support.random_graphs.steps  # noqa: F401 (fills STEPS)
from support.random_graphs.graph import STEPS, RandomGraph
from support.random_graphs.trial import Trial

__all__ = ["STEPS", "RandomGraph", "Trial"]

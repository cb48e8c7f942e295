"""Graph passes, and the pipeline that runs them."""

from mcugen.passes.catalogue import DEFAULT_PASSES, PASSES, check_options, find_passes
from mcugen.passes.layout.desired import DATA_LAYOUTS, DesiredLayouts
from mcugen.passes.pipeline import Instrument, Pass, PassContext, run_passes

__all__ = [
    "DATA_LAYOUTS",
    "DEFAULT_PASSES",
    "PASSES",
    "DesiredLayouts",
    "Instrument",
    "Pass",
    "PassContext",
    "check_options",
    "find_passes",
    "run_passes",
]

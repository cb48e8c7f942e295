"""What mcugen generates code for, as data: cores, the parts that they are built into, and toolchains."""

from mcugen.targets.cores import TARGETS, Feature, Target, find_target
from mcugen.targets.parts import PARTS, Flash, Part
from mcugen.targets.pipelines import Pipeline
from mcugen.targets.tool import Tool
from mcugen.targets.toolchains import TOOLCHAINS, Board, Toolchain

__all__ = [
    "PARTS",
    "TARGETS",
    "TOOLCHAINS",
    "Board",
    "Feature",
    "Flash",
    "Part",
    "Pipeline",
    "Target",
    "Tool",
    "Toolchain",
    "find_target",
]

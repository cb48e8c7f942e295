"""Graph passes, and the pipeline that runs them."""

from mcugen.passes.constant_channels import RemoveConstantChannels
from mcugen.passes.dead import RemoveDead
from mcugen.passes.edges import FoldEdges
from mcugen.passes.padding import FoldPadding
from mcugen.passes.pipeline import Pass, PassContext, run_passes

DEFAULT_PASSES: tuple[Pass, ...] = (RemoveDead(), FoldEdges(), FoldPadding(), RemoveConstantChannels())

__all__ = ["DEFAULT_PASSES", "Pass", "PassContext", "run_passes"]

"""The passes that have a name, and the list that runs by default."""

from collections.abc import Iterable, Sequence

from mcugen.errors import UsageError
from mcugen.ir import Graph
from mcugen.passes.clamps import FoldClamps
from mcugen.passes.constant_channels import RemoveConstantChannels
from mcugen.passes.constants import FoldConstants
from mcugen.passes.dead import RemoveDead
from mcugen.passes.duplicates import MergeDuplicates
from mcugen.passes.edges import FoldEdges
from mcugen.passes.histories import PlaceHistories
from mcugen.passes.islands import FuseFloatIslands
from mcugen.passes.layout.absorb import AbsorbTransposes
from mcugen.passes.layout.choose import ChooseLayouts
from mcugen.passes.layout.copies import FuseCopies
from mcugen.passes.layout.loops import TransposeInLoops
from mcugen.passes.layout.pixel_shuffles import FusePixelShuffles
from mcugen.passes.layout.ports import ConvertPorts
from mcugen.passes.layout.propagate import EliminateTransposes, PropagateLayouts
from mcugen.passes.layout.shuffles import PermuteWeights
from mcugen.passes.lookups import FuseLookups
from mcugen.passes.loops import TrimRegions
from mcugen.passes.padding import FoldPadding
from mcugen.passes.pipeline import Pass, PassContext, check_needs, run_passes
from mcugen.passes.slices import FuseSlices
from mcugen.passes.slide.choose import SlideWindow
from mcugen.passes.text import change_text

# Channel passes work on the last axis, so they run before the user's layouts apply.
_DEFAULT_ORDER: tuple[Pass, ...] = (
    RemoveDead(),
    FoldEdges(),
    ConvertPorts(),
    FoldConstants(),
    EliminateTransposes(),
    MergeDuplicates(),
    PropagateLayouts(),
    TrimRegions(),
    TransposeInLoops(),
    FuseSlices(),
    FoldPadding(),
    PermuteWeights(),
    FuseLookups(),
    FoldClamps(),
    RemoveConstantChannels(),
    ChooseLayouts(),
    PropagateLayouts(),
    AbsorbTransposes(),
    SlideWindow(),
    FusePixelShuffles(),
    PlaceHistories(),
    FuseCopies(),
    FuseFloatIslands(),
)
PASSES = {step.name: step for step in _DEFAULT_ORDER}
DEFAULT_PASSES = tuple(step.name for step in _DEFAULT_ORDER)

# The passes that carry out an option, with the option and the way to do without it.
_OPTIONS = {
    FoldEdges.name: ("--io {io}", "use --io keep"),
    ConvertPorts.name: ("--input-layout or --output-layout", "leave the option out"),
    ChooseLayouts.name: ("--layout", "leave the option out"),
}


def find_passes(wanted: str | Iterable[str | Pass] | None) -> list[Pass]:
    """From names and the user's own passes. One string holds names with commas between them, or "none"."""
    if wanted is None:
        wanted = DEFAULT_PASSES
    if isinstance(wanted, str):
        wanted = [name.strip() for name in wanted.split(",")]
    entries = list(wanted)
    passes = [] if entries == ["none"] else list(map(_find, entries))
    check_needs(passes)
    return passes


def _find(entry: object) -> Pass:
    if isinstance(entry, Pass) and isinstance(getattr(entry, "name", None), str):
        return entry
    if not isinstance(entry, str):
        raise UsageError(f"{entry!r} is no pass. Give a name, or an instance of a subclass of Pass that sets `name`.")
    if entry not in PASSES:
        raise UsageError(f"there is no pass {entry!r}. Give none alone, or choose from: {', '.join(PASSES)}")
    return PASSES[entry]


def check_options(graph: Graph, passes: Sequence[Pass], context: PassContext) -> None:
    """An option is never ignored in silence because its pass is not in the list."""
    for name, (option, otherwise) in _OPTIONS.items():
        if all(step.name != name for step in passes) and change_text(graph, run_passes(graph, [PASSES[name]], context)):
            option = option.format(io="integer" if context.fold_through_transposes else "fold")
            raise UsageError(f"{option} needs the pass {name}. Add it to the list of passes, or {otherwise}.")

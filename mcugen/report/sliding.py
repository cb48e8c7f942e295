"""What the summary says of --slide."""

from collections.abc import Iterator, Mapping
from typing import Any


def slide_facts(manifest: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if not (slide := manifest["slide"]):
        return
    yield "Slide", f"each run takes the newest {slide['hop']:,} of {slide['length']:,} entries on axis {slide['axis']}"
    macs, whole = sum(layer["macs"] for layer in manifest["layers"]), slide["whole_macs"]
    state = f"{manifest['state_size']:,} bytes of state"
    if whole:
        yield "", f"saves {_saving(macs, whole)} of the work ({macs:,} MACs in place of {whole:,}), for {state}"
        if _saving(slide["fewest_macs"], whole) != _saving(macs, whole) and slide["fewest_macs"] < macs:
            yield "", f"up to {_saving(slide['fewest_macs'], whole)} is possible, with more memory"
    else:
        yield "", f"keeps {state}"
    if slide["stop"]:
        yield "", f"reuse stops at {slide['stop']}: {slide['reason']}"
    else:
        yield "", "reuse reaches the outputs" if slide["hop"] < slide["length"] else "the hop leaves nothing to reuse"
    if slide["better_hop"]:
        yield "", f"--slide {slide['better_hop']} matches the model's strides, so a run needs less state or less work"


def _saving(macs: int, whole: int) -> str:
    return f"{(whole - macs) * 100 // whole}%"

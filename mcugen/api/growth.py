"""Warns where the constants come out much larger than the model that they came from."""

from collections.abc import Iterator

from mcugen.lower import Layer, Program

_MOST_GROWTH = 1.4
_NEGLIGIBLE_BYTES = 8192


def growth_warnings(program: Program, model_size: int) -> Iterator[str]:
    excess = program.constant_size - model_size
    if program.constant_size <= _MOST_GROWTH * model_size or excess <= _NEGLIGIBLE_BYTES:
        return
    if 2 * sum(map(_widened_weights, program.layers)) >= excess:
        cause = "Its uint8 weights need nine bits without their zero point, so each takes two bytes. Export it as int8."
    else:
        cause = (
            "Weights are stored unpacked, and padded or transformed for speed. `mcugen inspect` lists them by layer, "
            "and --optimize size takes the least."
        )
    yield f"the constants take {program.constant_size:,} bytes, and the model's whole file only {model_size:,}. {cause}"


def _widened_weights(layer: Layer) -> int:
    filters = getattr(layer.node.op, "filters", None)
    return int(filters.weights.size) if filters and filters.weights.dtype == "int16" else 0

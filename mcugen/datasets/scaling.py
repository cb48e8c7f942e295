"""From pixels and samples to the values that the model was trained on. That is never guessed."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from mcugen.errors import UsageError
from mcugen.ir import FLOAT32, INT16, UINT8, Array, Normalization, Port, Quant
from mcugen.verify.ports import real_range

PerChannel: TypeAlias = float | Sequence[float] | None

_FULL_SCALE = 32768


def asked_normalization(mean: PerChannel, std: PerChannel) -> Normalization | None:
    if mean is None and std is None:
        return None
    try:
        means, stds = (np.array(x, float).ravel() for x in (0 if mean is None else mean, 1 if std is None else std))
    except (TypeError, ValueError):
        raise UsageError("mean and std are each a number, or one for each channel") from None
    if not (np.isfinite(means).all() and np.isfinite(stds).all() and stds.all()):
        raise UsageError("mean and std must be finite, and std cannot be 0")
    return Normalization(tuple(means.tolist()), tuple(stds.tolist()))


def normalize(values: Array, port: Port, normalization: Normalization) -> Array:
    """In float32, as the header's helper does it. `values` have the port's shape."""
    kind, axis = port.node.type, port.channel_axis
    if kind.dtype != FLOAT32 and not port.quant:
        raise UsageError(f"mean and std cannot apply to {kind}, which has no scale")
    channels = kind.shape[axis] if kind.rank else 1
    if not {len(normalization.mean), len(normalization.std)} <= {1, channels}:
        raise UsageError(f"give mean and std one value, or one for each of the {channels} channels of {kind}")
    mean, std = (
        np.array(each, FLOAT32).reshape([-1 if other == axis else 1 for other in range(kind.rank)])
        for each in (normalization.mean, normalization.std)
    )
    return np.asarray((values.astype(FLOAT32) - mean) / std)


def scale_media(values: Array, port: Port, source: str) -> Array:
    """uint8 pixels or int16 samples, where the user gave no normalization."""
    own_type = np.dtype(port.folded_from or port.node.type.dtype)
    if values.dtype == own_type == UINT8:
        return values
    if port.normalization:
        return normalize(values, port, port.normalization)
    if values.dtype == port.node.type.dtype == INT16 and _holds_samples(port.quant):
        return values
    if values.dtype == UINT8 and real_range(port) == (0, 255):
        return values.astype(FLOAT32)
    if values.dtype == UINT8:
        held, usual = "8-bit pixels", "--std 255 gives 0 to 1; --mean 127.5 --std 127.5 gives -1 to 1"
    else:
        held, usual = "16-bit samples", f"--std {_FULL_SCALE} gives -1 to 1"
    span = real_range(port)
    takes = f"{port.node.type} takes real values" + (f" from {span[0]:.3g} to {span[1]:.3g}" if span else "")
    raise UsageError(
        f"{source} has {held}, and {takes}. Say how they were scaled in training, as (value - mean) / std: "
        f"{usual}; --std 1 leaves them as they are."
    )


def _holds_samples(quant: Quant | None) -> bool:
    """Whether the port's integers are the samples themselves."""
    if quant is None:
        return True
    return not quant.zero_point and any(math.isclose(quant.scale * x, 1, rel_tol=1e-4) for x in (1, _FULL_SCALE))

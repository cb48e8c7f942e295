"""Reads the pixels of a PNG or JPEG file. Nothing is resized, and no colour is lost."""

import io
from pathlib import Path

import numpy as np

from mcugen.errors import ToolMissingError, UsageError
from mcugen.ir import Array, Port
from mcugen.verify.files import read_bytes

SUFFIXES = (".png", ".jpg", ".jpeg")
_CHANNELS = {1: "grey", 3: "RGB", 4: "RGBA"}
_OPAQUE = 255


def read_image(path: Path, port: Port) -> Array:
    """uint8, in the port's shape and axis order."""
    pixels, kind = _decode(path), port.node.type
    rows, columns, _ = pixels.shape
    sizes, order = _geometry(port, rows, columns)
    if sizes["C"] not in _CHANNELS or sizes["H"] * sizes["W"] * sizes["C"] != kind.count:
        raise UsageError(f"{path} is an image of {columns}x{rows} pixels, which cannot fill {kind}")
    wanted = f"{sizes['W']}x{sizes['H']} {_CHANNELS[sizes['C']]} pixels"
    if (rows, columns) != (sizes["H"], sizes["W"]):
        raise UsageError(f"{path} has {columns}x{rows} pixels, but {kind} takes {wanted}. Resize it as in training.")
    if sizes["C"] < 4 and (pixels[..., 3] != _OPAQUE).any():
        raise UsageError(f"{path} has transparent pixels, but {kind} takes {wanted}. Give it a background.")
    if sizes["C"] == 1 and (pixels[..., 1:3] != pixels[..., :1]).any():
        raise UsageError(f"{path} is in colour, but {kind} takes {wanted}. Convert it as in training.")
    return pixels[..., : sizes["C"]].transpose(["HWC".index(axis) for axis in order]).reshape(kind.shape)


def _geometry(port: Port, rows: int, columns: int) -> tuple[dict[str, int], str]:
    """The sizes that the port gives H, W and C, and their order."""
    shape, layout = port.node.type.shape, port.layout or ""
    if {"H", "W"} <= set(layout):
        order = layout.replace("N", "")
        return {"C": 1, **dict(zip(layout, shape, strict=True))}, order if "C" in order else order + "C"
    wide = [size for size in shape if size > 1]
    if len(wide) == 2:
        return {"H": wide[0], "W": wide[1], "C": 1}, "HWC"
    if len(wide) == 3:
        order = "CHW" if wide[0] in _CHANNELS and wide[2] not in _CHANNELS else "HWC"
        return dict(zip(order, wide, strict=True)), order
    # A flat port does not show the order of colours, so it takes only grey.
    return {"H": rows, "W": columns, "C": 1}, "HWC"


def _decode(path: Path) -> Array:
    """RGBA, the right way up."""
    try:
        from PIL import Image, ImageOps, UnidentifiedImageError
    except ImportError:
        raise ToolMissingError("reading images needs Pillow. Install it with: pip install pillow") from None
    try:
        with Image.open(io.BytesIO(read_bytes(path)), formats=["PNG", "JPEG"]) as image:
            # Pillow would cut 16-bit colour to 8 bits unasked, and only the decoder's arguments show it.
            if any(";16" in str(tile[3]) for tile in image.tile):
                raise UsageError(f"{path} has 16 bits for each channel. Save it with 8.")
            if image.mode == "CMYK":
                raise UsageError(f"{path} is in CMYK. Save it in RGB.")
            return np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
    except UnidentifiedImageError:
        raise UsageError(f"{path} is not a PNG or JPEG image, whatever its name. Save it as one.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UsageError(f"{path} is damaged or too large: {error}") from None

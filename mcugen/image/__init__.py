"""A model as one position-independent file, which firmware opens with firmware/image/mcugen_image.h."""

from mcugen.image.format import LOADER, read_image
from mcugen.image.linking import link_image
from mcugen.image.runner import ImageRunner

__all__ = ["LOADER", "ImageRunner", "link_image", "read_image"]

"""Kernels for the cores without DSP instructions. Each loop is written once, for Thumb-1 and for Thumb-2."""

from mcugen.resources import import_modules

import_modules(__name__)

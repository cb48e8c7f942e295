"""Kernels for the cores with the DSP extension. docs/kernels-dsp.md explains the arithmetic."""

from mcugen.resources import import_modules

import_modules(__name__)

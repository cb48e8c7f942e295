"""Kernels for cores with Helium. docs/kernels-helium.md says how they work."""

from mcugen.resources import import_modules

import_modules(__name__)

"""Plain C for every operator and every target."""

from mcugen.resources import import_modules

import_modules(__name__)

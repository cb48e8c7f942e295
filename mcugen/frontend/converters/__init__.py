"""One module for each family of TFLite operators. Each fills the table of converters."""

from mcugen.resources import import_modules

import_modules(__name__)

"""From a TFLite file to a Graph."""

from mcugen.frontend.importer import Imported, import_model
from mcugen.frontend.loader import load_bytes
from mcugen.frontend.metadata import with_metadata
from mcugen.frontend.reader import read_model

__all__ = ["Imported", "import_model", "load_bytes", "read_model", "with_metadata"]

"""From a TFLite file to a Graph."""

from mcugen.frontend.excerpt import excerpt
from mcugen.frontend.importer import Imported, import_model
from mcugen.frontend.loader import load_bytes
from mcugen.frontend.metadata import with_metadata
from mcugen.frontend.reader import read_model
from mcugen.frontend.selection import select

__all__ = ["Imported", "excerpt", "import_model", "load_bytes", "read_model", "select", "with_metadata"]

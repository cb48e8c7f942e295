"""From a Program to the text of its files."""

from mcugen.emit.files import emit_files
from mcugen.emit.text import identifier

__all__ = ["emit_files", "identifier"]

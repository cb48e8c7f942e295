"""From a Program to the text of its files."""

from mcugen.emit.files import emit_files
from mcugen.emit.names import identifier
from mcugen.emit.project import Project

__all__ = ["Project", "emit_files", "identifier"]

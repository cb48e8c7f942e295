"""The sections and symbols of a 32-bit, little-endian ELF file."""

import struct
from dataclasses import dataclass
from functools import cached_property

_ALLOCATED, _NO_BITS = 2, 8


@dataclass(frozen=True)
class Section:
    content: bytes
    alignment: int
    takes_memory: bool


@dataclass(frozen=True)
class Symbol:
    address: int  # odd for a Thumb function
    size: int


class Elf:
    def __init__(self, file: bytes) -> None:
        table, entry_size, count, names_index = struct.unpack_from("<I10x3H", file, 32)
        headers = [struct.unpack_from("<3I4x2I8xI", file, table + index * entry_size) for index in range(count)]
        names = file[headers[names_index][3] :]
        self.sections = {
            _string(names, name): Section(
                b"" if kind == _NO_BITS else file[start : start + size], alignment, bool(flags & _ALLOCATED and size)
            )
            for name, kind, flags, start, size, alignment in headers
        }

    @cached_property
    def symbols(self) -> dict[str, Symbol]:
        records = struct.iter_unpack("<3I4x", self.sections[".symtab"].content)
        return {
            _string(self.sections[".strtab"].content, name): Symbol(address, size) for name, address, size in records
        }

    def symbol_at(self, address: int) -> str | None:
        holders = (name for name, symbol in self.symbols.items() if 0 <= address - (symbol.address & ~1) < symbol.size)
        return next(holders, None)


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode(errors="replace")

"""Compiles and links for a QEMU board."""

import re
import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mcugen.errors import RunError, ToolMissingError
from mcugen.targets import Board
from mcugen.verify.glue import Sources
from mcugen.verify.stack import StaticStack, worst_case_stack
from mcugen.verify.tools import ARM_CC, call, compile_c, version

_MACHINE_FLAG = re.compile(r"-m(cpu=|arch=|fpu=|float-abi=|(no-)?unaligned-access)")
_LINK = ("-nostartfiles", "-Wl,--gc-sections", "model.o", "-lm")
_SECTION_ALLOCATED, _SECTION_NO_BITS = 2, 8


class ArmModel:
    """A model as an object file. Where clang compiles it, GCC still supplies the C library, harness and linker."""

    def __init__(self, board: Board, sources: Sources, cflags: Sequence[str]) -> None:
        self.compiler, self._linker = ARM_CC.find(), find_linker()
        self._board, self._sources, self._cflags = board, sources, cflags
        machine = [*board.flags, "-O2"]
        self.flags = self._link_flags = [*machine, *cflags]
        extra = ["-ffunction-sections", "-fdata-sections"]
        if self.compiler != self._linker:
            self._link_flags = [*machine, *filter(_MACHINE_FLAG.match, cflags)]
            extra += [f"--target={board.toolchain.triple}", "-fshort-enums"]
            extra += ["-idirafter", _library_headers(self._linker)]
        self._arguments = [*extra, *self.flags, "-c", sources.main]
        self._object = compile_c(self.compiler, self._arguments, sources.model, cflags)

    def image(self) -> bytes:
        """With the harness, ready to run."""
        board = self._board
        places = {"vectors_base": board.vectors, "rom_base": board.rom, "rom_size": board.rom_size}
        places |= {"ram_base": board.ram, "ram_size": board.ram_size}
        symbols = (f"-Wl,--defsym={symbol}={value}" for symbol, value in places.items())
        return self._link(*symbols, "-T", "link.ld", "board.c", "harness.c")

    def flash_size(self, *functions: str) -> int:
        """The bytes of code and constants that these functions reach, library routines included."""
        elf = self._link(f"-Wl,-e,{functions[0]}", *(f"-Wl,-u,{function}" for function in functions))
        table, entry_size, count = struct.unpack_from("<I10xHH", elf, 32)
        sections = (struct.unpack_from("<4xII8xI", elf, table + index * entry_size) for index in range(count))
        return sum(size for kind, flags, size in sections if flags & _SECTION_ALLOCATED and kind != _SECTION_NO_BITS)

    def static_stack(self, function: str) -> StaticStack | None:
        """None where the compiler writes no call graph: clang, GCC before 10, and any under -flto."""
        arguments = [*self._arguments, "-fcallgraph-info=su"]
        try:
            call_graph = compile_c(self.compiler, arguments, self._sources.model, self._cflags, suffix=".ci")
        except RunError:
            return None
        stack = worst_case_stack(call_graph.decode(errors="replace"), function)
        return None if function in stack.uncounted else stack

    def _link(self, *arguments: str) -> bytes:
        files, library = {**self._sources.harness, "model.o": self._object}, self._board.toolchain.library_flags
        return compile_c(self._linker, [*self._link_flags, "-w", *arguments, *library, *_LINK], files, self._cflags)


def find_linker() -> str:
    """The GCC that supplies the C library: the Arm compiler itself, unless that is clang."""
    compiler = ARM_CC.find()
    linker = ARM_CC.find_among(ARM_CC.commands) if "clang" in version(compiler) else compiler
    if linker is None:
        raise ToolMissingError(f"clang needs {ARM_CC.commands[0]} on the PATH, for its C library. See `mcugen doctor`.")
    if not _has_newlib(linker):
        raise ToolMissingError(f"{linker} lacks the C library newlib-nano. See `mcugen doctor`.")
    return linker


@cache
def _has_newlib(compiler: str) -> bool:
    return Path(call([compiler, "-print-file-name=nano.specs"], None, 60).stdout.strip()).is_file()


@cache
def _library_headers(compiler: str) -> str:
    expanded = compile_c(compiler, ["-E", "probe.c"], {"probe.c": b"#include <math.h>\n"}, ()).decode(errors="replace")
    return str(Path(re.findall(r'"([^"]*math\.h)"', expanded)[0]).parent)

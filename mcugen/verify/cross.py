"""Compiles and links for a QEMU board."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mcugen.errors import RunError, ToolMissingError
from mcugen.targets import Board, Toolchain
from mcugen.verify.elf import Elf
from mcugen.verify.glue import Sources
from mcugen.verify.stack import StaticStack, worst_case_stack
from mcugen.verify.tools import call, compile_c, version

_LINK = ("-nostartfiles", "-Wl,--gc-sections", "model.o", "-lm")


class CrossModel:
    """A model as an object file. Where clang compiles it, GCC still supplies the C library, harness and linker."""

    def __init__(self, board: Board, sources: Sources, cflags: Sequence[str]) -> None:
        toolchain = board.toolchain
        self.compiler, self._linker = toolchain.compiler.find(), find_linker(toolchain)
        self._board, self._sources, self._cflags = board, sources, cflags
        self._library = tuple(f"--specs={file}" for file in toolchain.specs)
        # Given two values of one option, GCC compiles for the last but links a library for neither.
        chosen = {flag.partition("=")[0] for flag in cflags}
        machine = [*(flag for flag in board.flags if flag.partition("=")[0] not in chosen), "-O2"]
        self.flags = self._link_flags = [*machine, *cflags]
        extra = ["-ffunction-sections", "-fdata-sections"]
        if self.compiler == self._linker:
            extra += self._library
        else:
            self._link_flags = [*machine, *(flag for flag in cflags if re.match(toolchain.machine_flags, flag))]
            extra += [*toolchain.clang_flags, "-idirafter", _library_headers(self._linker, self._library)]
        self._arguments = [*extra, *self.flags, "-c", sources.main]
        self._object = compile_c(self.compiler, self._arguments, sources.model, cflags)

    def image(self) -> bytes:
        """With the harness, ready to run."""
        return self._link("board.c", self._board.toolchain.start_up, "harness.c")

    def flash_size(self, *functions: str) -> int:
        """The bytes of code and constants that these functions reach, library routines included."""
        elf = Elf(self._link(f"-Wl,-e,{functions[0]}", *(f"-Wl,-u,{function}" for function in functions)))
        return sum(len(section.content) for section in elf.sections.values() if section.takes_memory)

    def static_stack(self, function: str) -> StaticStack | None:
        """None where the compiler writes no call graph: clang, GCC before 10, and any under -flto."""
        arguments = [*self._arguments, "-fcallgraph-info=su"]
        try:
            call_graph = compile_c(self.compiler, arguments, self._sources.model, self._cflags, suffix=".ci")
            assembly = compile_c(self.compiler, [*self._arguments, "-S"], self._sources.model, self._cflags)
        except RunError:
            return None
        stack = worst_case_stack(call_graph.decode(errors="replace"), function, assembly.decode(errors="replace"))
        return None if function in stack.uncounted else stack

    def _link(self, *arguments: str) -> bytes:
        board, files = self._board, {**self._sources.harness, "model.o": self._object}
        places = {"vectors_base": board.vectors, "rom_base": board.rom, "rom_size": board.rom_size}
        places |= {"ram_base": board.ram, "ram_size": board.ram_size}
        symbols = (f"-Wl,--defsym={symbol}={value}" for symbol, value in places.items())
        command = [*self._link_flags, "-w", *symbols, "-T", "link.ld", *arguments]
        command += [*self._sources.custom, *self._library, *_LINK]
        return compile_c(self._linker, command, files, self._cflags)


def find_linker(toolchain: Toolchain) -> str:
    """The GCC that supplies the C library: the toolchain's compiler itself, unless that is clang."""
    tool = toolchain.compiler
    compiler = tool.find()
    linker = tool.find_among(tool.commands) if "clang" in version(compiler) else compiler
    if linker is None:
        raise ToolMissingError(f"clang needs {tool.commands[0]} on the PATH, for its C library. See `mcugen doctor`.")
    if not _has_file(linker, toolchain.specs[0]):
        raise ToolMissingError(f"{linker} lacks the C library {toolchain.library}. See `mcugen doctor`.")
    return linker


@cache
def _has_file(compiler: str, name: str) -> bool:
    return Path(call([compiler, f"-print-file-name={name}"], None, 60).stdout.strip()).is_file()


@cache
def _library_headers(compiler: str, library: tuple[str, ...]) -> str:
    expanded = compile_c(compiler, [*library, "-E", "probe.c"], {"probe.c": b"#include <math.h>\n"}, ())
    return str(Path(re.findall(r'"([^"]*math\.h)"', expanded.decode(errors="replace"))[0]).parent)

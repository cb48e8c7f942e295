"""Finds and calls the compilers and the emulator."""

import hashlib
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from mcugen.errors import OutputError, RunError, ToolMissingError, UsageError
from mcugen.targets import Tool
from mcugen.verify import cache as code_cache

_COMPILE_SECONDS = 600
_LONGEST_WAIT = 1_000_000  # the system cannot wait much longer
# Flags that name no file. With any other, the result could depend on something that the cache's key does not cover.
_SELF_CONTAINED_FLAG = re.compile(r"-(?:[DUOWmg]|f(?!plugin|profile|auto)|std=|pedantic)[^,/\\]*")


HOST_CC = Tool(
    "Host C compiler",
    ("cc", "gcc", "clang"),
    "MCUGEN_CC",
    {
        "Debian": "apt install gcc",
        "macOS": "xcode-select --install",
        "Windows": "in MSYS2, pacman -S mingw-w64-ucrt-x86_64-gcc",
    },
)


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" in {tempfile.tempdir}" if tempfile.tempdir else ""
        advice = "Make room there, or set TMPDIR to another folder."
        raise OutputError(f"cannot write a temporary file{where}: {error.strerror}. {advice}") from None


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    with (
        writing_temporary_files(),
        tempfile.TemporaryDirectory(prefix="mcugen-", dir=parent, ignore_cleanup_errors=True) as folder,
    ):
        yield Path(folder)


def call(command: Sequence[str], folder: Path | None, timeout: float) -> subprocess.CompletedProcess[str]:
    timeout = min(_LONGEST_WAIT, timeout)
    try:
        return subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"{Path(command[0]).name} did not finish in {timeout:g} s") from None
    except OSError as error:
        raise ToolMissingError(f"{command[0]} cannot be started: {error.strerror}. Install it again.") from None


@cache
def version(program: str) -> str:
    """The first line that the program gives about itself."""
    return call([program, "--version"], None, _COMPILE_SECONDS).stdout.partition("\n")[0].strip()


def flag_list(cflags: Sequence[str]) -> list[str]:
    if isinstance(cflags, str):
        raise UsageError(f"cflags must be a list of flags, such as {cflags.split()}, not one string")
    return list(cflags)


def compile_c(
    compiler: str, arguments: Sequence[str], files: Mapping[str, bytes], cflags: Sequence[str], suffix: str = ".out"
) -> bytes:
    """The file that the compiler makes, in a folder that holds `files`. `cflags` are the user's part of `arguments`.

    Another `suffix` gives a report that the compiler writes beside that file.
    """
    if not all(map(_SELF_CONTAINED_FLAG.fullmatch, cflags)):
        return _compile(compiler, arguments, files, suffix)
    digests = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    identity = compiler, Path(compiler).stat().st_mtime_ns, version(compiler)
    key = hashlib.sha256(repr((identity, list(arguments), digests, suffix)).encode()).hexdigest()
    if (product := code_cache.load(key)) is None:
        code_cache.store(key, product := _compile(compiler, arguments, files, suffix))
    return product


def _compile(compiler: str, arguments: Sequence[str], files: Mapping[str, bytes], suffix: str) -> bytes:
    with temporary_folder() as folder:
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        product = folder / f"product{suffix}"
        done = call([compiler, *arguments, "-o", "product.out"], folder, _COMPILE_SECONDS)
        if done.returncode or not product.exists():
            raise RunError(f"{Path(compiler).name} could not build the C:\n{done.stderr.strip()[:3000]}")
        return product.read_bytes()

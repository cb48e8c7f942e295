"""Turns whatever ends a command into a message and an exit status."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mcugen.errors import Error
from mcugen.report.terminal import printable

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF, errno.EAGAIN)


@contextmanager
def failures_reported() -> Iterator[None]:
    _prepare_streams()
    try:
        try:
            yield
        except Error as error:
            _report(str(error))
            sys.exit(error.exit_status)
        except MemoryError:
            _report("this computer ran out of memory. Close other programs, or give fewer inputs at a time.")
            sys.exit(1)
        finally:
            sys.stdout.flush()  # left to Python's own exit, a failure would be a traceback
    except KeyboardInterrupt:
        sys.exit(1)
    except OSError as error:
        # Files report their own failures, so a write that fails here went to a standard stream.
        if error.errno in _WRITE_ERRORS and not error.filename:
            _report(f"cannot write to standard output: {error.strerror}. Any files that were written are whole.")
        elif error.errno != errno.EPIPE:  # a reader such as `head` has seen enough
            _report(str(error))
        sys.exit(1)
    finally:
        _drop_unwritten()


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may not know a tensor name's letters


def _report(message: str) -> None:
    with suppress(OSError):
        sys.stdout.flush()
    with suppress(OSError):
        print("mcugen: error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _drop_unwritten() -> None:
    """Python would try to write it again as it exits, and change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

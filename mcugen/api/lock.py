"""Lets one process or thread at a time change a folder. The system frees the lock of a process that is killed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FILE = ".mcugen-lock"


@contextmanager
def try_lock(folder: Path) -> Iterator[bool]:
    """Yields whether the lock was free. It does not wait, and leaves nothing in the folder."""
    try:
        descriptor = _take(folder / _FILE)
    except FileNotFoundError:
        if folder.exists():
            raise
        descriptor = None  # a build that failed has just removed the folder that it made
    try:
        yield descriptor is not None
    finally:
        if descriptor is not None:
            _release(folder / _FILE, descriptor)


if sys.platform == "win32":

    def _take(path: Path) -> int | None:
        try:
            return os.open(path, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)  # closing it deletes it
        except FileExistsError:
            return None

    def _release(path: Path, descriptor: int) -> None:
        os.close(descriptor)

else:
    import fcntl

    def _take(path: Path) -> int | None:
        descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), path.stat()):  # or its last holder has removed it
                return descriptor
        except (BlockingIOError, FileNotFoundError):
            pass
        except OSError:
            return descriptor  # a file system without locks must still take a build
        os.close(descriptor)
        return None

    def _release(path: Path, descriptor: int) -> None:
        with suppress(OSError):
            os.remove(path)  # noqa: PTH107
        os.close(descriptor)

"""Changes the files in a folder all together, or not at all."""

import os
import shutil
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mcugen.api.lock import try_lock
from mcugen.emit import Project
from mcugen.emit.names import signature
from mcugen.errors import OutputError

_HEAD_BYTES = 512
_WAIT_SECONDS = 60
_RETRY_SECONDS = 0.01
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def write_project(project: Project, files: Mapping[str, str], folder: Path) -> None:
    """Replace the earlier build of the same name."""
    signers = {file: file if file == Project.SHARED else project.name for file in project.possible_paths}
    write_files(signers, {file: text.encode() for file, text in files.items()}, folder)


def write_files(signers: Mapping[str, str], files: Mapping[str, bytes], folder: Path) -> None:
    """`signers` has each path to write or remove, and the name in the signature that makes a file there ours.

    Builds into one folder take turns, so the last wins whole.
    """
    deadline = time.monotonic() + _WAIT_SECONDS
    try:
        while not _try_to_write(signers, files, folder):
            if time.monotonic() > deadline:
                raise OutputError(
                    f"another build has been writing to {folder} for {_WAIT_SECONDS} s. "
                    "Nothing was changed. Let it finish, or stop it."
                )
            time.sleep(_RETRY_SECONDS)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OutputError(f"cannot write to {folder}: {cause}. Nothing was changed. Choose another folder.") from None


def _try_to_write(signers: Mapping[str, str], files: Mapping[str, bytes], folder: Path) -> bool:
    with _stop_signals_held(), ExitStack() as undo:
        _make_folder(folder, undo)
        with try_lock(folder) as is_locked:
            if is_locked:
                _apply(_changes(signers, files, folder), folder)
                undo.pop_all()
            return is_locked


def _changes(signers: Mapping[str, str], files: Mapping[str, bytes], folder: Path) -> dict[Path, bytes | None]:
    """The user's files and other models' stay as they are."""
    changes: dict[Path, bytes | None] = {}
    for file, signer in signers.items():
        path, wanted = folder / file, files.get(file)
        exists = os.path.lexists(path)
        is_ours = exists and _is_signed(path, signer)
        if wanted is not None and (is_ours or not exists):
            changes[path] = wanted
        elif is_ours:
            changes[path] = None
        elif wanted is not None and file != Project.SHARED:
            purpose = "" if signer == file else f" for {signer}"
            raise OutputError(
                f"{path} is in the way: mcugen did not write it{purpose}. Move it, or choose another folder or name."
            )
    return changes


def _is_signed(path: Path, name: str) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return any(before + signature(name).encode() in head for before in (b" ", b'"'))


def _apply(changes: Mapping[Path, bytes | None], folder: Path) -> None:
    """None removes a file. All that is slow or likely to fail happens in a hidden folder, before the first rename."""
    stage = folder / f".mcugen-{os.urandom(6).hex()}"
    with ExitStack() as undo:
        _make_folder(stage, undo)
        undo.callback(shutil.rmtree, stage, ignore_errors=True)
        for index, (path, content) in enumerate(changes.items()):
            if path.exists():
                shutil.copy2(path, stage / f"old{index}")
            if content is not None:
                _make_folder(path.parent, undo)
                (stage / f"new{index}").write_bytes(content)
        for index, (path, content) in enumerate(changes.items()):
            undo.callback(_restore, path, stage / f"old{index}")
            if content is None:
                path.unlink(missing_ok=True)
            else:
                (stage / f"new{index}").replace(path)
        undo.pop_all()
    shutil.rmtree(stage, ignore_errors=True)
    for path in (path for path, content in changes.items() if content is None):
        for parent in path.relative_to(folder).parents[:-1]:
            _remove_if_empty(folder / parent)


def _restore(path: Path, backup: Path) -> None:
    if backup.exists():
        backup.replace(path)
    else:
        path.unlink(missing_ok=True)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for level in (*reversed(folder.parents), folder):
        if not level.exists():
            level.mkdir(exist_ok=True)  # a parallel build may have come first
            undo.callback(_remove_if_empty, level)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _stop_signals_held() -> Iterator[None]:
    """Ctrl-C and its like take effect after the block. Only the main thread can arrange that."""
    arrived: list[int] = []
    try:
        with ExitStack() as handlers:
            for number in _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if (handler := signal.getsignal(number)) is not None:
                    handlers.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: arrived.append(number))
            yield
    finally:
        for number in arrived:
            signal.raise_signal(number)

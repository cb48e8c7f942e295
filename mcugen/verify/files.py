"""Reads and writes numpy's files."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np

from mcugen.errors import OutputError, UsageError
from mcugen.ir import Array

VECTORS_KEY = "mcugen_vectors"  # marks a file of recorded vectors
NPY_MAGIC = b"\x93NUMPY"


def load_archive(path: Path) -> dict[str, Array]:
    loaded = load_numpy(path)
    if not isinstance(loaded, dict):
        raise UsageError(f"{path} is not a .npz file. Write it with numpy.savez.")
    return loaded


def save_archive(path: str | PathLike[str], arrays: Mapping[str, Array]) -> None:
    content = io.BytesIO()
    # numpy.savez takes the names as keywords, so it would refuse a tensor named "file".
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    write_whole(Path(path), content.getvalue())


def write_whole(path: Path, content: bytes) -> None:
    """An earlier file stays whole if this one cannot be written."""
    draft = Path(f"{path}.{os.urandom(4).hex()}.part")
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            path.write_bytes(content)  # a link, pipe or device must not be replaced
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def stacked(side: str, runs: Sequence[Sequence[Array]]) -> dict[str, Array]:
    """One array for each port, named input0 or output0 and so on, with the runs along its first axis."""
    return {f"{side}{index}": np.stack(column) for index, column in enumerate(zip(*runs, strict=True))}


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def load_numpy(path: Path) -> Array | dict[str, Array]:
    content = read_bytes(path)
    if not content.startswith((NPY_MAGIC, b"PK")):
        raise UsageError(f"{path} was not written by numpy.save or numpy.savez. A file of raw bytes ends in .bin.")
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else {key: np.asarray(loaded[key]) for key in loaded}
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is damaged, or holds other than arrays of numbers: {error}") from None

"""Reads inputs from .npy, .npz and raw files, and writes arrays to .npz."""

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
from mcugen.ir import Array, Port
from mcugen.verify.formats import known_kind
from mcugen.verify.ports import port_inputs

VECTORS_KEY = "mcugen_vectors"  # marks a file of recorded vectors
_NPY_MAGIC = b"\x93NUMPY"


def load_runs(ports: Sequence[Port], paths: Sequence[Path]) -> list[list[Array]]:
    """From one file for each port, or one .npz for all. A file may hold many runs, along its first axis."""
    if len(paths) == 1 and paths[0].suffix.lower() == ".npz":
        arrays = _members(load_archive(paths[0]), ports, paths[0])
    elif len(paths) == len(ports):
        arrays = [_load_array(path, port) for path, port in zip(paths, ports, strict=True)]
    else:
        types = ", ".join(str(port.node.type) for port in ports)
        raise UsageError(f"give one file for each input ({types}) or one .npz for all, not {len(paths)} files")
    columns = [_split(array, port) for array, port in zip(arrays, ports, strict=True)]
    where = ", ".join(map(str, paths))
    if len(counts := {len(column) for column in columns}) != 1 or 0 in counts:
        held = " and ".join(str(len(column)) for column in columns)
        raise UsageError(f"{where}: every input needs the same number of runs, at least one, but there are {held}")
    try:
        return [port_inputs(ports, inputs) for inputs in zip(*columns, strict=True)]
    except UsageError as error:
        raise UsageError(f"{where}: {error}. For many runs, stack them along a first axis.") from None


def is_raw(path: Path) -> bool:
    return path.suffix.lower() not in (".npy", ".npz")


def load_archive(path: Path) -> dict[str, Array]:
    loaded = _parse(path)
    if not isinstance(loaded, dict):
        raise UsageError(f"{path} is not a .npz file. Write it with numpy.savez.")
    return loaded


def save_archive(path: str | PathLike[str], arrays: Mapping[str, Array]) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)  # type: ignore[arg-type]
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


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _parse(path: Path) -> Array | dict[str, Array]:
    content = _read(path)
    if not content.startswith((_NPY_MAGIC, b"PK")):
        raise UsageError(f"{path} was not written by numpy.save or numpy.savez. A file of raw bytes ends in .bin.")
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else {key: np.asarray(loaded[key]) for key in loaded}
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is damaged, or holds other than arrays of numbers: {error}") from None


def _load_array(path: Path, port: Port) -> Array:
    if not is_raw(path):
        if isinstance(loaded := _parse(path), dict):
            raise UsageError(f"{path} is a .npz archive. Name it so, and give it alone with every input in it.")
        return loaded
    content, kind = _read(path), port.node.type
    if content.startswith(_NPY_MAGIC):
        raise UsageError(f"{path} was written by numpy.save. End its name in .npy.")
    if other := known_kind(path, content):
        raise UsageError(
            f"{path} is {other}, not raw values. Load it in Python, and save it with numpy.save as a .npy file of "
            f"{kind}. A file of raw values ends in .bin."
        )
    if not content or len(content) % kind.nbytes:
        raise UsageError(f"{path} has {len(content):,} bytes, but each run of {kind} takes {kind.nbytes:,}")
    return np.frombuffer(content, kind.dtype).reshape(-1, *kind.shape)


def _members(archive: Mapping[str, Array], ports: Sequence[Port], path: Path) -> list[Array]:
    """One way of naming must cover every port. The model's own names go first: it may call its second input input0."""
    numbered = [f"input{number}" for number in range(len(ports))]
    named = [port.signature_name or port.name for port in ports]
    ways = [named, [port.name for port in ports], numbered, [f"arr_{number}" for number in range(len(ports))]]
    if VECTORS_KEY in archive:
        ways = [numbered]
    for names in (*ways, list(archive) if len(archive) == 1 else []):
        if len(set(names) & set(archive)) == len(ports):
            return [archive[name] for name in names]
    raise UsageError(f"{path} must hold arrays named {numbered} or {named}, but it has {list(archive)}")


def _split(array: Array, port: Port) -> list[Array]:
    """The runs in an array. A batch axis of 1 may double as the axis of runs."""
    shape = port.node.type.shape
    if array.ndim and (array.shape[1:] == shape or (1, *array.shape[1:]) == shape):
        return list(array.reshape(len(array), *shape))
    return [array.reshape(shape) if (1, *array.shape) == shape else array]

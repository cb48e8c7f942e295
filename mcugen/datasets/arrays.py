"""Reads inputs from .npy, .npz and raw files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mcugen.errors import UsageError
from mcugen.ir import Array, Port
from mcugen.verify.files import NPY_MAGIC, VECTORS_KEY, load_archive, load_numpy, read_bytes
from mcugen.verify.formats import known_kind


def read_npy(path: Path) -> Array:
    if isinstance(loaded := load_numpy(path), dict):
        raise UsageError(f"{path} is a .npz archive. Name it so, and give it alone with every input in it.")
    return loaded


def read_raw(path: Path, port: Port) -> Array:
    content, kind = read_bytes(path), port.node.type
    if content.startswith(NPY_MAGIC):
        raise UsageError(f"{path} was written by numpy.save. End its name in .npy.")
    if other := known_kind(path, content):
        raise UsageError(
            f"{path} is {other}, not raw values. If it is CSV, WAV, PNG or JPEG, end its name so. Otherwise load it in "
            f"Python, and save it with numpy.save as a .npy file of {kind}. A file of raw values ends in .bin."
        )
    if not content or len(content) % kind.nbytes:
        raise UsageError(f"{path} has {len(content):,} bytes, but each run of {kind} takes {kind.nbytes:,}")
    return np.frombuffer(content, kind.dtype).reshape(-1, *kind.shape)


def read_npz(path: Path, ports: Sequence[Port]) -> list[Array]:
    """One way of naming must cover every port. The model's own names go first: it may call its second input input0."""
    archive = load_archive(path)
    numbered = [f"input{number}" for number in range(len(ports))]
    named = [port.signature_name or port.name for port in ports]
    ways = [named, [port.name for port in ports], numbered, [f"arr_{number}" for number in range(len(ports))]]
    if VECTORS_KEY in archive:
        ways = [numbered]
    for names in (*ways, list(archive) if len(archive) == 1 else []):
        if len(set(names) & set(archive)) == len(ports):
            return [archive[name] for name in names]
    raise UsageError(f"{path} must hold arrays named {numbered} or {named}, but it has {list(archive)}")

"""A set of inputs for one model, from files, folders or arrays."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mcugen.datasets import images, sounds, tables
from mcugen.datasets.arrays import read_npy, read_npz, read_raw
from mcugen.datasets.scaling import PerChannel, asked_normalization, normalize, scale_media
from mcugen.errors import UsageError
from mcugen.ir import FLOAT32, Array, Graph, Port
from mcugen.verify.ports import port_inputs, real_range, split_runs

Source: TypeAlias = str | PathLike[str] | ArrayLike
Inputs: TypeAlias = Source | Sequence[Source]

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")  # what file managers leave, besides names that start with a dot
_USUAL_CLIPPED_SHARE = 0.01


@dataclass(frozen=True)
class _Part:
    """An example's values for one port. Images and sounds are read only when their turn comes."""

    source: str
    read: Callable[[], list[Array]]
    label: str | None = None


@dataclass(frozen=True)
class Example:
    """One run; or all the runs of one sound, for a model with state."""

    given: list[list[Array]]  # for each run and port: real values, or integers that the port takes
    runs: list[list[Array]]  # the same in the ports' own types


class Dataset:
    def __init__(self, graph: Graph, inputs: Inputs, mean: PerChannel = None, std: PerChannel = None) -> None:
        """`inputs` is a path or a stacked array for each port, or one .npz file for all."""
        self._ports, self._is_streaming = graph.inputs, bool(graph.states)
        self._normalization = asked_normalization(mean, std)
        self._notes: dict[str, None] = {}
        self._first_sounds: dict[Port, tuple[Path, int]] = {}
        self._counted, self._clipped = Counter[int](), Counter[int]()
        sources = self._sources(inputs)
        columns = self._columns(sources)
        if len(counts := {len(column) for column in columns}) != 1 or 0 in counts:
            where = ", ".join(str(source) if isinstance(source, Path) else "the array" for source in sources)
            held = " and ".join(str(len(column)) for column in columns)
            raise UsageError(f"{where}: every input needs the same number of runs, at least one, but there are {held}")
        self._examples = list(zip(*columns, strict=True))
        labels = [[part.label for part in column if part.label is not None] for column in columns]
        self.labels = next((column for column in labels if len(column) == len(self)), None)

    def __len__(self) -> int:
        return len(self._examples)

    def __iter__(self) -> Iterator[Example]:
        return map(self._read, self._examples)

    @property
    def warnings(self) -> list[str]:
        """About the examples that have been read."""
        warnings = list(self._notes)
        for index, clipped in self._clipped.items():
            if (share := clipped / self._counted[index]) > _USUAL_CLIPPED_SHARE:
                low, high = real_range(self._ports[index]) or (0, 0)
                warnings.append(
                    f"{share:.0%} of the values for input {index} lie outside its range, {low:.3g} to {high:.3g}, and "
                    "are clipped. They are read as real values: check that they are scaled as in training."
                )
        return warnings

    def _sources(self, inputs: Inputs) -> list[Path | Array]:
        listed = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        if len(self._ports) == 1 and len(listed) > 1 and not any(isinstance(x, str | PathLike) for x in listed):
            listed = [inputs]
        try:
            return [Path(source) if isinstance(source, str | PathLike) else np.asarray(source) for source in listed]
        except ValueError as error:
            raise UsageError(f"the inputs are neither paths nor arrays: {error}") from None

    def _columns(self, sources: Sequence[Path | Array]) -> list[list[_Part]]:
        ports = self._ports
        if len(sources) == 1 and isinstance(path := sources[0], Path) and path.suffix.lower() == ".npz":
            return [self._split(str(path), *pair) for pair in zip(read_npz(path, ports), ports, strict=True)]
        if len(sources) != len(ports):
            types = ", ".join(str(port.node.type) for port in ports)
            raise UsageError(f"give one file for each input ({types}) or one .npz for all, not {len(sources)}")
        return [self._column(source, port) for source, port in zip(sources, ports, strict=True)]

    def _column(self, source: Path | Array, port: Port) -> list[_Part]:
        if not isinstance(source, Path):
            return self._split("the array", source, port)
        return self._folder(source, port) if source.is_dir() else self._file(source, port)

    def _folder(self, folder: Path, port: Port) -> list[_Part]:
        entries = _entries(folder)
        subfolders = [entry for entry in entries if entry.is_dir()]
        if not subfolders:
            return [part for path in entries for part in self._file(path, port)]
        if loose := [entry.name for entry in entries if not entry.is_dir()]:
            self._notes[f"{folder}: files beside its subfolders have no label and are left out, such as {loose[0]}"] = (
                None
            )
        return [replace(part, label=each.name) for each in subfolders for part in self._folder(each, port)]

    def _file(self, path: Path, port: Port) -> list[_Part]:
        suffix, source = path.suffix.lower(), str(path)
        if suffix in images.SUFFIXES:
            return [_Part(source, lambda: [self._scaled(images.read_image(path, port), port, source)])]
        if suffix in sounds.SUFFIXES:
            return [_Part(source, partial(self._sound, path, port))]
        if suffix in tables.SUFFIXES:
            values, labels = tables.read_table(path, port)
            if port.node.type.dtype != FLOAT32 and real_range(port) is None:
                values = tables.whole_numbers(path, values, port)
            parts = self._split(source, values, port)
            return [replace(part, label=label) for part, label in zip(parts, labels, strict=True)] if labels else parts
        if suffix in (".npy", ".npz"):
            return self._split(source, read_npy(path), port)
        values = read_raw(path, port)
        if self._normalization:
            raise UsageError(f"{path} holds the port's own values, so mean and std cannot apply. Save it as .npy.")
        if port.folded_from:
            advice = f"If it holds {port.folded_from}, add --io keep."
            if not any(note.endswith(advice) for note in self._notes):
                self._notes[f"{path} is read as {port.node.type.dtype}. {advice}"] = None
        return self._split(source, values, port)

    def _sound(self, path: Path, port: Port) -> list[Array]:
        runs, rate = sounds.read_sound(path, port, self._is_streaming)
        first, first_rate = self._first_sounds.setdefault(port, (path, rate))
        if rate != first_rate:
            raise UsageError(f"{path} is sampled at {rate:,} Hz, but {first} at {first_rate:,}. Resample one of them.")
        return [self._scaled(samples, port, str(path)) for samples in runs]

    def _scaled(self, values: Array, port: Port, source: str) -> Array:
        return (
            normalize(values, port, self._normalization) if self._normalization else scale_media(values, port, source)
        )

    def _split(self, source: str, array: Array, port: Port) -> list[_Part]:
        def read(values: Array) -> list[Array]:
            if self._normalization and values.shape == port.node.type.shape and values.dtype.kind in "fiu":
                return [normalize(values, port, self._normalization)]
            return [values]

        return [_Part(source, partial(read, values)) for values in split_runs(array, port)]

    def _read(self, parts: Sequence[_Part]) -> Example:
        columns = [part.read() for part in parts]
        where = ", ".join(dict.fromkeys(part.source for part in parts))
        if len(set(map(len, columns))) != 1:
            raise UsageError(f"{where}: every input needs the same number of runs")
        given = [list(inputs) for inputs in zip(*columns, strict=True)]
        try:
            runs = [port_inputs(self._ports, inputs) for inputs in given]
        except UsageError as error:
            raise UsageError(f"{where}: {error}. For many runs, stack them along a first axis.") from None
        for index, (port, column) in enumerate(zip(self._ports, columns, strict=True)):
            if port.quant and (span := real_range(port)) and column[0].dtype.kind == "f":
                low, high = span[0] - port.quant.scale, span[1] + port.quant.scale
                self._clipped[index] += sum(int(np.count_nonzero((x < low) | (x > high))) for x in column)
                self._counted[index] += sum(x.size for x in column)
        return Example(given, runs)


def _entries(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir(), key=_natural_order)
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}") from None
    return [entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in _LITTER]


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    """2.png comes before 10.png, as it does in a list of their labels."""
    pieces = re.split(r"([0-9]+)", path.name)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path.name

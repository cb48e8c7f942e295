"""Reads labels, and finds the class that each one means."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mcugen.datasets.arrays import read_npy
from mcugen.datasets.tables import LABEL_HEADINGS, read_rows, read_text
from mcugen.errors import UsageError
from mcugen.ir import Array

Labels: TypeAlias = str | PathLike[str] | ArrayLike
ClassNames: TypeAlias = str | PathLike[str] | Sequence[str]

_INDEX = re.compile(r"\d{1,9}(?:\.0*)?|\d\.\d+e\+0\d", re.ASCII)  # the second is how numpy.savetxt writes one


@dataclass(frozen=True)
class Truth:
    classes: Array  # the right one for each example
    names: Sequence[str]  # by class; empty where they are only numbers
    warnings: Sequence[str] = ()


def read_class_names(names: ClassNames) -> list[str]:
    if isinstance(names, str | PathLike):
        return [line.strip() for line in read_text(Path(names)).rstrip().splitlines()]
    return list(map(str, names))


def read_labels(labels: Labels, count: int) -> Array:
    """One number or name for each of `count` examples."""
    where = str(labels) if isinstance(labels, str | PathLike) else "the labels"
    if isinstance(labels, str | PathLike):
        path = Path(labels)
        labels = read_npy(path) if path.suffix.lower() in (".npy", ".npz") else _column(path)
    array = np.atleast_1d(labels)
    if len(array) != count:
        raise UsageError(f"{where}: there are {len(array):,} labels for {count:,} inputs")
    rows = array.reshape(count, -1)
    if rows.shape[1] == 1:
        return rows[:, 0]
    if rows.dtype.kind not in "biuf" or not (np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all()):
        raise UsageError(f"{where}: give each input a number, a name, or a row with one 1 and otherwise 0")
    return np.asarray(rows.argmax(axis=1))


def _column(path: Path) -> list[str]:
    rows = read_rows(path, separators="\t;,")
    headings = [cell.lower() for cell in rows[0].cells] if rows else []
    column = next((index for index, heading in enumerate(headings) if heading in LABEL_HEADINGS), None)
    width = 1 if column is None else len(headings)
    if wrong := next((row for row in rows if len(row.cells) != width), None):
        raise UsageError(f'{path}, line {wrong.line}: give one label on each line, or head their column "label"')
    return [row.cells[column or 0] for row in rows[column is not None :]]


def find_classes(labels: Array, names: Sequence[str], count: int | None) -> Truth:
    """`count` is how many classes the model has, where its output shows that."""
    if names and count not in (None, len(names)):
        raise UsageError(f"there are {len(names):,} class names, but the model has {count:,} classes")
    count = len(names) or count
    if labels.dtype.kind in "biuf":
        return Truth(_checked(labels.astype(float), count), names)
    texts = [_plain(label.decode(errors="replace") if isinstance(label, bytes) else str(label)) for label in labels]
    known, seen = list(map(_plain, names)), sorted(set(texts))
    if not set(seen) <= set(known) and all(map(_INDEX.fullmatch, seen)):
        return Truth(_checked(np.array(texts).astype(float), count), names)
    warnings = []
    if not names:
        if len(seen) != count:
            raise UsageError(
                f"the labels have {len(seen):,} names, such as {seen[0]!r}, and the model has {count or 'its own'} "
                "classes. List the names in the model's order with --classes."
            )
        names = known = seen
        warnings.append(
            "the classes are taken to be in the sorted order of their names, as Keras and torchvision number folders. "
            "Give --classes to confirm or change that."
        )
    for text in seen:
        if known.count(text) != 1:
            problem = "names more than one class. Use numbers" if text in known else "is no class's name. See --classes"
            raise UsageError(f"the label {text!r} {problem}.")
    numbers = {name: number for number, name in enumerate(known)}
    return Truth(np.array([numbers[text] for text in texts]), names, warnings)


def _plain(name: str) -> str:
    """macOS stores the accents of a folder's name apart from their letters."""
    return unicodedata.normalize("NFC", name.strip())


def _checked(numbers: Array, count: int | None) -> Array:
    limit = count or 2**31
    if (wrong := numbers[(numbers != np.rint(numbers)) | (numbers < 0) | (numbers >= limit)]).size:
        raise UsageError(
            f"the label {wrong[0]:g} is no class: the model's are 0 to {limit - 1}. "
            "If the labels are names, list them in the model's order with --classes."
        )
    return numbers.astype(np.int64)

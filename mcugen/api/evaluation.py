"""The accuracy of the generated C on labelled inputs."""

from collections.abc import Callable
from os import PathLike
from typing import Any, TypeAlias

import numpy as np

from mcugen.api.build import Build
from mcugen.api.compiler import compile
from mcugen.datasets import Dataset, Inputs
from mcugen.datasets.labels import ClassNames, Labels, find_classes, read_class_names, read_labels
from mcugen.datasets.scaling import PerChannel
from mcugen.errors import UsageError
from mcugen.ir import BOOL, FLOAT32, Array, Port
from mcugen.verify.ports import real_values

ModelOrBuild: TypeAlias = Build | str | PathLike[str] | bytes
Progress: TypeAlias = Callable[[int, int], None]  # told how many inputs are done, and of how many

_FORMAT = 1


def evaluate(
    model: ModelOrBuild,
    inputs: Inputs,
    labels: Labels | None = None,
    *,
    classes: ClassNames | None = None,
    output_index: int | None = None,
    mean: PerChannel = None,
    std: PerChannel = None,
    keep_state: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Run the C on this computer, and give what `mcugen evaluate --json` prints. The keywords mirror its flags."""
    build = model if isinstance(model, Build) else compile(model, target="host")
    graph = build._program.graph
    index = _scored_output(graph.outputs, output_index)
    port, dataset = graph.outputs[index], Dataset(graph, inputs, mean, std)
    if labels is None and (labels := dataset.labels) is None:
        raise UsageError(
            'give the labels with --labels, or as a subfolder of inputs for each, or in a CSV column headed "label"'
        )
    count = _class_count(port)
    own_names = port.labels if count in (None, len(port.labels)) else ()
    names = own_names if classes is None else read_class_names(classes)
    truth = find_classes(read_labels(labels, len(dataset)), names, count)

    runner, predictions, ties = build.on_host(), [], 0
    for example in dataset:
        if not keep_state:
            if len(example.runs) < graph.runs_per_window:
                raise UsageError("with --slide, one input does not fill the window. Add --keep-state, or leave it out.")
            runner.reset()
        scores = real_values(port, runner.run_many(example.runs)[-1][index]).ravel()
        predictions.append(_predicted(port, scores))
        ties += int(np.count_nonzero(scores == scores.max()) > 1)
        if progress:
            progress(len(predictions), len(dataset))

    # Only the classes that occur get a row, since a model may have thousands.
    occurring, places = np.unique([*truth.classes, *predictions], return_inverse=True)
    confusion = np.zeros((occurring.size, occurring.size), int)
    np.add.at(confusion, tuple(places.reshape(2, -1)), 1)
    correct = int(confusion.trace())
    return {
        "format": _FORMAT,
        "accuracy": correct / len(dataset),
        "correct": correct,
        "count": len(dataset),
        "ties": ties,
        "classes": [
            {
                "index": number,
                "name": truth.names[number] if 0 <= number < len(truth.names) else str(number),
                "count": int(confusion[row].sum()),
                "recall": _share(confusion[row, row], confusion[row].sum()),
                "precision": _share(confusion[row, row], confusion[:, row].sum()),
            }
            for row, number in enumerate(occurring.tolist())
        ],
        "confusion": confusion.tolist(),
        "predictions": predictions,
        "warnings": [*dataset.warnings, *truth.warnings],
    }


def is_score(port: Port) -> bool:
    """Whether it holds real values, as against indices or truth values."""
    return port.quant is not None or port.node.type.dtype == FLOAT32


def is_vector(port: Port) -> bool:
    return sum(size > 1 for size in port.node.type.shape) == 1


def _scored_output(ports: tuple[Port, ...], index: int | None) -> int:
    if index is None and len(ports) == 1:
        return 0
    if index is None or index not in range(len(ports)):
        listed = ", ".join(f"{number} is {port.node.type}" for number, port in enumerate(ports))
        raise UsageError(f"choose the output that gives the class with --output-index: {listed}")
    return index


def _class_count(port: Port) -> int | None:
    """None where the output is the class's number."""
    kind = port.node.type
    if kind.count == 1:
        return 2 if is_score(port) or kind.dtype == BOOL else None
    if not is_vector(port) or not is_score(port):
        raise UsageError(f"the output {kind} is neither a score for each class, one probability nor one class number")
    return kind.count


def _predicted(port: Port, scores: Array) -> int:
    if np.isnan(scores).any():
        raise UsageError("the model gave NaN, which is no class. Check the inputs and their scale.")
    if scores.size > 1:
        return int(scores.argmax())
    if not is_score(port):
        return int(scores[0])
    if not 0 <= scores[0] <= 1:
        raise UsageError(f"the model's one score, {scores[0]:.3g}, is no probability. End the model with a sigmoid.")
    return int(scores[0] > 0.5)


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None

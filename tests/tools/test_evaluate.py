import json
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.builder import Builder
from support.check import tflm
from support.metadata import with_metadata
from support.samples import classifier, delay, noise, two_in_two_out

import mcugen
from mcugen.cli import running

INPUTS = noise((40, 1, 8, 8, 3), "float32")
TRUTH = np.arange(40) % 6
NAMES = ["zebra", "ant", "Émeu", "big cat", "10", "9"]


@cache
def predictions():
    return np.array([outputs[0].argmax() for outputs in tflm(classifier(), INPUTS[:, None])])


def report(cli, model, *arguments):
    done = cli("evaluate", model, "--json", *arguments)
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_the_figures_are_those_of_tflite_micro():
    seen = []
    result = mcugen.evaluate(classifier(), INPUTS, TRUTH, progress=lambda *counts: seen.append(counts))
    matrix = np.array([[np.sum((row == TRUTH) & (predictions() == column)) for column in range(6)] for row in range(6)])
    assert (result["format"], result["accuracy"]) == (1, np.mean(predictions() == TRUTH))
    assert (result["predictions"], result["confusion"]) == (predictions().tolist(), matrix.tolist())
    assert [entry["recall"] for entry in result["classes"]] == list(matrix.diagonal() / matrix.sum(axis=1))
    assert seen == [(done, 40) for done in range(1, 41)]


@pytest.mark.parametrize(
    ("file", "save"),
    [
        ("y.npy", lambda path, y: np.save(path, y[:, None])),
        ("y.npy", lambda path, y: np.save(path, np.eye(6)[y])),
        ("y.npy", lambda path, y: np.save(path, np.array(NAMES)[y])),
        ("y.txt", np.savetxt),
        ("y.txt", lambda path, y: Path(path).write_text("\r\n".join(NAMES[i] for i in y), "utf-8-sig")),
        ("y.csv", lambda path, y: Path(path).write_text("file,Label\n" + "".join(f"a.png,{i}\n" for i in y))),
    ],
)
def test_labels_are_numbers_names_or_one_hot(cli, file, save):
    np.save("x.npy", INPUTS)
    save(file, predictions())
    arguments = "--input", "x.npy", "--labels", file, "--classes", ",".join(NAMES)
    assert report(cli, classifier(), *arguments)["accuracy"] == 1


def test_a_table_may_carry_its_labels(cli):
    heading = ",".join(["label", *(f"x{index}" for index in range(192))])
    np.savetxt("x.csv", np.c_[TRUTH, INPUTS.reshape(40, -1)], "%.9g", ",", header=heading, comments="")
    assert report(cli, classifier(), "--input", "x.csv")["correct"] == np.sum(predictions() == TRUTH)


def test_subfolders_are_labels(cli):
    for number, (values, label) in enumerate(zip(INPUTS, TRUTH, strict=True)):
        folder = Path("set", NAMES[label].replace("É", "E\u0301"))
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{number}.npy", values)
        (folder / ".DS_Store").write_bytes(b"litter")
    correct = np.sum(predictions() == TRUTH)
    Path("classes.txt").write_text("\n".join(NAMES) + "\n", "utf-8")
    assert report(cli, classifier(), "--input", "set", "--classes", "classes.txt")["correct"] == correct
    described = with_metadata(classifier(), labels="\n".join(NAMES).encode())
    assert report(cli, described, "--input", "set")["correct"] == correct
    guessed = report(cli, classifier(), "--input", "set")
    assert [entry["name"] for entry in guessed["classes"]] == sorted(NAMES)
    assert "sorted order" in guessed["warnings"][-1]
    lines = [line.split() for line in cli("evaluate", described, "--input", "set").out.splitlines()]
    counts = [str(np.sum((TRUTH == 1) & (predictions() == column)) or ".") for column in range(6)]
    assert ["1", "ant", *counts, "7"] in [line[:9] for line in lines]


def test_numbered_files_come_in_the_order_of_their_numbers():
    for number, values in enumerate(INPUTS):
        np.save(f"run{number}.npy", values)
    assert mcugen.evaluate(classifier(), Path(), predictions())["accuracy"] == 1


def test_a_long_set_shows_how_far_it_has_come(monkeypatch):
    shown, times = [], iter([10, 10.1, 12])
    monkeypatch.setattr(running, "time", SimpleNamespace(monotonic=lambda: next(times)))
    count = running.counting(shown.append)
    for done in (1, 2, 3):
        count(done, 1003)
    assert shown == ["Input 3 of 1,003, about 1,000 s left"]


def test_a_sliding_window_is_not_judged_on_one_hop():
    build = mcugen.compile(classifier(), target="host", slide=2)
    hops = INPUTS[:3].reshape(12, 1, 2, 8, 3)
    with pytest.raises(mcugen.UsageError, match="--keep-state"):
        mcugen.evaluate(build, hops, np.zeros(12))
    assert mcugen.evaluate(build, hops, np.zeros(12), keep_state=True)["predictions"][3::4] == list(predictions()[:3])


def test_the_state_is_reset_before_each_input_unless_it_is_kept():
    build, x = mcugen.compile(delay(), target="host"), np.eye(5, dtype=np.int8)
    fresh = mcugen.evaluate(build, x, np.zeros(5))
    assert (fresh["accuracy"], fresh["ties"]) == (1, 5)
    assert mcugen.evaluate(build, x, np.zeros(5), keep_state=True)["predictions"] == [0, 0, 1, 2, 3]


def test_one_probability_is_two_classes():
    b = Builder()
    model = b.finish(b.reshape(b.input((1, 1), scale=1 / 256, zero_point=-128), (1,)))
    assert mcugen.evaluate(model, [[0.1], [0.5], [0.6]], [0, 1, 1])["confusion"] == [[1, 0], [1, 1]]


def test_one_of_several_outputs_is_chosen():
    inputs = [noise((9, 1, 5)), noise((9, 1, 5), seed=1)]
    expected = [outputs[1].argmax() for outputs in tflm(two_in_two_out(), zip(*inputs, strict=True))]
    assert mcugen.evaluate(two_in_two_out(), inputs, expected, output_index=1)["accuracy"] == 1
    with pytest.raises(mcugen.UsageError, match="--output-index"):
        mcugen.evaluate(two_in_two_out(), inputs, expected)


@pytest.mark.parametrize(
    ("labels", "classes", "message"),
    [
        (None, None, "--labels"),
        (TRUTH[1:], None, "39 labels for 40 inputs"),
        (TRUTH + 1, None, "the label 6 is no class: the model's are 0 to 5"),
        (TRUTH / 2, None, "the label 0.5 is no class"),
        (np.ones((40, 6)), None, "one 1"),
        (["a", "b"] * 20, None, "2 names"),
        (["a", "b"] * 20, ["a", "b"], "2 class names, but the model has 6"),
        (["ant", "bee"] * 20, NAMES, "'bee' is no class's name"),
        (["a"] * 40, list("aabcde"), "more than one class"),
    ],
)
def test_wrong_labels_are_refused(labels, classes, message):
    with pytest.raises(mcugen.UsageError, match=message):
        mcugen.evaluate(classifier(), INPUTS, labels, classes=classes)

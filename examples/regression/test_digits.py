"""Guards a model in CI. Run this file with python to record the vectors again."""

from pathlib import Path

import numpy as np
import pytest

import mcugen
from mcugen.testing import assert_vectors, record_vectors

DIGITS = Path(__file__).parent.parent / "digits"
VECTORS = Path(__file__).with_name("vectors.npz")
IMAGES, LABELS = np.load(DIGITS / "images.npy"), np.load(DIGITS / "labels.npy")


def compile_model():
    return mcugen.compile(DIGITS / "digits.tflite", target="cortex-m4")


@pytest.fixture(scope="module")
def build():
    return compile_model()


def test_it_fits_the_ram_budget(build):
    assert build.manifest["arena_size"] + build.manifest["state_size"] <= 4096


def test_it_reads_digits(build):
    model = build.on_host()
    guesses = [model.run(image)[0].argmax() for image in IMAGES]  # float images are quantized for the port
    assert np.mean(guesses == LABELS) >= 0.95


def test_outputs_are_unchanged_on_the_host(build):
    assert_vectors(build.on_host(), VECTORS)


def test_outputs_are_unchanged_on_the_core(build):
    assert_vectors(build.on_qemu(), VECTORS)


if __name__ == "__main__":
    record_vectors(compile_model().on_host(), VECTORS, [[image] for image in IMAGES])

"""Writes front_end.tflite, and trains whistles.tflite on its features. All sounds are synthetic.

pip install mcugen ai-edge-litert
python train.py
"""

import sys
from pathlib import Path

import numpy as np
from front_end import FEATURE_SCALE, write_front_end

import mcugen

sys.path.append(str(Path(__file__).parents[1] / "toolkit"))
from network import Network
from writer import Writer

FOLDER = Path(__file__).parent
LABELS = ("quiet", "rising", "falling", "steady")
RATE, HOP, CHANNELS = 16000, 320, 32
ROWS, PAUSE = 24, 24  # hops that the classifier sees, and hops of only noise before them


def sound(rng, label):
    """A whistle of a third of a second or more, in noise."""
    pcm = rng.normal(0, 10 ** rng.uniform(1.3, 2.3), (PAUSE + ROWS) * HOP)
    length, pitch = rng.integers(17 * HOP, ROWS * HOP), rng.uniform(600, 2000)
    ends = {"rising": (1, rng.uniform(1.8, 3)), "falling": (rng.uniform(1.8, 3), 1), "steady": (rng.uniform(1, 2),) * 2}
    if label in ends:
        start = PAUSE * HOP + rng.integers(ROWS * HOP - length)
        phases = np.cumsum(pitch * np.linspace(*ends[label], length)) * 2 * np.pi / RATE
        pcm[start : start + length] += rng.uniform(1500, 12000) * np.sin(phases)
    return pcm.astype(np.int16)


def features(rng, labels):
    """From the very C that the firmware runs."""
    front_end = mcugen.compile(FOLDER / "front_end.tflite", target="host").on_host()
    hops = np.concatenate([sound(rng, LABELS[label]) for label in labels]).reshape(-1, HOP)
    rows = np.array([front_end.run(hop)[0] for hop in hops])
    return rows.reshape(len(labels), -1, CHANNELS)[:, PAUSE:]


def train(rng, images, labels):
    network, steps = Network(rng, (4, 4), (2, 1), 12, len(LABELS)), 3000
    for step in range(steps):
        batch = rng.integers(len(labels), size=16)
        outputs = network(images[batch])
        odds = np.exp(outputs.mean(axis=1))
        error = odds / odds.sum(axis=1, keepdims=True) - np.eye(len(LABELS))[labels[batch]]
        network.learn(np.broadcast_to(error[:, None], outputs.shape), 0.03 * (1 - step / steps))
    return network


def save(network, images):
    w, logits = Writer(), network(images).mean(axis=1)
    rows = w.tensor((1, ROWS, CHANNELS, 1), "int8", FEATURE_SCALE, -128, name="features")
    x = network.write_first(w, rows)
    means = w.covering((1, 1, 1, x.shape[3]), network.hidden.reshape(len(images), -1, x.shape[3]).mean(axis=1))
    x = w.builtin("MEAN", [x, w.constant([1, 2])], means, "ReducerOptions", keepDims=True)
    x = w.reshape(network.write_second(w, x, logits), (1, len(LABELS)))
    scores = w.builtin(
        "SOFTMAX", [x], w.tensor(x.shape, "int8", 1 / 256, -128, name="scores"), "SoftmaxOptions", beta=1
    )
    w.save(FOLDER / "whistles.tflite", [rows], [scores])


def main():
    rng = np.random.default_rng(0)
    write_front_end(FOLDER / "front_end.tflite", hop=HOP, channels=CHANNELS, rate=RATE)
    labels = rng.integers(len(LABELS), size=600)
    seen, unseen = np.split(features(rng, labels), [400])
    images = (seen.astype(np.float32) + 128) * FEATURE_SCALE
    save(train(rng, images, labels[:400]), images)
    classifier = mcugen.compile(FOLDER / "whistles.tflite", target="host").on_host()
    guesses = [classifier.run(rows[None, ..., None])[0].argmax() for rows in unseen]
    print(f"accuracy on {len(unseen)} unseen synthetic sounds: {np.mean(guesses == labels[400:]):.1%}")


if __name__ == "__main__":
    main()

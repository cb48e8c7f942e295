"""Trains shapes.tflite, which finds squares and rings in a gray frame. All frames are synthetic.

pip install ai-edge-litert
python train.py
"""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "toolkit"))
from network import Network
from writer import Writer

FOLDER = Path(__file__).parent
LABELS = ("square", "ring")
FRAME, WINDOW, STRIDE, ANCHOR = 48, 16, 4, 10  # pixels
DIVISORS = np.array([10, 10, 5, 5])  # of a box's encoded y, x, height and width
_MIDDLES = np.arange(WINDOW // 2, FRAME - WINDOW // 2 + 1, STRIDE)
CENTRES = np.stack(np.meshgrid(_MIDDLES, _MIDDLES, indexing="ij"), axis=-1).reshape(-1, 2)


def example(rng):
    """A frame, and for each anchor an encoded box and a flag for each label."""
    frame = rng.normal(rng.uniform(0.05, 0.3), 0.04, (FRAME, FRAME))
    targets, placed = np.zeros((len(CENTRES), 4 + len(LABELS))), []
    for _ in range(4):
        size, label = rng.integers(8, 13), rng.integers(len(LABELS))
        corner = rng.integers(2, FRAME - size - 1, 2)
        centre = corner + size / 2
        if any(np.abs(centre - other).max() < 14 for other in placed):
            continue
        placed.append(centre)
        radii = np.hypot(*(np.indices((size, size)) - (size - 1) / 2))
        shape = (radii <= size / 2) & (radii > size / 2 - 2) if LABELS[label] == "ring" else 1
        frame[corner[0] :, corner[1] :][:size, :size] += shape * rng.uniform(0.4, 0.7)
        for near in np.flatnonzero(np.abs(centre - CENTRES).max(axis=1) <= STRIDE / 2):
            targets[near, :4] = DIVISORS * [*(centre - CENTRES[near]) / ANCHOR, *[np.log(size / ANCHOR)] * 2]
            targets[near, 4 + label] = 1
    return np.clip(frame, 0, 1), targets


def train(rng, frames, targets):
    network, steps = Network(rng, (WINDOW, WINDOW), (STRIDE, STRIDE), 32, targets.shape[2]), 5000
    for step in range(steps):
        batch = rng.integers(len(frames), size=16)
        outputs, wanted = network(frames[batch]), targets[batch]
        box_error = (outputs - wanted)[..., :4] * wanted[..., 4:].max(axis=2, keepdims=True)
        score_error = 0.5 + 0.5 * np.tanh(outputs[..., 4:] / 2) - wanted[..., 4:]
        network.learn(np.concatenate([box_error, score_error], axis=2), 0.006 * (1 - step / steps))
    return network


def save(network, frames):
    w, most = Writer(), 4
    network(frames)
    frame = w.tensor((1, FRAME, FRAME, 1), "int8", 1 / 255, -128, name="frame")
    hidden = network.write_first(w, frame)
    boxes = w.reshape(network.write_second(w, hidden, np.array([-3, 3]), slice(4)), (1, len(CENTRES), 4))
    logits = w.reshape(network.write_second(w, hidden, np.array([-8, 8]), slice(4, None)), (1, len(CENTRES), 2))
    scores = w.builtin("LOGISTIC", [logits], w.tensor(logits.shape, "int8", 1 / 256, -128))
    inputs = [w.builtin("DEQUANTIZE", [x], w.tensor(x.shape, "float32")) for x in (boxes, scores)]
    inputs.append(w.constant(np.hstack([CENTRES, np.full(CENTRES.shape, ANCHOR)]), "float32"))
    shapes = {"boxes": (1, most, 4), "classes": (1, most), "scores": (1, most), "count": (1,)}
    outputs = [w.tensor(shape, "float32", name=name) for name, shape in shapes.items()]
    options = {f"{part}_scale": float(divisor) for part, divisor in zip("yxhw", DIVISORS, strict=True)}
    options |= {"num_classes": len(LABELS), "max_detections": most, "max_classes_per_detection": 1}
    w.custom("TFLite_Detection_PostProcess", inputs, outputs, nms_score_threshold=0.5, nms_iou_threshold=0.3, **options)
    w.save(FOLDER / "shapes.tflite", [frame], outputs)


def main():
    rng = np.random.default_rng(0)
    frames, targets = map(np.array, zip(*(example(rng) for _ in range(2000)), strict=True))
    save(train(rng, frames, targets), frames[:200])


if __name__ == "__main__":
    main()

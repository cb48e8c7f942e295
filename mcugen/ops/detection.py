"""Decodes the boxes of a single-shot detector, and suppresses those that overlap a better one."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from mcugen.ir import FLOAT32, Array, Op, Quant, TensorType, record, record_type, require
from mcugen.ops.convert import Dequantize

LARGEST_EXPONENT = 700  # beyond it, a box's size is 0 or infinite as a float32 anyway


class Detection(NamedTuple):
    score: float
    label: int
    box: int


def _overlap(kept: Array, box: Array) -> Array:
    """Intersection over union, of one box with each of several."""
    areas, area = np.prod(kept[:, 2:] - kept[:, :2], axis=1), np.prod(box[2:] - box[:2])
    low = np.where(kept[:, :2] < box[:2], box[:2], kept[:, :2])
    high = np.where(box[2:] < kept[:, 2:], box[2:], kept[:, 2:])
    shared = np.prod(np.maximum(high - low, np.float32(0)), axis=1)
    return np.asarray(np.where((areas <= 0) | (area <= 0), 0, shared / (areas + area - shared)))


def _best_labels(scores: Array, count: int) -> list[int]:
    """Of one box. The first of equals wins, and NaN beats nothing."""
    values, labels = scores.tolist(), list(range(scores.size))
    return [labels.pop(labels.index(max(labels, key=values.__getitem__))) for _ in range(count)]


@dataclass(frozen=True, eq=False)
class Detect(Op):
    """From encoded boxes, their scores and their anchors to corners, labels, scores and a count. Unused slots are 0."""

    computes_in_float: ClassVar[bool] = True

    quants: tuple[Quant | None, ...]  # of the inputs that are integers
    classes: int  # the last scores of each box; a first one before them is the background's
    divisors: tuple[float, ...]  # of the encoded y, x, height and width
    least_score: float
    most_overlap: float
    most_boxes: int
    slots_per_box: int
    most_per_class: int | None  # where each class is suppressed apart; else a box competes by its best score

    @property
    def labels_per_box(self) -> int:
        return 1 if self.most_per_class else min(self.slots_per_box, self.classes)

    def infer(self, *inputs: TensorType) -> TensorType:
        boxes, scores, anchors = inputs
        require(boxes.rank == 3 and boxes.shape[0] == 1 and boxes.shape[2] >= 4, f"{boxes} is not one batch of boxes")
        count, slots = boxes.shape[1], self.most_boxes * self.slots_per_box
        fits = scores.shape in ((1, count, self.classes), (1, count, self.classes + 1))
        require(fits, f"its scores {scores} do not suit {count} boxes and {self.classes} classes")
        require(anchors.shape == (count, 4), f"its anchors {anchors} do not suit {count} boxes")
        return record_type(*(TensorType(shape, FLOAT32) for shape in ((1, slots, 4), (1, slots), (1, slots), (1,))))

    def _corners(self, boxes: Array, anchors: Array) -> Array:
        codes, anchors = boxes[:, :4].astype(np.float64) / self.divisors, anchors.astype(np.float64)
        centres = (codes[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(FLOAT32)
        growth = np.exp(np.clip(codes[:, 2:], -LARGEST_EXPONENT, LARGEST_EXPONENT))
        halves = (0.5 * growth * anchors[:, 2:]).astype(FLOAT32)
        return np.concatenate([centres - halves, centres + halves], axis=1)

    def _survivors(self, corners: Array, scores: Array, most: int) -> list[int]:
        passing, kept = np.flatnonzero(scores >= np.float32(self.least_score)), list[int]()
        for box in passing[np.argsort(-scores[passing], kind="stable")].tolist():
            if len(kept) == most:
                break
            if not (_overlap(corners[kept], corners[box]) > np.float32(self.most_overlap)).any():
                kept.append(box)
        return kept

    def _detections(self, corners: Array, scores: Array) -> list[list[Detection]]:
        """Those of each box that is reported."""
        if self.most_per_class:
            found = [
                Detection(column[box], label, box)
                for label, column in enumerate(scores.T)
                for box in self._survivors(corners, column, min(self.most_per_class, self.most_boxes))
            ]
            return [[each] for each in sorted(found, key=lambda each: -each.score)[: self.most_boxes]]
        best = np.array([row[_best_labels(row, 1)[0]] for row in scores])
        return [
            [Detection(scores[box, label], label, box) for label in _best_labels(scores[box], self.labels_per_box)]
            for box in self._survivors(corners, best, self.most_boxes)
        ]

    def evaluate(self, *inputs: Array) -> Array:
        pairs = zip(inputs, self.quants, strict=True)
        boxes, scores, anchors = (Dequantize(quant).evaluate(x) if quant else x for x, quant in pairs)
        with np.errstate(all="ignore"):
            corners = self._corners(boxes[0], anchors)
            reported = self._detections(corners, scores[0, :, -self.classes :])
        table = np.zeros((1, self.most_boxes * self.slots_per_box, 6), FLOAT32)
        for index, detections in enumerate(reported):
            for slot, (score, label, box) in enumerate(detections, index * self.stride):
                table[0, slot] = *corners[box], label, score
        return record(table[..., :4], table[..., 4], table[..., 5], np.array([len(reported)], FLOAT32))

    @property
    def stride(self) -> int:
        """The slots from one reported box to the next."""
        return 1 if self.most_per_class else self.slots_per_box

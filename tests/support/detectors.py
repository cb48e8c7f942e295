"""TFLite_Detection_PostProcess, with boxes that often overlap."""

import numpy as np

from support.check import tflm
from support.layers import pick
from support.signals import custom


def post_process(b, boxes, scores, classes, *, anchor_type="float32", **changes):
    options = {"num_classes": classes, "max_detections": 6, "max_classes_per_detection": 1}
    options |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.3}
    options |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.3} | changes
    anchors = b.rng.uniform(0.2, 0.7, (boxes.shape[1], 4))
    if anchor_type == "float32":
        anchors = b.tensor(anchors.shape, data=anchors, dtype="float32")
    else:
        anchors = b.tensor(anchors.shape, anchor_type, 1 / 150, 3, data=anchors * 150)
    slots = options["max_detections"] * options["max_classes_per_detection"]
    outputs = [b.tensor(shape, "float32") for shape in ((1, slots, 4), (1, slots), (1, slots), (1,))]
    return tuple(custom(b, "TFLite_Detection_PostProcess", [boxes, scores, anchors], outputs, **options))


def random_options(b):
    options = {"max_detections": pick(b, 1, 4, 9), "nms_iou_threshold": pick(b, 0.1, 0.45, 1.0)}
    options["nms_score_threshold"] = pick(b, -100.0, 1e-8, 0.5, 3.0)
    return options | pick(b, {}, {"use_regular_nms": True, "detections_per_class": pick(b, 1, 2, 100)})


def any_detector(b):
    count, classes, dtype = pick(b, 7, 30), pick(b, 1, 3), pick(b, "int8", "int8", "float32")
    inputs = b.input((1, count, pick(b, 4, 6)), dtype), b.input((1, count, classes + pick(b, 0, 1)), dtype)
    return post_process(b, *(b.dequantize(x) if dtype == "int8" else x for x in inputs), classes, **random_options(b))


def with_empty_slots(oracle=tflm, stride=1, labels=1):
    """The interpreters do not write the slots that they do not use."""

    def results(model, runs):
        found = oracle(model, runs)
        for *tables, count in found:
            for values in tables:
                values[:, int(count[0]) * stride :] = 0
                values[:, np.arange(values.shape[1]) % stride >= labels] = 0
        return found

    return results

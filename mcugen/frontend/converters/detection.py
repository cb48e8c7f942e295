"""The post-processing of single-shot detectors."""

import numpy as np

from mcugen.frontend import limits
from mcugen.frontend.call import QUANTIZED, Call, converts
from mcugen.frontend.custom_options import CustomOptions
from mcugen.frontend.tensors import Blocked
from mcugen.ir import FLOAT32, Node, Quant, require
from mcugen.ops.convert import Dequantize
from mcugen.ops.detection import Detect

DETECTION = "TFLite_Detection_PostProcess"
_TYPES = ("float32", *QUANTIZED)
_USUAL_PER_CLASS = 100


def _stored(call: Call, index: int) -> tuple[Node, Quant | None]:
    """An input, as the integers that it comes from if there are any and they are in the same order."""
    node, kind = call.input(index), call.tensor(index).type
    require(kind in _TYPES, f"input {index} is {kind}")
    if kind != "float32":
        node = Node(Dequantize(call.quant(index)), (node,), (call.origin,))
    if isinstance(node.op, Dequantize) and 0 < node.op.quant.scale < np.finfo(FLOAT32).max / 2**16:
        return node.inputs[0], node.op.quant
    return node, None


@converts(DETECTION, custom=True, types=_TYPES, options="fast or regular suppression; unused slots are 0")
def detection(call: Call) -> tuple[Node, ...]:
    options, (inputs, quants) = CustomOptions(call.operator), zip(*(_stored(call, i) for i in range(3)), strict=True)
    divisors = tuple(options.real(f"{part}_scale") for part in "yxhw")
    if not all(divisors) or not 0 < (most_overlap := options.real("nms_iou_threshold")) <= 1:
        raise Blocked("its box scales must not be 0, and its nms_iou_threshold must be above 0 and at most 1.")
    most_boxes = options.integer("max_detections", 1, limits.DETECTIONS)
    slots_per_box = options.integer("max_classes_per_detection", 1, limits.DETECTIONS // most_boxes)
    is_regular = options.integer("use_regular_nms", 0, 1, default=0)
    most_per_class = options.integer("detections_per_class", 1, default=_USUAL_PER_CLASS) if is_regular else None
    classes, least_score = options.integer("num_classes", 1), options.real("nms_score_threshold")
    op = Detect(quants, classes, divisors, least_score, most_overlap, most_boxes, slots_per_box, most_per_class)
    return call.emit(op, *inputs).results

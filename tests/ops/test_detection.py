"""Detection post-processing gives the interpreters' own floats, ties and all."""

import numpy as np
import pytest
from support.builder import Builder
from support.check import check, kernels, litert, random_runs
from support.detectors import any_detector, post_process, with_empty_slots

import mcugen
from mcugen.api.verification import verify
from mcugen.verify.inputs import varied_inputs

REGULAR = {"use_regular_nms": True, "detections_per_class": 2}


def quantized(b, count=40, columns=4, dtype="int8"):
    return b.input((1, count, 4), dtype), b.input((1, count, columns), dtype, 1 / 256, np.iinfo(dtype).min)


def runs_for(model):
    """With no run of only extremes, whose tiny boxes TFLite Micro rejects."""
    return random_runs(mcugen.compile(model, target="host", io="keep"), 9)[:-1]


@pytest.mark.parametrize("seed", range(10))
def test_random_detectors(seed):
    b = Builder(seed)
    model = b.finish(*any_detector(b))
    check(model, oracle=with_empty_slots(), runs=runs_for(model))


@pytest.mark.parametrize(("target", "options"), [("cortex-m0plus", {}), ("cortex-m4", REGULAR), ("cortex-m55", {})])
def test_int8_inputs_are_never_stored_as_floats(target, options):
    b = Builder()
    model = b.finish(*post_process(b, *map(b.dequantize, quantized(b)), 3, **options))
    build = check(model, target, oracle=with_empty_slots(), on=("qemu",))
    assert kernels(build) == ["regular suppression" if options else "fast suppression"]
    assert "math.h" not in build.files["model.c"]


@pytest.mark.parametrize("options", [{}, REGULAR])
@pytest.mark.parametrize("threshold", [0.5, 0.501, 2.0])
def test_ties_and_scores_at_the_threshold(options, threshold):
    b = Builder()
    model = b.finish(*post_process(b, *map(b.dequantize, quantized(b)), 3, nms_score_threshold=threshold, **options))
    runs = [[boxes, b.rng.choice([-1] * 30 + [0] * 3 + [1], x.shape).astype(np.int8)] for boxes, x in runs_for(model)]
    check(model, oracle=with_empty_slots(), runs=runs)


def distinct_scores(b, model):
    """LiteRT orders equal scores in no fixed way."""
    return [[boxes, b.rng.permutation(256)[: x.size].reshape(x.shape).astype(x.dtype)] for boxes, x in runs_for(model)]


@pytest.mark.parametrize("options", [{}, REGULAR])
def test_uint8_inputs_and_anchors(options):
    b = Builder()
    model = b.finish(*post_process(b, *quantized(b, dtype="uint8"), 3, anchor_type="uint8", **options))
    check(model, oracle=with_empty_slots(litert), runs=distinct_scores(b, model))


@pytest.mark.parametrize("slots", [2, 5])
def test_several_classes_for_a_box(slots):
    b = Builder()
    model = b.finish(*post_process(b, *map(b.dequantize, quantized(b)), 3, max_classes_per_detection=slots))
    build = check(model, oracle=with_empty_slots(litert, slots, 3), runs=distinct_scores(b, model))
    assert any("misplaces detections" in warning for warning in build.manifest["warnings"])


def test_verify_ignores_what_tflite_micro_leaves_unwritten():
    b = Builder()
    outputs = post_process(b, *map(b.dequantize, quantized(b)), 3, max_detections=30, nms_score_threshold=0.8)
    build = mcugen.compile(b.finish(*outputs), target="host")
    result = verify(build, varied_inputs(build._program.graph, 7), ["host"], (), 60, lambda stage: None)
    assert result.reference.title.startswith("TFLite Micro") and result.mismatches == {"host": None}


@pytest.mark.parametrize(
    ("classes", "options", "words"),
    [
        (2, {}, "do not suit 40 boxes and 2 classes"),
        (3, {"nms_iou_threshold": 0.0}, "nms_iou_threshold must be above 0"),
        (3, {"h_scale": 0.0}, "scales must not be 0"),
        (3, {"x_scale": "wide"}, "x_scale is missing or is no number"),
        (3, {"max_detections": 20000}, "from 1 to 10000"),
    ],
)
def test_refusals(classes, options, words):
    b = Builder()
    with pytest.raises(mcugen.ModelError, match=words):
        mcugen.compile(b.finish(*post_process(b, *quantized(b), classes, **options)), target="host")

"""One firmware, linked once, opens and runs images in QEMU."""

import struct
from functools import cache

import numpy as np
import pytest
from support import samples
from support.builder import Builder
from support.check import random_runs, tflm
from support.images import ERRORS, Firmware, flipped
from support.streaming import lstm

import mcugen

CORES = ["cortex-m0plus", "cortex-m4", "cortex-m55"]


def recurrent():
    b = Builder(1)
    return b.finish(b.dense(lstm(b, b.input((1, 4, 6)), 8), 5))


@cache
def made(model, target, *cflags):
    build = mcugen.compile(model, target=target)
    return build, build.image(cflags=cflags).content


def status(name=None):
    return struct.pack("<i", ERRORS[name] if name else 0)


def answer(outputs):
    return status() + b"".join(array.tobytes() for array in outputs)


@pytest.fixture(scope="module", params=CORES)
def core(request, tmp_path_factory):
    return request.param, Firmware(tmp_path_factory.mktemp("firmware"), request.param)


def test_two_models_take_turns_and_then_swap_slots(core):
    target, firmware = core
    models = samples.classifier("int8"), recurrent()
    builds, images = zip(*(made(model, target) for model in models), strict=True)
    runs = [random_runs(build) for build in builds]
    results = [tflm(model, inputs) for model, inputs in zip(models, runs, strict=True)]
    assert not np.array_equal(tflm(models[1], runs[1][1:2])[0][0], results[1][1][0]), "the state must matter"
    expected = b""
    for slots, offsets in ((0, 1), (0, 16)), ((1, 0), (0x3030, 0x1000)):
        for slot, image, offset in zip(slots, images, offsets, strict=True):
            firmware.open(slot, image, offset)
            expected += status()
        for run in range(4):
            for which, slot in enumerate(slots):
                firmware.run(slot, runs[which][run])
                expected += answer(results[which][run])
    assert firmware.replies() == expected


def test_what_is_damaged_or_foreign_is_refused_and_never_runs(core):
    target, firmware = core
    model = samples.classifier("int8")
    build, image = made(model, target)
    bits = np.random.default_rng(0).integers(128, 8 * len(image), 40).tolist()
    refused = [(image[:size], "LENGTH") for size in (0, 1, 95, 96, len(image) // 2, len(image) - 1)]
    refused += [(flipped(image, bit), "CRC") for bit in (64, *bits, 8 * len(image) - 1)]
    refused += [(flipped(image, 0), "MAGIC"), (flipped(image, 33), "VERSION"), (flipped(image, 127), "LENGTH")]
    refused += [(b"\xff" * 4096, "MAGIC"), *((made(model, other)[1], "CORE") for other in CORES if other != target)]
    if target != "cortex-m0plus":
        refused.append((made(model, target, "-mfloat-abi=softfp")[1], "FLOAT_ABI"))
    for content, _ in refused:
        firmware.open(0, content)
    firmware.open(0, image, 8)
    firmware.run(0, [])
    expected = b"".join(status(error) for _, error in refused) + status("ALIGNMENT") + status("NOT_OPEN")

    # A model that is open outlasts a failed attempt to open another in its place.
    (inputs,) = random_runs(build, 1)
    firmware.open(0, image)
    firmware.open(0, flipped(image, 999), 0x10000)
    firmware.run(0, inputs)
    assert firmware.replies() == expected + status() + status("CRC") + answer(tflm(model, [inputs])[0])


@pytest.mark.parametrize(
    ("firmware", "image", "error"),
    [
        ("cortex-m4 -mfloat-abi=soft", "cortex-m4", "FLOAT_ABI"),
        ("cortex-m4 -mfloat-abi=soft", "cortex-m4 -mfloat-abi=softfp", "FEATURES"),
        ("cortex-m4 -mfloat-abi=soft", "cortex-m4 -mfloat-abi=soft", None),
        ("cortex-m4 -mno-unaligned-access", "cortex-m4", "FEATURES"),
        ("cortex-m4", "cortex-m7", "FEATURES"),
        ("cortex-m7", "cortex-m4", None),
        ("cortex-m33 -mcpu=cortex-m33+nodsp", "cortex-m3 -mcpu=cortex-m33+nodsp -mfloat-abi=hard -ffixed-r9", None),
        ("cortex-m3", "cortex-m4 -mfloat-abi=soft", "CORE"),
        ("cortex-m33", "cortex-m55", "CORE"),
        ("cortex-m23", "cortex-m0plus", "CORE"),
    ],
)
def test_the_firmware_must_have_what_the_image_needs(tmp_path, firmware, image, error):
    target, *cflags = firmware.split()
    board, model = Firmware(tmp_path, target, cflags), samples.two_in_two_out()
    build, content = made(model, *image.split())
    (inputs,) = random_runs(build, 1)
    board.open(0, content)
    board.run(0, [] if error else inputs)
    assert board.replies() == status(error) + (status("NOT_OPEN") if error else answer(tflm(model, [inputs])[0]))


def test_an_image_for_an_m7_with_single_precision_keeps_to_what_an_m4_has(tmp_path):
    """The loader cannot tell the two apart, and the M7 alone has instructions that round and select."""
    b = Builder()
    x = b.input((16,), "float32")
    model = b.finish(b.op("MAXIMUM", [b.op("FLOOR", [x], b.like(x)), b.op("ROUND", [x], b.like(x))], b.like(x)))
    build, image = made(model, "cortex-m7", "-mfpu=fpv5-sp-d16")
    firmware, (inputs,) = Firmware(tmp_path, "cortex-m4"), random_runs(build, 1)
    firmware.open(0, image)
    firmware.run(0, inputs)
    assert firmware.replies() == status() + answer(tflm(model, [inputs])[0])

"""Labels and normalization from TFLite metadata, and the helper for 8-bit pixels."""

import subprocess

import numpy as np
import pytest
from support.builder import Builder
from support.check import tflm
from support.metadata import with_metadata
from support.samples import classifier, noise

import mcugen

MEAN, STD = [123.5, 116.25, 103.5], [58.5, 57.0, 20.0]
LABELS = ["cat", 'a "dog" */ \\', "", "café ??/", "%s\x0b\x1b", "#endif"]


def output_of(build, folder, body):
    build.write(folder)
    (folder / "main.c").write_text(f'#include <stdio.h>\n#include "model.h"\nint main(void) {{ {body}\nreturn 0; }}\n')
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-fsanitize=address,undefined"]
    subprocess.run(["cc", *flags, "main.c", "-o", "main"], cwd=folder, check=True)
    return subprocess.run([folder / "main"], check=True, capture_output=True).stdout


@pytest.mark.parametrize("edge", ["float32", "uint8"])
def test_labels_stay_text_in_the_header_and_manifest(tmp_path, edge):
    model = with_metadata(classifier(edge), [127.5], [64], ("\ufeff" + "\r\n".join(LABELS) + "\r\n").encode())
    build = mcugen.compile(model, target="host")
    assert build.manifest["outputs"][0]["labels"] == LABELS
    assert build.manifest["inputs"][0]["normalization"] == {"mean": [127.5], "std": [64]}
    body = """static const char *const labels[] = MODEL_OUTPUT0_LABELS;
        for (int i = 0; i < MODEL_OUTPUT0_LABEL_COUNT; i++) printf("%s\\n", labels[i]);"""
    assert output_of(build, tmp_path, body).decode().split("\n") == [*LABELS, ""]


@pytest.mark.parametrize(("layout", "mean", "std"), [("NHWC", MEAN, STD), ("NCHW", MEAN, STD), ("NHWC", [128], [32])])
def test_pixels_are_quantized_as_the_model_would_in_place(tmp_path, layout, mean, std):
    pixels = noise((1, 8, 8, 3), "uint8")
    b = Builder()
    quantizer = b.finish(b.quantize(b.input(pixels.shape, "float32"), 0.05, 0))
    (expected,) = tflm(quantizer, [[(pixels - np.float32(mean)) / np.float32(std)]])[0]
    order = ["NHWC".index(axis) for axis in layout]
    build = mcugen.compile(with_metadata(classifier(), mean, std), target="host", input_layout=layout)
    body = f"""uint8_t image[] = {{{",".join(map(str, pixels.transpose(order).ravel()))}}};
        const float mean[] = MODEL_INPUT0_MEAN, std[] = MODEL_INPUT0_STD;
        model_input0_from_pixels((int8_t *)image, image, mean, std);
        fwrite(image, 1, sizeof image, stdout);"""
    assert output_of(build, tmp_path, body) == expected.transpose(order).tobytes()


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"labels": b"a", "packed": False}, "not packed into the model"),
        ({"labels": b"a\n" * 600_000}, "larger than"),
        ({"mean": [1, 2], "std": [1]}, "2 means and 1 deviations for 3 channels"),
        ({"mean": [1], "std": [0]}, "divides by 0"),
        ({"labels": b"a", "edit": lambda raw: raw[:20]}, "metadata is damaged"),
    ],
)
def test_unusable_metadata_is_left_out_with_a_warning(options, warning):
    manifest = mcugen.compile(with_metadata(classifier(), **options), target="host").manifest
    assert warning in " ".join(manifest["warnings"])
    assert (manifest["outputs"][0]["labels"], manifest["inputs"][0]["normalization"]) == (None, None)


def test_damaged_metadata_never_stops_a_build():
    b, rng = Builder(), np.random.default_rng(0)
    plain = b.finish(b.reshape(b.input((1, 3)), (3,)))

    def damage(raw):
        changed = bytearray(raw)
        changed[rng.integers(len(raw))] = rng.integers(256)
        return bytes(changed)

    model = with_metadata(plain, MEAN, STD, b"a\nb\nc")
    archive = model.index(b"PK\3\4")
    for _ in range(60):
        for damaged in (with_metadata(plain, MEAN, STD, b"a", edit=damage), model[:archive] + damage(model[archive:])):
            assert mcugen.compile(damaged, target="host").manifest["outputs"][0]["shape"] == [3]

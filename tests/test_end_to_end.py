import pytest
from support.builder import RELU, Builder
from support.check import check

from mcugen.targets import TARGETS


def small_network():
    b = Builder()
    x = b.conv(b.quantize(b.input((1, 9, 8, 3), "float32"), 0.05), 8, activation=RELU)
    y = b.conv(b.depthwise(b.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), padding=1), 8, size=(1, 1))
    features = b.pool(b.binary("ADD", x, y))
    return b.finish(features, b.dequantize(b.softmax(b.dense(b.mean(features, [1, 2]), 5))))


@pytest.mark.parametrize("target", TARGETS)
def test_every_target_matches_tflite_micro(target):
    check(small_network(), target, on=("numpy", "host") if target == "host" else ("host", "qemu"))

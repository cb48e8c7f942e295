"""The project's own benchmark models, shaped like common microcontroller networks."""

from support.builder import RELU, VALID, Builder


def separable():
    b = Builder(1)
    x = b.conv(b.input((1, 32, 32, 3)), 8, stride=(2, 2), activation=RELU)
    for channels, stride in [(16, 1), (32, 2), (32, 1), (64, 2)]:
        x = b.depthwise(x, stride=(stride, stride), activation=RELU)
        x = b.conv(x, channels, size=(1, 1), activation=RELU)
    return b.finish(b.softmax(b.dense(b.mean(x, [1, 2]), 10)))


def residual():
    b = Builder(2)
    x = b.conv(b.input((1, 16, 16, 1)), 16, size=(5, 5), activation=RELU)
    x = b.binary("ADD", x, b.conv(b.conv(x, 16, activation=RELU), 16), RELU)
    x = b.pool(b.conv(b.pool(x), 21, activation=RELU), "AVERAGE")
    return b.finish(b.dense(b.reshape(x, [1, -1]), 7))


def signal():
    b = Builder(3)
    x = b.conv(b.input((1, 1, 96, 6)), 24, size=(1, 5), activation=RELU)
    x = b.conv(b.depthwise(x, size=(1, 9), stride=(1, 2), padding=VALID), 32, size=(1, 1), activation=RELU)
    x = b.dense(b.reshape(x, [1, -1]), 48, RELU, per_channel=False)
    return b.finish(b.dense(b.dense(x, 48, RELU), 4))


NETWORKS = {"separable": separable, "residual": residual, "signal": signal}

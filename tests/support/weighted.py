"""Adds the rarer kinds of weighted layer to a Builder."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support.builder import NONE, SAME, T


def transpose_conv(b, x, channels, size, stride, padding=SAME, activation=NONE, extra=(0, 0), shape=None, **weights):
    """`extra` adds output rows and columns. `shape` is a tensor to stand for the constant output shape."""
    spread = [n * s if padding == SAME else (n - 1) * s + k for n, s, k in zip(x.shape[1:3], stride, size, strict=True)]
    output = (x.shape[0], spread[0] + extra[0], spread[1] + extra[1], channels)
    weights.setdefault("scale", x.scale * 0.8 * np.sqrt(x.shape[3] * max(np.prod(size) / np.prod(stride), 1)))
    (_, w, bias), y = b._weighted(x, (channels, *size, x.shape[3]), 0, output, activation, **weights)
    options = {"padding": padding, "strideH": stride[0], "strideW": stride[1], "fusedActivationFunction": activation}
    inputs = [shape or b.ints(output), w, x, *([bias] if bias else [])]
    return b.op("TRANSPOSE_CONV", inputs, y, "TransposeConvOptions", **options)


def operand(b, position):
    """The schema's table for an input of the newest operator."""
    return b.graph.tensors[b.graph.operators[-1].inputs[position]]


def stored(b, tensor, dtype):
    return b.model.buffers[tensor.buffer].data.view(dtype).reshape(tensor.shape)


def restore(b, position, dtype, values=None, zero_point=None):
    """Store a constant input of the newest operator as another type."""
    tensor = operand(b, position)
    old = next(name.lower() for name, code in vars(schema.TensorType).items() if code == tensor.type)
    values = stored(b, tensor, old) if values is None else values
    if dtype == "int4":
        nibbles = np.append(values.ravel(), [0] * (values.size % 2)).astype(np.uint8) & 15
        raw = nibbles[0::2] | nibbles[1::2] << 4
    else:
        raw = np.frombuffer(values.astype(dtype).tobytes(), np.uint8)
    b.model.buffers[tensor.buffer].data, tensor.type = raw, getattr(schema.TensorType, dtype.upper())
    if zero_point is not None:
        tensor.quantization.zeroPoint[:] = zero_point


def asymmetric(b, y, zero_point, low=0, high=255):
    """Give the newest layer uint8 weights, as TensorFlow 1 did."""
    restore(b, 1, "uint8", b.rng.integers(low, high + 1, operand(b, 1).shape), zero_point)
    return y


def as_float(b, layer, x, *arguments, **options):
    """A layer of the builder, left out of the quantization."""
    real = b.dequantize(x)
    y = layer(T(real.index, x.shape, x.dtype, x.scale, 0), *arguments, **options)
    for position, index in enumerate(b.graph.operators[-1].inputs):
        if position and index >= 0:
            restore(b, position, "float32", b.rng.normal(0, 0.5, operand(b, position).shape))
            operand(b, position).quantization = None
    result = b.graph.tensors[y.index]
    result.type, result.quantization = schema.TensorType.FLOAT32, None
    return T(y.index, y.shape, "float32", None, 0)

"""Builds small TFLite models with seeded random weights."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)
SAME, VALID = range(2)


@dataclass(frozen=True)
class T:
    """A tensor of the model."""

    index: int
    shape: tuple
    dtype: str
    scale: float | None
    zero_point: int


def window_output(size, kernel, stride, dilation, padding):
    extent = 1 if padding == SAME else (kernel - 1) * dilation + 1
    return (size - extent) // stride + 1


class Builder:
    """`op` adds any operator. The other methods add common layers, with scales that keep their outputs varied."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()])

    def tensor(self, shape, dtype="int8", scale=None, zero_point=0, *, data=None, axis=0, name=None, variable=False):
        index = len(self.graph.tensors)
        shape = tuple(map(int, shape))
        tensor = schema.TensorT(shape=list(shape), name=name or f"t{index}", isVariable=variable)
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if scale is not None:
            scales = np.atleast_1d(scale).astype(np.float32)
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=np.full(scales.size, zero_point, np.int64), quantizedDimension=axis
            )
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return T(index, shape, dtype, scale, zero_point)

    def activation(self, shape, scale, dtype="int8", zero_point=None, **extra):
        """A quantized tensor, with a random zero point unless one is given."""
        if zero_point is None:
            zero_point = {"int8": int(self.rng.integers(-40, 40)), "uint8": int(self.rng.integers(88, 168))}.get(
                dtype, 0
            )
        return self.tensor(shape, dtype, scale, zero_point, **extra)

    def like(self, x, shape=None):
        return self.tensor(x.shape if shape is None else shape, x.dtype, x.scale, x.zero_point)

    def input(self, shape, dtype="int8", scale=0.05, zero_point=None, **extra):
        quantized = dtype in ("int8", "uint8", "int16")
        x = self.activation(shape, scale if quantized else None, dtype, zero_point, **extra)
        self.graph.inputs.append(x.index)
        return x

    def constant(self, shape, scale=0.04, dtype="int8"):
        limits = np.iinfo(dtype)
        return self.activation(shape, scale, dtype, data=self.rng.integers(limits.min, limits.max + 1, shape))

    def ints(self, values):
        return self.tensor(np.shape(values), "int32", data=values)

    def op(self, name, inputs, outputs, options=None, **fields):
        """`options` names the schema's table, such as "Conv2DOptions". An input may be None."""
        code = getattr(schema.BuiltinOperator, name)
        codes = self.model.operatorCodes
        if all(known.builtinCode != code for known in codes):
            codes.append(schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        operator = schema.OperatorT(
            opcodeIndex=[known.builtinCode for known in codes].index(code),
            inputs=[-1 if x is None else x.index for x in inputs],
            outputs=[y.index for y in ([outputs] if isinstance(outputs, T) else outputs)],
        )
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = getattr(schema, options + "T")(**fields)
        self.graph.operators.append(operator)
        return outputs

    def finish(self, *outputs):
        self.graph.outputs = [y.index for y in outputs]
        packer = flatbuffers.Builder()
        packer.Finish(self.model.Pack(packer), file_identifier=b"TFL3")
        return bytes(packer.Output())

    def _weighted(self, x, shape, axis, output_shape, activation, per_channel=True, bias=True, weights=None, **output):
        """Weights, bias and output for a layer whose output channels lie along `axis` of its weights."""
        count, terms = shape[axis], np.prod(shape) // shape[axis]
        scales = self.rng.uniform(0.004, 0.012, count if per_channel else 1)
        data = self.rng.integers(-127, 128, shape) if weights is None else weights
        w = self.tensor(shape, "int8", scales, data=data, axis=axis)
        b = None
        if bias is not False:
            values = self.rng.integers(-4000, 4000, count) if bias is True else bias
            b = self.tensor((count,), "int64" if x.dtype == "int16" else "int32", x.scale * scales, data=values)
        output.setdefault("scale", x.scale * 0.8 * np.sqrt(terms))
        if activation in (RELU, RELU6) and x.dtype == "int8":
            output.setdefault("zero_point", -128)
        return [x, w, b], self.activation(output_shape, dtype=x.dtype, **output)

    def _convolution(self, name, options, x, shape, axis, stride, dilation, padding, activation, extra, **fields):
        size = [window_output(x.shape[1 + i], shape[1 + i], stride[i], dilation[i], padding) for i in (0, 1)]
        inputs, y = self._weighted(x, shape, axis, (x.shape[0], *size, shape[axis]), activation, **extra)
        fields |= {"strideH": stride[0], "strideW": stride[1], "padding": padding}
        fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        return self.op(
            name, inputs if inputs[2] else inputs[:2], y, options, fusedActivationFunction=activation, **fields
        )

    def conv(
        self, x, channels, size=(3, 3), stride=(1, 1), dilation=(1, 1), padding=SAME, activation=NONE, groups=1, **extra
    ):
        shape = (channels, *size, x.shape[3] // groups)
        return self._convolution("CONV_2D", "Conv2DOptions", x, shape, 0, stride, dilation, padding, activation, extra)

    def depthwise(
        self, x, size=(3, 3), stride=(1, 1), dilation=(1, 1), padding=SAME, activation=NONE, multiplier=1, **extra
    ):
        shape = (1, *size, x.shape[3] * multiplier)
        geometry = x, shape, 3, stride, dilation, padding, activation, extra
        return self._convolution("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", *geometry, depthMultiplier=multiplier)

    def dense(self, x, channels, activation=NONE, **extra):
        inputs, y = self._weighted(x, (channels, x.shape[-1]), 0, (*x.shape[:-1], channels), activation, **extra)
        fields = {"fusedActivationFunction": activation, "keepNumDims": len(x.shape) != 2}
        return self.op("FULLY_CONNECTED", inputs, y, "FullyConnectedOptions", **fields)

    def pool(self, x, kind="MAX", size=(2, 2), stride=(2, 2), padding=VALID, activation=NONE):
        rows, columns = (window_output(x.shape[1 + i], size[i], stride[i], 1, padding) for i in (0, 1))
        fields = {"filterHeight": size[0], "filterWidth": size[1], "strideH": stride[0], "strideW": stride[1]}
        y = self.like(x, (x.shape[0], rows, columns, x.shape[3]))
        return self.op(
            f"{kind}_POOL_2D", [x], y, "Pool2DOptions", padding=padding, fusedActivationFunction=activation, **fields
        )

    def binary(self, name, a, b, activation=NONE, scale=None, zero_point=None):
        """ADD, SUB or MUL."""
        steps = np.iinfo(a.dtype).max
        scale = scale or (a.scale * b.scale * steps * 0.7 if name == "MUL" else (a.scale + b.scale) * 0.7)
        y = self.activation(np.broadcast_shapes(a.shape, b.shape), scale, a.dtype, zero_point)
        return self.op(name, [a, b], y, name.capitalize() + "Options", fusedActivationFunction=activation)

    def mean(self, x, axes, keep_dims=False):
        shape = np.zeros(x.shape).sum(axis=tuple(axes), keepdims=keep_dims).shape
        y = self.activation(shape, x.scale * 0.6, x.dtype)
        return self.op("MEAN", [x, self.ints(axes)], y, "ReducerOptions", keepDims=keep_dims)

    def softmax(self, x, beta=1.0):
        return self.op("SOFTMAX", [x], self.tensor(x.shape, "int8", 1 / 256, -128), "SoftmaxOptions", beta=beta)

    def reshape(self, x, shape):
        return self.op("RESHAPE", [x, self.ints(shape)], self.like(x, np.zeros(x.shape).reshape(shape).shape))

    def transpose(self, x, perm):
        return self.op("TRANSPOSE", [x, self.ints(perm)], self.like(x, [x.shape[axis] for axis in perm]))

    def pad(self, x, amounts):
        shape = [size + sum(pair) for size, pair in zip(x.shape, amounts, strict=True)]
        return self.op("PAD", [x, self.ints(amounts)], self.like(x, shape))

    def quantize(self, x, scale, zero_point=None, dtype="int8"):
        return self.op("QUANTIZE", [x], self.activation(x.shape, scale, dtype, zero_point))

    def dequantize(self, x):
        return self.op("DEQUANTIZE", [x], self.tensor(x.shape, "float32"))

    def concat(self, parts, axis):
        """Parts with another scale than the first are requantized, as the converter does."""
        first = parts[0]
        parts = [
            x
            if (x.scale, x.zero_point) == (first.scale, first.zero_point)
            else self.quantize(x, first.scale, first.zero_point, x.dtype)
            for x in parts
        ]
        y = self.like(first, np.concatenate([np.zeros(x.shape) for x in parts], axis).shape)
        return self.op("CONCATENATION", parts, y, "ConcatenationOptions", axis=axis)

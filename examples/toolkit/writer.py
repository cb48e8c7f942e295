"""Writes a .tflite file operator by operator, with no TensorFlow."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple
    dtype: str
    scale: float | None
    zero_point: int


class Writer:
    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], operators=[])
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()])

    def tensor(self, shape, dtype, scale=None, zero_point=0, *, name=None, data=None):
        index = len(self.graph.tensors)
        entry = schema.TensorT(list(shape), getattr(schema.TensorType, dtype.upper()), name=name or f"tensor{index}")
        if scale is not None:
            entry.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
        if data is not None:
            entry.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8)))
        self.graph.tensors.append(entry)
        return Tensor(index, tuple(shape), dtype, scale, zero_point)

    def constant(self, values, dtype="int32", scale=None):
        return self.tensor(np.shape(values), dtype, scale, data=np.rint(values / scale) if scale else values)

    def like(self, x, shape=None):
        return self.tensor(shape or x.shape, x.dtype, x.scale, x.zero_point)

    def covering(self, shape, values):
        """An int8 tensor whose range holds these typical values, and 0."""
        low, high = min(values.min(), 0), max(values.max(), 0)
        scale = float(high - low) / 255
        return self.tensor(shape, "int8", scale, round(-128 - low / scale))

    def _add(self, code, inputs, outputs, **fields):
        known = [(each.builtinCode, each.customCode) for each in self.model.operatorCodes]
        if code not in known:
            known.append(code)
            self.model.operatorCodes.append(schema.OperatorCodeT(min(code[0], 127), code[1], builtinCode=code[0]))
        results = [outputs] if isinstance(outputs, Tensor) else outputs
        indices = ([x.index for x in tensors] for tensors in (inputs, results))
        self.graph.operators.append(schema.OperatorT(known.index(code), *indices, **fields))
        return outputs

    def builtin(self, name, inputs, outputs, table=None, **options):
        """`table` names the schema's table of options, such as "Conv2DOptions"."""
        fields = {}
        if table:
            fields["builtinOptionsType"] = getattr(schema.BuiltinOptions, table)
            fields["builtinOptions"] = getattr(schema, f"{table}T")(**options)
        return self._add((getattr(schema.BuiltinOperator, name), None), inputs, outputs, **fields)

    def custom(self, name, inputs, outputs, **options):
        packed = np.frombuffer(flexbuffers.Dumps(options), np.uint8)
        return self._add((schema.BuiltinOperator.CUSTOM, name), inputs, outputs, customOptions=packed)

    def reshape(self, x, shape):
        return self.builtin("RESHAPE", [x, self.constant(shape)], self.like(x, shape))

    def conv(self, x, weights, bias, typical, stride=(1, 1), relu=False):
        """With no padding. The weights are floats in OHWI order, and `typical` holds values of the result."""
        size = [(x.shape[axis] - weights.shape[axis]) // stride[axis - 1] + 1 for axis in (1, 2)]
        scale = float(np.abs(weights).max()) / 127
        inputs = [x, self.constant(weights, "int8", scale), self.constant(bias, "int32", scale * x.scale)]
        options = {"padding": schema.Padding.VALID, "strideH": stride[0], "strideW": stride[1]}
        result = self.covering((1, *size, len(weights)), typical)
        return self.builtin("CONV_2D", inputs, result, "Conv2DOptions", fusedActivationFunction=int(relu), **options)

    def save(self, path, inputs, outputs):
        self.graph.inputs, self.graph.outputs = ([x.index for x in ports] for ports in (inputs, outputs))
        packer = flatbuffers.Builder()
        packer.Finish(self.model.Pack(packer), file_identifier=b"TFL3")
        path.write_bytes(packer.Output())

"""Turns any quantized test model into a float one, so that both kinds get the same tests."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_TYPES = {getattr(schema.TensorType, name.upper()): name for name in ("int8", "uint8", "int16", "int32", "int64")}
_CONVERSIONS = (schema.BuiltinOperator.QUANTIZE, schema.BuiltinOperator.DEQUANTIZE)


def in_float(content):
    """Every quantized tensor becomes its real values, and every conversion a reshape."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            if tensor.quantization and tensor.quantization.scale is not None:
                _dequantize(model, tensor)
    for code in model.operatorCodes:
        if code.builtinCode in _CONVERSIONS:
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.RESHAPE
            for graph in model.subgraphs:
                for operator in graph.operators:
                    if model.operatorCodes[operator.opcodeIndex] is code:
                        operator.builtinOptionsType = schema.BuiltinOptions.ReshapeOptions
                        shape = graph.tensors[operator.outputs[0]].shape
                        operator.builtinOptions = schema.ReshapeOptionsT(newShape=shape)
    packer = flatbuffers.Builder()
    packer.Finish(model.Pack(packer), file_identifier=b"TFL3")
    return bytes(packer.Output())


def _values(data, tensor):
    if tensor.type != schema.TensorType.INT4:
        return np.frombuffer(data, _TYPES[tensor.type]).reshape(tensor.shape)
    pairs = np.frombuffer(data, np.int8)
    return np.column_stack([pairs << 4 >> 4, pairs >> 4]).ravel()[: np.prod(tensor.shape)].reshape(tensor.shape)


def _dequantize(model, tensor):
    quantization, buffer = tensor.quantization, model.buffers[tensor.buffer]
    if buffer.data is not None:
        values = _values(buffer.data.tobytes(), tensor)
        along = [-1 if axis == quantization.quantizedDimension else 1 for axis in range(values.ndim)]
        real = (values - quantization.zeroPoint.reshape(along)) * quantization.scale.reshape(along)
        buffer.data = np.frombuffer(np.asarray(real, "<f4").tobytes(), np.uint8)
    tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None

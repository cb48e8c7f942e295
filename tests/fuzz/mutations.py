"""Changes a model's bytes, its tables or its C source. `rng` is a random.Random."""

import struct

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

INTEGERS = [-(2**31), -129, -2, -1, 0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 17, 127, 128, 255, 2**15, 2**20, 2**30, 2**31 - 1]
FLOATS = [0.0, -1.0, np.nan, np.inf, 1e-45, 1e-30, 1e-9, 1e-4, 2**-15, 2**-8, 0.5, 1.0, 300.0, 1e9, 3e38]
SOURCE_PIECES = [*"{},;\"'\\\n=[]#-\0", "/*", "*/", "//", "0x", "256", "9" * 30, "\n#if 0\n", "\n#endif\n", "\xff"]
OPERATOR_CODES = [code for name, code in vars(schema.BuiltinOperator).items() if name.isupper()]


def mutate(model, rng):
    return rng.choices([mutate_tables, mutate_bytes, mutate_source], [6, 3, 1])[0](model, rng)


def mutate_bytes(model, rng):
    content = bytearray(model)
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        at = rng.randrange(len(content) - 4)
        match rng.randrange(4):
            case 0:
                content[at] ^= 1 << rng.randrange(8)
            case 1:
                content[at] = rng.randrange(256)
            case 2:
                struct.pack_into("<i", content, at & ~3, rng.choice(INTEGERS))
            case 3:
                struct.pack_into("<I", content, at & ~3, struct.unpack_from("<I", content, at & ~3)[0] + 4 & 0xFFFFFFFF)
    return bytes(content[: rng.randrange(len(content))] if rng.random() < 0.05 else content)


def mutate_source(model, rng):
    numbers = ", ".join(map(rng.choice([hex, str, "'\\{:o}'".format]), model))
    strings = '"' + "".join(map("\\x{:02x}".format, model)) + '"'
    body = rng.choice([f"{{\n{numbers}\n}}", f"{{\n{numbers}\n}}", strings])
    text = f"/* model */\nconst int other[] = {{1}};\nuint8_t model[] = {body};\nint model_len = {len(model)};\n"
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.choice([rng.randrange(len(text) + 1), rng.randrange(150), max(len(text) - rng.randrange(50), 0)])
        text = text[:at] + rng.choice(["", *SOURCE_PIECES]) + text[at + rng.choice([0, 0, 1, 6, 600]) :]
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


def mutate_tables(model, rng):
    """The result is a well-formed flatbuffer, so it gets past the reader."""
    tables = schema.ModelT.InitFromPackedBuf(model, 0)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        graph = rng.choice([tables.subgraphs[0], *(each for each in tables.subgraphs if each.operators)])
        rng.choice(_CHANGES)(tables, graph, rng)
    packer = flatbuffers.Builder()
    packer.Finish(tables.Pack(packer), file_identifier=b"TFL3")
    return bytes(packer.Output())


def _edited(values, draw, rng):
    """A list with one value replaced, removed or added."""
    values = [] if values is None else list(values)
    at = rng.randrange(len(values) or 1)
    replaced, added = rng.choice([(1, 1), (1, 1), (1, 1), (1, 0), (0, 1)])
    values[at : at + replaced] = [draw()] * added
    return values


def _shape(model, graph, rng):
    tensor = graph.tensors[rng.choice([*graph.inputs, rng.randrange(len(graph.tensors))]) % len(graph.tensors)]
    tensor.shape = _edited(tensor.shape, lambda: rng.choice(INTEGERS), rng)


def _type(model, graph, rng):
    old, new = rng.choice(graph.tensors).type, rng.choice([0, 2, 3, 7, 9, rng.randrange(21)])
    alike = [tensor for tensor in graph.tensors if tensor.type == old and not tensor.buffer]
    for tensor in rng.choice([alike, [rng.choice(graph.tensors)]]):
        tensor.type = new


def _quantization(model, graph, rng):
    tensor = rng.choice(graph.tensors)
    q = tensor.quantization = tensor.quantization or schema.QuantizationParametersT()
    match rng.randrange(6):
        case 0 | 1 | 2:
            q.scale = _edited(q.scale, lambda: rng.choice(FLOATS), rng)
        case 3 | 4:
            q.zeroPoint = _edited(q.zeroPoint, lambda: rng.choice([-128, *INTEGERS]), rng)
        case 5:
            q.quantizedDimension = rng.choice(INTEGERS)


def _storage(model, graph, rng):
    tensor = rng.choice(graph.tensors)
    match rng.randrange(3):
        case 0:
            tensor.buffer = rng.randrange(len(model.buffers) + 1)
        case 1:
            tensor.isVariable = not tensor.isVariable
        case 2:
            graph.inputs, tensor.buffer = [*graph.inputs, graph.tensors.index(tensor)], 0


def _constant(model, graph, rng):
    """Shapes, axes, paddings and biases are all words."""
    if words := [buffer for buffer in model.buffers if buffer.data is not None and 4 <= len(buffer.data) <= 40]:
        buffer = rng.choice(words)
        content = bytearray(buffer.data)
        struct.pack_into("<i", content, 4 * rng.randrange(len(content) // 4), rng.choice(INTEGERS))
        buffer.data = np.frombuffer(content, np.uint8)


def _wiring(model, graph, rng):
    owner, side = rng.choice([graph, *graph.operators]), rng.choice(["inputs", "inputs", "outputs"])
    setattr(owner, side, _edited(getattr(owner, side), lambda: rng.randrange(-1, len(graph.tensors) + 1), rng))


def _order(model, graph, rng):
    if graph.operators:  # a branch may only pass its inputs on
        graph.operators = _edited(graph.operators, lambda: rng.choice(graph.operators), rng) or graph.operators


def _operator(model, graph, rng):
    code = rng.choice(model.operatorCodes)
    code.builtinCode, code.deprecatedBuiltinCode = rng.choice(OPERATOR_CODES), 0


def _option(model, graph, rng):
    operator = rng.choice(graph.operators)
    options = vars(operator.builtinOptions) if operator.builtinOptions else {}
    numbers = [name for name, value in options.items() if isinstance(value, int | float)]
    if not numbers or rng.random() < 0.1:
        operator.builtinOptions, operator.builtinOptionsType = None, 0
        return
    name = rng.choice(numbers)
    if isinstance(options[name], bool | float):
        options[name] = not options[name] if isinstance(options[name], bool) else rng.choice(FLOATS)
    else:
        is_byte = name in ("padding", "mode", "weightsFormat", "fusedActivationFunction") or name.endswith("Type")
        options[name] = rng.randrange(-1, 8) if is_byte else rng.choice(INTEGERS)


def _custom_options(model, graph, rng):
    operator = rng.choice([each for each in graph.operators if each.customOptions is not None] or graph.operators)
    operator.customOptions = np.array(_edited(operator.customOptions, lambda: rng.randrange(256), rng), np.uint8)


_CHANGES = [_shape, _type, _quantization, _storage, _constant, _wiring, _order, _operator, _option]
_CHANGES += [_shape, _quantization, _constant, _option, _operator, _custom_options]

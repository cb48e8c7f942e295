"""Adds layers with state to a Builder."""

from contextlib import contextmanager

import numpy as np
from ai_edge_litert import schema_py_generated as schema

TANH = 4


def lstm(b, x, units, *, time_major=False, clip=0.0, cell_scale=2.0**-12, gain=1.0, changes=None, **options):
    """`changes` maps an input's position to the tensor that replaces it, or to None."""
    batch, steps = x.shape[1 if time_major else 0], np.iinfo(x.dtype).max
    hidden = b.activation((batch, units), b.rng.uniform(0.9, 1.1) / steps, x.dtype, variable=True)
    cell = b.tensor((batch, units), "int16", cell_scale, variable=True)

    def weights(source, depth):
        scale = gain * b.rng.uniform(0.5, 1.5) * 0.05 / (source.scale * steps * np.sqrt(depth))
        return b.tensor((units, depth), "int8", scale, data=b.rng.integers(-127, 128, (units, depth)))

    direct = [weights(x, x.shape[2]) for _ in range(4)]
    recurrent = [weights(hidden, units) for _ in range(4)]
    bias_type = "int64" if x.dtype == "int16" else "int32"
    biases = [
        b.tensor((units,), bias_type, x.scale * w.scale, data=b.rng.integers(-30, 30, units) * steps) for w in direct
    ]
    inputs = [x, *direct, *recurrent, *[None] * 3, *biases, None, None, hidden, cell, *[None] * 4]
    inputs = [(changes or {}).get(position, tensor) for position, tensor in enumerate(inputs)]
    options = {"fusedActivationFunction": TANH, "cellClip": clip, "timeMajor": time_major, **options}
    y = b.like(hidden, (*x.shape[:2], units))
    return b.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, "UnidirectionalSequenceLSTMOptions", **options)


def svdf(b, x, units, rank, memory, state_type="int8", gain=1.0):
    (batch, depth), count, steps = x.shape, units * rank, np.iinfo(state_type).max
    features = b.tensor((count, depth), "int8", 0.01, data=b.rng.integers(-127, 128, (count, depth)))
    times = b.tensor((count, memory), state_type, 0.002, data=b.rng.integers(-127, 128, (count, memory)))
    state_scale = x.scale * 130 * np.sqrt(depth) / steps / gain
    state = b.activation((batch, count * memory), state_scale, state_type, variable=True)
    bias = b.tensor((units,), "int32", state_scale * 0.002, data=b.rng.integers(-2000, 2000, units))
    y = b.activation((batch, units), state_scale * steps * 0.0012 * np.sqrt(memory * rank))
    return b.op("SVDF", [x, features, times, bias, state], y, "SVDFOptions", rank=rank, fusedActivationFunction=1)


def handle(b, name):
    return b.op("VAR_HANDLE", [], b.tensor((), "resource"), "VarHandleOptions", container="", sharedName=name)


def read(b, name, like, shape=None):
    return b.op("READ_VARIABLE", [handle(b, name)], b.like(like, shape))


def assign(b, name, value):
    b.op("ASSIGN_VARIABLE", [handle(b, name), value], [])


@contextmanager
def call_once(b):
    """Operators that are added meanwhile go into a subgraph that runs once."""
    main = b.graph
    b.op("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=len(b.model.subgraphs))
    b.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
    b.model.subgraphs.append(b.graph)
    yield
    b.graph = main


def delay_line(b, name, x, length):
    """`x` behind the `length` rows that came before it."""
    joined = b.concat([read(b, name, x, (1, length, *x.shape[2:])), x], 1)
    size = (1, length, *x.shape[2:])
    assign(b, name, b.op("SLICE", [joined, b.ints([0, x.shape[1], 0, 0]), b.ints(size)], b.like(x, size)))
    return joined

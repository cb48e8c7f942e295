"""Small models for the tests of the runners and commands, and ways to plant a fault in their C."""

import re
from dataclasses import replace
from functools import cache

import numpy as np

from mcugen.ir import rewrite
from mcugen.passes import PASSES
from support.builder import RELU, VALID, Builder


@cache
def classifier(edge="float32", name="image", seed=0):
    """Input 1x8x8x3; output 1x6. `edge` is the type of both ports."""
    b = Builder(seed)
    x = b.input((1, 8, 8, 3), edge, name=name)
    x = x if edge == "int8" else b.quantize(x, 0.05, 0 if edge == "float32" else x.zero_point - 128)
    y = b.dense(b.reshape(b.depthwise(b.conv(x, 4, activation=RELU), stride=(2, 2), padding=VALID), (1, -1)), 6)
    if edge == "uint8":
        y = b.quantize(y, y.scale, y.zero_point + 128, "uint8")
    return b.finish(b.dequantize(y) if edge == "float32" else y)


@cache
def two_in_two_out(names=("left", "right")):
    b = Builder()
    left, right = (b.input((1, 5), name=name) for name in names)
    return b.finish(b.binary("SUB", left, right), b.dense(right, 3))


@cache
def delay():
    """Gives the input of the run before, and 0 at first."""
    b = Builder()
    x = b.input((1, 5), zero_point=0)
    handle = b.op("VAR_HANDLE", [], b.tensor((), "resource"), "VarHandleOptions", sharedName="last", container="")
    previous = b.op("READ_VARIABLE", [handle], b.like(x))
    b.op("ASSIGN_VARIABLE", [handle, x], [])
    return b.finish(previous)


def noise(shape, dtype="int8", seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 3, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def with_source(build, edit):
    """The same build, with `edit` applied to the text of its C source."""
    file = f"{build.name}.c"
    edited = edit(build.files[file])
    assert edited != build.files[file]
    build.files = {**build.files, file: edited}
    return build


def before_each_step(build, statement):
    """Runs a C statement, which sees `arena`, before each step."""
    return with_source(build, lambda c: f"#define {build.name.upper()}_BEFORE_STEP(step, layer) {statement}\n{c}")


def with_wrong_constants(build, layer):
    """Reverses the order of each array that one layer reads. The table of a stream holds offsets, so it stays."""

    def reverse(match):
        return f"{match[1]}{','.join(reversed(match[2].strip().rstrip(',').split(',')))}}};"

    return with_source(
        build, lambda c: re.sub(rf"(\blayer{layer}_(?!stream)\w+\[\d+\][^;=]*= \{{)([^}}]*)\}};", reverse, c)
    )


def plant_wrong_pass(monkeypatch, operator):
    """Makes the last pass swap two filters of the layer that comes from the operator with this index."""
    step = PASSES["fuse-copies"]
    right = step.run

    def swap(node, original):
        if hasattr(node.op, "filters") and operator in (origin.index for origin in node.origins):
            filters = node.op.filters.outputs(np.r_[1, 0, 2 : node.op.filters.count])
            return node.derive(replace(node.op, filters=filters), *node.inputs)
        return None

    monkeypatch.setattr(type(step), "run", lambda self, graph, context: rewrite(right(graph, context), swap))

"""What a program puts in flash: its constants exactly, and its code by estimate."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from mcugen.ir import Array
from mcugen.lower.program import Program, Space, Step

STREAMED_CALL_CODE = 40  # beyond that of a plain call
_FIXED_CODE = 76
_SHARED_HELPERS = 300
_HELPERS_PER_FUNCTION = 40
_CALL_CODE = 4
_ARGUMENT_CODE = 5
_STATE_CODE = 28
_FLOW_CODE = 40
_SOFT_FLOAT_CODE = 3400  # the compiler's routines, on a part without an FPU


def streams(program: Program) -> Iterator[list[Step]]:
    """The steps of each stream."""
    for stream, steps in groupby(program.steps, key=lambda step: step.layer.stream):
        if stream is not None:
            yield list(steps)


def stream_table(steps: Sequence[Step]) -> Array:
    """A row for each step: its layer, first row and rows, the shift's distance and size, and its tensors' offsets."""
    width = max(len(step.inputs) for step in steps)
    rows = []
    for step in steps:
        assert step.rows is not None
        shift = (step.shift.distance, step.shift.size) if step.shift else (0, 0)
        inputs = [address.offset for address in step.inputs] + [0] * (width - len(step.inputs))
        rows.append([step.layer.index, step.rows.start, len(step.rows), *shift, step.output.offset, *inputs])
    return np.array(rows, np.uint16 if max(map(max, rows)) < 2**16 else np.int32)


def constant_size(program: Program) -> int:
    candidates = dict.fromkeys(layer.candidate for layer in program.layers)
    read = {address.index for step in program.steps for address in step.inputs if address.space is Space.CONSTANT}
    arrays = [
        *(values for candidate in candidates for values in candidate.constants.values()),
        *(program.constants[index] for index in read),
        *(state.pattern for state in program.graph.states if not state.starts_uniform),
        *map(stream_table, streams(program)),
    ]
    return sum(len(content) for _, content in {(values.dtype, values.tobytes()) for values in arrays})


def code_size(program: Program) -> int:
    bodies = dict.fromkeys(layer.function for layer in program.layers)
    functions = {tuple(function.lines(lambda routine: routine.summary)): function for function in bodies}.values()
    routines = {(routine.summary, routine.body): routine.size for function in bodies for routine in function.routines}
    arguments = sum(
        len(layer.node.inputs) + len(layer.node.type.parts) + len(layer.candidate.constants) + 1
        for layer in program.layers
    )
    soft_float = not program.target.has_fpu and any(layer.node.touches_float for layer in program.layers)
    return (
        _FIXED_CODE
        + min(_SHARED_HELPERS, _HELPERS_PER_FUNCTION * len(functions))
        + sum(function.size for function in functions)
        + STREAMED_CALL_CODE * sum(layer.stream is not None for layer in program.layers)
        + sum(routines.values())
        + _CALL_CODE * len(program.layers)
        + _ARGUMENT_CODE * arguments
        + _FLOW_CODE * len(program.flows)
        + _STATE_CODE * len(program.states)
        + _SOFT_FLOAT_CODE * soft_float
    )

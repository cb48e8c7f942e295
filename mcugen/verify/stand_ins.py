"""Stands in for the user's operators, in C and in numpy alike, so that the check can cover the rest of the model.

Each result depends on every input and on the options, so it shows that the right bytes reach the function.
"""

from collections.abc import Sequence

import numpy as np

from mcugen.emit.interface import user_functions
from mcugen.emit.templates import render
from mcugen.ir import BOOL, FLOAT32, Array, Node, record
from mcugen.lower import Program
from mcugen.ops.custom import Custom
from mcugen.verify.glue import CUSTOM_FOLDER

_VALUES = 23


def stand_in_files(program: Program, name: str) -> dict[str, str]:
    if not (functions := user_functions(program)):
        return {}
    return {f"{CUSTOM_FOLDER}stand_ins.c": render("stand_ins.c", name=name, functions=functions, values=_VALUES)}


def stand_in(node: Node, operands: Sequence[Array]) -> Array:
    assert isinstance(node.op, Custom)
    # NaN and the sign of 0 depend on the processor.
    numbers = (x > 0 if x.dtype == FLOAT32 else x for x in (*operands, node.op.options))
    seed = sum(int(x.astype(np.uint32).sum(dtype=np.uint32)) for x in numbers) % 2**32 % _VALUES
    values = (
        (seed + index + np.arange(part.count).reshape(part.shape)) % _VALUES
        for index, part in enumerate(node.type.parts)
    )
    pairs = zip(values, node.type.parts, strict=True)
    return record(*(np.asarray(x % 2 if part.dtype == BOOL else x, part.dtype) for x, part in pairs))

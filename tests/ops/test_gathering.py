"""Operators that pick elements by index."""

import numpy as np
import pytest
from support.cases import Cases, operators
from support.check import litert

import mcugen
from mcugen.errors import RunError
from mcugen.ir import Evaluator


def indices(b, shape, sizes, constant, dtype="int32"):
    if constant:
        return b.tensor(shape, dtype, data=b.rng.integers(0, sizes, shape))
    return b.input(shape, dtype, values=lambda v: v % sizes)


@pytest.mark.parametrize("constant", [True, False])
def test_gather_and_gather_nd(constant):
    b = Cases()
    for index, dtype in enumerate(("int8", "float32") * 5):
        x = b.input(np.add(b.shape(), 1), dtype)
        axis = int(b.rng.integers(len(x.shape)))
        batch = int(b.rng.integers(axis + 1))
        picks = b.shape(index % 3, 3)
        places = indices(b, x.shape[:batch] + picks, x.shape[axis], constant)
        y = b.like(x, x.shape[:axis] + picks + x.shape[axis + 1 :])
        b.case("GATHER", [x, places], y, "GatherOptions", axis=axis - len(x.shape) * (index % 2), batchDims=batch)
        places = indices(b, (*picks, axis + 1), x.shape[: axis + 1], constant)
        b.case("GATHER_ND", [x, places], b.like(x, picks + x.shape[axis + 1 :]))
    b.check()


def test_other_types_of_values_and_indices():
    b = Cases()
    for dtype, index_type in ("uint8", "int64"), ("int16", "int16"), ("int64", "int32"):
        x = b.input((5, 12), dtype)
        b.case("GATHER", [x, indices(b, (7,), 5, False, index_type)], b.like(x, (7, 12)), "GatherOptions")
    b.check(litert)


def test_dynamic_update_slice_clamps_its_position():
    b = Cases()
    for dtype, index_type in [("int8", "int32"), ("int16", "int64"), ("float32", "int32")] * 3:
        x = b.input(b.shape(largest=12), dtype)
        part = b.input(b.rng.integers(0, x.shape) + 1, like=x)
        start = b.input((len(x.shape),), index_type, values=lambda v: v % 9 - 2)
        b.case("DYNAMIC_UPDATE_SLICE", [x, part, start], b.like(x))
    b.check()


def embedding(b, output_type="int8"):
    table = b.tensor((11, 6), "int8", 0.1, 0, data=b.draw((11, 6), "int8"))
    y = b.like(table, (4, 6)) if output_type == "int8" else b.tensor((4, 6), output_type)
    b.case("EMBEDDING_LOOKUP", [indices(b, (4,), 11, False), table], y)


def test_embedding_lookup():
    b = Cases()
    embedding(b)
    embedding(b, "float32")
    assert operators(b.check()).count("Gather") == 2


def test_an_index_out_of_range_is_an_error_at_run_time():
    b = Cases()
    embedding(b)
    build = mcugen.compile(b.content, target="host")
    for runner in build.on_host(), Evaluator(build._program.graph):
        for index in -1, 11, 2**31 - 1:
            with pytest.raises(RunError):
                runner.run(np.array([0, 10, index, 1], np.int32))

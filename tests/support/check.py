"""Compares mcugen with the reference interpreters."""

import numpy as np

import mcugen
from mcugen.ir import Evaluator

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-DMCUGEN_TRAP_MISALIGNED")


def tflm(model, runs):
    """TFLite Micro's outputs for each run in turn."""
    from tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(model, arena_size=8 << 20)
    count = len(_subgraph(model).outputs)
    results = []
    for inputs in runs:
        for index, values in enumerate(inputs):
            interpreter.set_input(values, index)
        interpreter.invoke()
        results.append([np.array(interpreter.get_output(index)) for index in range(count)])
    return results


def litert(model, runs):
    """The outputs of LiteRT's reference kernels, for what TFLite Micro lacks or gets wrong."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,  # or it may compute in place over a tensor that is read again
    )
    interpreter.allocate_tensors()
    graph = _subgraph(model)
    results = []
    for inputs in runs:
        for index, values in zip(graph.inputs, inputs, strict=True):
            interpreter.set_tensor(int(index), values)
        interpreter.invoke()
        results.append([interpreter.get_tensor(int(index)) for index in graph.outputs])
    return results


def _subgraph(model):
    from ai_edge_litert.schema_py_generated import ModelT

    return ModelT.InitFromPackedBuf(model, 0).subgraphs[0]


def random_runs(build, count=4, seed=0):
    """Inputs for `count` runs. The last holds only each type's extremes."""
    rng = np.random.default_rng(seed)

    def values(port, extreme):
        dtype = np.dtype(port["dtype"])
        if dtype.kind == "f":
            return np.asarray(rng.normal(0, 30 if extreme else 2, port["shape"]), dtype)
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        drawn = rng.choice([low, high], port["shape"]) if extreme else rng.integers(low, high + 1, port["shape"])
        return np.asarray(drawn, dtype)

    return [[values(port, run == count - 1) for port in build.manifest["inputs"]] for run in range(count)]


def assert_same(results, expected, where, tolerance=0):
    for run, (outputs, wanted) in enumerate(zip(results, expected, strict=True)):
        for index, (output, values) in enumerate(zip(outputs, wanted, strict=True)):
            message = f"{where}, run {run}, output {index}"
            assert output.dtype == values.dtype, message
            np.testing.assert_allclose(output.ravel(), values.ravel(), rtol=0, atol=tolerance, err_msg=message)


def check(model, target="host", *, on=("numpy", "host"), oracle=tflm, runs=None, tolerance=0, cflags=(), **options):
    """Compile, and assert that the numpy evaluator, the host and QEMU, as chosen by `on`, match the oracle."""
    build = mcugen.compile(model, target=target, **{"io": "keep", **options})
    runs = runs or random_runs(build)
    expected = oracle(model, runs)
    for where in on:
        if where == "numpy":
            evaluator = Evaluator(build._program.graph)
            results = [evaluator.run(*inputs) for inputs in runs]
        else:
            runner = {"host": build.on_host, "qemu": build.on_qemu}[where](cflags=(*STRICT, *cflags))
            results = runner.run_many(runs)
        assert_same(results, expected, where, tolerance)
    return build


def kernels(build):
    return [layer["kernel"] for layer in build.manifest["layers"]]

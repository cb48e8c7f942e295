"""A script that runs one of Google's interpreters. They abort on some models, so they get a process of their own.

It reads a pickled job from the file that it is given, and replaces it with the result. It imports nothing of mcugen.
"""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def tflite_micro(job: dict[str, Any]) -> Iterator[list[Any]]:
    from tflite_micro import runtime

    keep = [runtime.InterpreterConfig.kPreserveAllTensors] if job["watched"] else []
    interpreter = runtime.Interpreter.from_bytes(job["model"], [], job["arena_size"], *keep)
    for inputs in job["runs"]:
        for index, values in enumerate(inputs):
            interpreter.set_input(values, index)
        interpreter.invoke()
        outputs = [interpreter.get_output(index) for index in range(len(job["outputs"]))]
        watched = [interpreter.GetTensor(index, 0)["tensor_data"] for index in job["watched"]]
        yield [values.copy() for values in watched or outputs]


def ai_edge_litert(job: dict[str, Any]) -> Iterator[list[Any]]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=job["model"],
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,  # or it may compute in place over a tensor that is read again
    )
    interpreter.allocate_tensors()
    for inputs in job["runs"]:
        for index, values in zip(job["inputs"], inputs, strict=True):
            interpreter.set_tensor(index, values)
        interpreter.invoke()
        yield [interpreter.get_tensor(index) for index in job["watched"] or job["outputs"]]


def main(path: Path) -> None:
    job = pickle.loads(path.read_bytes())
    run = {"tflite_micro": tflite_micro, "ai_edge_litert": ai_edge_litert}[job["package"]]
    path.write_bytes(pickle.dumps(list(run(job))))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Uses generated files as a firmware engineer does: through a shell, compilers and build systems."""

import os
import subprocess
import sys
from pathlib import Path

from support.builder import Builder, schema

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits/digits.tflite"
WARNINGS = "-Wall -Wextra -pedantic -Werror"
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"


def shell(command, folder, status=0, **variables):
    """Standard output and error together. This Python's scripts come first on the PATH. status=None takes any but 0."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    outer = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS", "PYTEST_"))}
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command],
        cwd=folder,
        env={**outer, "PATH": path, **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=600,
    )
    assert done.returncode != 0 if status is None else done.returncode == status, f"{command}\n{done.stdout}"
    return done.stdout


def run_c(folder, source, flags=""):
    """Compiles `source` with every C file under the folder, strictly, and gives what it prints."""
    (folder / "main.c").write_text(source)
    sources = " ".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*.c")))
    return shell(f"gcc -std=c99 {WARNINGS} {SANITIZERS} {flags} -I. {sources} -lm -o main && ./main", folder)


def snapshot(folder):
    """Everything under a folder, hidden things too: a file's bytes, or None."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None for path in Path(folder).rglob("*")
    }


def classifier(seed=0):
    b = Builder(seed)
    return b.finish(b.dense(b.reshape(b.conv(b.input((1, 4, 4, 4)), 8), (1, 128)), 8))


def calls_libm():
    b = Builder()
    x = b.dequantize(b.dense(b.input((1, 16)), 32))
    product = b.op("MUL", [x, b.input(x.shape, "float32")], b.like(x), "MulOptions")
    wave = b.op("SIN", [product], b.like(x))
    return b.finish(wave, b.quantize(wave, 0.01))


def delay_line(*initials):
    """A resource variable for each array, which starts with it. Output N gives what input N held one run before."""
    b = Builder()
    main, setup = b.graph, schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
    b.model.subgraphs.append(setup)
    b.op("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=1)
    outputs = []
    for index, initial in enumerate(initials):
        dtype = initial.dtype.name
        scale = 0.5 if dtype in ("int8", "int16") else None
        b.graph = setup
        b.op("ASSIGN_VARIABLE", [_handle(b, index), b.tensor(initial.shape, dtype, scale, data=initial)], [])
        b.graph = main
        x, handle = b.input(initial.shape, dtype, scale, zero_point=0), _handle(b, index)
        outputs.append(b.op("READ_VARIABLE", [handle], b.like(x)))
        b.op("ASSIGN_VARIABLE", [handle, x], [])
    return b.finish(*outputs)


def _handle(b, index):
    return b.op("VAR_HANDLE", [], b.tensor((), "resource"), "VarHandleOptions", container="", sharedName=f"v{index}")

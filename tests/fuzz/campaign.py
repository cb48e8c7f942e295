"""Runs cases and judges what comes of them."""

import hashlib
import random
import re
import signal
import subprocess
import tempfile
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from support.check import STRICT, random_runs

import mcugen
from fuzz.mutations import mutate
from fuzz.seeds import USERS_OPERATOR, seeds
from mcugen.errors import ModelError
from mcugen.ir import FLOAT32, Evaluator, all_nodes
from mcugen.ir.control import is_open_ended
from mcugen.verify.stand_ins import stand_in, stand_in_files

TARGETS = ["host", "cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55", "generic", "rv32imc"]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
CPU_SECONDS = 30
MOST_WORK = 3_000_000  # MACs and elements; a valid mutant beyond this is compiled and not run
_COMMENT_OR_HASH = re.compile(r"/\*.*?\*/|_BUILD_HASH[^\n]*", re.DOTALL)


class Hang(BaseException):
    """Not an Exception, so that no handler in mcugen can hide it."""


@contextmanager
def watched():
    def expire(*_):
        raise Hang(f"no result after {CPU_SECONDS} s of CPU time")

    previous = signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        with warnings.catch_warnings(action="error"):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def case(number):
    """The seed's name, the target and the mutant. Each seed has one target, so that more mutants give equal C."""
    rng = random.Random(number)
    index, (name, model) = rng.choice(list(enumerate(seeds().items())))
    return name, TARGETS[(index + number // 1000) % len(TARGETS)], mutate(model, rng)


class Campaign:
    def __init__(self):
        self.outcomes = Counter()
        self._seen = set()

    def run(self, model, target):
        """Raises for any outcome but a refusal or clean C."""
        try:
            with watched():
                build = compile_mutant(model, target)
        except ModelError as error:
            assert all(line.isprintable() for line in str(error).split("\n")), "the message has control characters"
            self.outcomes["refused"] += 1
            return
        code = _COMMENT_OR_HASH.sub("", build.files["m.h"] + build.files["m.c"])
        digest = hashlib.sha256(code.encode()).digest()
        if digest in self._seen:
            self.outcomes["the same C as before"] += 1
            return
        self._seen.add(digest)
        with tempfile.TemporaryDirectory() as folder:
            program = _compile_c(build, Path(folder))
            if sum(runs * (node.macs + node.type.count) for node, runs in all_nodes(build._imported.graph)) > MOST_WORK:
                self.outcomes["compiled, too large to run"] += 1
                return
            _run_c(build, program)
        self.outcomes["ran clean"] += 1


def compile_mutant(model, target):
    try:
        return mcugen.compile(model, target=target, name="m", io="keep")
    except ModelError as error:
        if f"--custom {USERS_OPERATOR}," not in str(error):
            raise
    return mcugen.compile(model, target=target, name="m", io="keep", custom=USERS_OPERATOR)


def _execute(command, stdin=b""):
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=300)
    assert done.returncode == 0 and not done.stderr, done.stderr.decode(errors="replace")[:2000]
    return done.stdout


def _compile_c(build, folder):
    def each(macro, side):
        ports = range(len(build.manifest[f"{side}s"]))
        return f"-D{side.upper()}S=" + " ".join(f"{macro}(m_{side}{i}, M_{side.upper()}{i}_SIZE)" for i in ports)

    (folder / "m.h").write_text(build.files["m.h"])
    stand_ins = "".join(stand_in_files(build._program, "m").values())
    (folder / "m.c").write_text(
        build.files["m.c"] + '#pragma GCC diagnostic ignored "-Wunused-parameter"\n' + stand_ins
    )
    flags = [*STRICT, *SANITIZERS, "-O0", "-I", folder, each("READ", "input"), each("WRITE", "output")]
    _execute(["gcc", *flags, Path(__file__).with_name("driver.c"), "-lm", "-o", folder / "m"])
    return folder / "m"


def _run_c(build, program):
    graph, runs = build._imported.graph, random_runs(build, 2)
    results = _execute([program], b"".join(values.tobytes() for inputs in runs for values in inputs))
    # The C library's functions may differ from numpy's in the last bit, and a random index may stop the run.
    fallible = any(layer.candidate.fallible and layer.node.op.folds for layer in build._program.layers)
    fallible |= any(is_open_ended(flow.op) for flow in build._program.flows)
    if not fallible and all(node.type.dtype != FLOAT32 for node, _ in all_nodes(graph) if node.constant is None):
        evaluator = Evaluator(graph, stand_in=stand_in)
        with np.errstate(all="ignore"):
            expected = b"".join(values.tobytes() for inputs in runs for values in evaluator.run(*inputs))
        assert results == expected, "the C and the numpy evaluator differ"

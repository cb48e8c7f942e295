"""The plain C that stands in for Helium's instructions."""

import signal
import subprocess

import pytest
from support import vector_layers as layers
from support.builder import Builder
from support.check import kernels
from support.vector_layers import model_of

import mcugen

MAIN = """
#include <stdlib.h>
#include "net.h"
int main(void)
{
    void *const input = calloc(NET_INPUT0_SIZE + 4, 1);
    return net_run_external(calloc(NET_ARENA_SIZE + 1, 1), 0, input, calloc(NET_OUTPUT0_SIZE, 1));
}
"""


@pytest.mark.parametrize(("dtype", "skew"), [("int8", 2), ("int16", 1)])
def test_a_misaligned_element_traps(dtype, skew, tmp_path):
    """Helium would fault there. No model reaches that, so the test moves the pointer that a routine gets."""
    b = Builder()
    model = b.finish(b.dense(b.input((1, 32), dtype, scale=0.01, zero_point=0), 8))
    build = mcugen.compile(model, target="cortex-m55", name="net", ports="external")
    build.write(tmp_path)
    assert kernels(build) == ["helium direct"]
    source = (tmp_path / "net.c").read_text()
    (tmp_path / "net.c").write_text(source.replace("(const uint8_t *)input,", "(const uint8_t *)input + SKEW,"))
    (tmp_path / "main.c").write_text(MAIN)

    def status(*flags):
        subprocess.run(["gcc", *flags, "main.c", "net.c", "-o", "main"], cwd=tmp_path, check=True)
        return subprocess.run([tmp_path / "main"], check=False).returncode

    assert status("-DSKEW=0", "-DMCUGEN_TRAP_MISALIGNED") == 0
    assert status(f"-DSKEW={skew}") == 0
    assert status(f"-DSKEW={skew}", "-DMCUGEN_TRAP_MISALIGNED") in (-signal.SIGILL, -signal.SIGTRAP)


def test_twins_compile_as_cpp(tmp_path):
    chosen = [layers.convolution, layers.depthwise, layers.dense, layers.pool, layers.binary, layers.recurrent]
    mcugen.compile(model_of(chosen * 2, 3), target="cortex-m55", name="net").write(tmp_path)
    flags = ["-x", "c++", "-std=c++11", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    subprocess.run(["g++", *flags, "net.c"], cwd=tmp_path, check=True)

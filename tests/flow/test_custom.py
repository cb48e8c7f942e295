"""--custom: operators that the user writes."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.builder import Builder
from support.check import STRICT, assert_same, random_runs, tflm
from support.control import repeat
from support.programs import ROOT, WARNINGS, shell
from support.signals import custom

import mcugen
from mcugen.api.check import Checked, check_build
from mcugen.api.verification import verify
from mcugen.cli import main
from mcugen.errors import MismatchError
from mcugen.testing import assert_vectors, record_vectors

EXAMPLE = re.search(r"```c\n(.*?)```", (ROOT / "docs/control-flow.md").read_text("utf-8"), re.DOTALL)[1]
REVERSE = """
#include "net.h"
#define REVERSE(name, type) \\
    int name(const type *x, type *y, const net_tensor_t *in, const net_tensor_t *out, const uint8_t *o, uint32_t n) \\
    { \\
        const int32_t row = in->shape[in->rank - 1]; \\
        for (int32_t i = 0; i < out->count; i++) y[i] = x[i / row * row + row - 1 - i % row]; \\
        return 0; \\
    }
REVERSE(net_custom_reverse, int8_t)
REVERSE(net_custom_reverse_2, float)
"""
DESCRIBE = """
#include "net.h"
int net_custom_describe(const uint8_t *x, const int8_t *weights, float *facts, uint8_t *copy,
                        const net_tensor_t *in, const net_tensor_t *out, const uint8_t *options, uint32_t size)
{
    const float all[] = {in[0].scale, in[0].zero_point, !in[0].channel_scales, in[1].channel_scales[2],
                         in[1].channel_axis, in[1].shape[1], weights[5], out[0].scale, out[1].rank, options[1], size};
    for (int i = 0; i < 11; i++) facts[i] = all[i];
    *copy = x[1];
    return x[0] ? -x[0] : 0;
}
"""


def mine(b, name, inputs, outputs, options=b""):
    custom(b, name, inputs, outputs)
    b.graph.operators[-1].customOptions = np.frombuffer(options, np.uint8)
    return outputs


def compiled(model, folder, source, operator, target="host", **options):
    (folder / "mine.c").write_text(source)
    return mcugen.compile(
        model, target=target, name="net", custom=operator, custom_sources=folder / "mine.c", **options
    )


def reversing(is_custom):
    """Reversals of two types and three shapes, among transposes and in a loop."""
    b = Builder()

    def reverse(x):
        if is_custom:
            return mine(b, "Reverse", [x], b.like(x))
        return b.op("REVERSE_V2", [x, b.ints([len(x.shape) - 1])], b.like(x))

    x = b.conv(b.transpose(reverse(b.input((1, 3, 6, 5))), [0, 2, 3, 1]), 4)
    (y,) = repeat(b, 3, lambda _, x: [b.quantize(b.dense(reverse(x), 4), x.scale, x.zero_point)], [x])
    return b.finish(reverse(b.dequantize(y)), b.binary("ADD", y, reverse(b.constant((4,)))))


@pytest.mark.parametrize(
    ("target", "options"), [("host", {"ports": "external"}), ("cortex-m4", {"optimize": "ram"}), ("cortex-m0plus", {})]
)
def test_the_users_function_runs_among_other_layers(tmp_path, target, options):
    build = compiled(reversing(True), tmp_path, REVERSE, "Reverse", target, **options)
    runs = random_runs(build)
    runner = (build.on_host if target == "host" else build.on_qemu)(cflags=STRICT)
    assert_same(runner.run_many(runs), tflm(reversing(False), runs), target)
    assert check_build(build) == Checked(7, stood_in=True)


def test_the_check_sees_wrong_bytes_reach_the_function():
    build = mcugen.compile(reversing(True), target="host", name="net", custom="Reverse")
    build.files["net.c"] = build.files["net.c"].replace("net_custom_reverse(input,", "net_custom_reverse(input + 1,")
    with pytest.raises(MismatchError, match="Reverse #0"):
        check_build(build)


def test_the_function_gets_the_models_facts_and_its_error_comes_back(tmp_path):
    b = Builder()
    x = b.input((2,), "uint8", 0.5, 130)
    weights = b.tensor((2, 3), "int8", [1, 2, 4], data=np.arange(6), axis=1)
    outputs = mine(b, "Describe", [x, weights], [b.tensor((11,), "float32"), b.like(x, ())], b"\x01\xfe\x03")
    runner = compiled(b.finish(*outputs), tmp_path, DESCRIBE, "Describe", io="keep").on_host(cflags=STRICT)
    facts, copy = runner.run(np.array([0, 200], np.uint8))
    assert (facts.tolist(), copy) == ([0.5, 130, 1, 4, 1, 3, 5, 0, 0, 254, 3], 200)
    with pytest.raises(mcugen.RunError, match=r"returned -1$"):
        runner.run(np.array([1, 0], np.uint8))


def threshold(options=b"\x02", name="Threshold"):
    b = Builder()
    x = b.input((1, 4), scale=0.5, zero_point=1)
    return b.finish(mine(b, name, [x], b.tensor(x.shape, "float32"), options))


def test_the_example_in_the_docs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("net.tflite").write_bytes(threshold())
    build = compiled("net.tflite", tmp_path, EXAMPLE, ["Threshold"])
    record_vectors(build.on_host(), "vectors.npz")
    assert_vectors(compiled("net.tflite", tmp_path, EXAMPLE, "Threshold", "cortex-m4").on_qemu(), "vectors.npz")
    np.save("x.npy", np.array([[0, 5, 6, 9]], np.int8))
    flags = "net.tflite --custom Threshold --custom-source mine.c"
    for command, words in (
        (f"run {flags} --input x.npy", "0.0 0.0 2.5 4.0"),
        (f"build {flags} --target host --check", "stand-in"),
    ):
        monkeypatch.setattr("sys.argv", ["mcugen", *command.split()])
        with pytest.raises(SystemExit, match="0"):
            main()
        assert words in capsys.readouterr().out
    with pytest.raises(mcugen.RunError, match="NET_ERROR_CUSTOM"):
        compiled(threshold(b""), tmp_path, EXAMPLE, "Threshold").on_host().run(np.load("x.npy"))


def test_any_name_stays_text(tmp_path):
    name = "*/ #error \x1b[0m??/\n\u00e9"
    build = mcugen.compile(threshold(name=name), target="host", name="net", custom=name)
    assert all(text.isprintable() for text in (*build.manifest["warnings"], *build.manifest["layers"][0]["from"]))
    build.write(tmp_path)
    assert "net_custom_error_0m" in shell(
        f"gcc -std=c99 {WARNINGS} -c net.c && g++ -x c++ -c net.c && nm net.o", tmp_path
    )


def test_messages(tmp_path):
    with pytest.raises(mcugen.ModelError, match="give --custom Threshold"):
        mcugen.compile(threshold(), target="host")
    with pytest.raises(mcugen.UsageError, match=r"no custom operator 'threshold'\. Choose from: Threshold"):
        mcugen.compile(threshold(), target="host", custom="threshold")
    with pytest.raises(mcugen.UsageError, match="defines model_custom_threshold: --custom-source"):
        mcugen.compile(threshold(), target="host", custom="Threshold").on_host()
    with pytest.raises(mcugen.UsageError, match="cannot read"):
        mcugen.compile(threshold(), target="host", custom="Threshold", custom_sources=[tmp_path / "none.c"])
    with pytest.raises(mcugen.RunError, match="net_custom_threshold"):
        compiled(threshold(), tmp_path, "int other;", "Threshold").on_host()
    with pytest.raises(mcugen.UsageError, match="no expected values"):
        compiled(threshold(), tmp_path, EXAMPLE, "Threshold", selftest=True)
    with pytest.raises(mcugen.UsageError, match="with --cut on the part before it"):
        verify(compiled(threshold(), tmp_path, EXAMPLE, "Threshold"), [], ["host"], [], 1, print)


def test_a_sliding_window_before_the_function():
    b = Builder()
    y = b.conv(b.input((1, 20, 1, 4)), 4, size=(3, 1))
    results = mine(b, "Mine", [y], [b.like(y)]) + mine(b, "Mine", [], [b.like(y)])
    build = mcugen.compile(b.finish(b.binary("ADD", *results)), target="host", custom="Mine", slide=2)
    assert isinstance(check_build(build), Checked)

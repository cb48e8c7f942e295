"""run --tensors gives the model's own tensors, as TFLite Micro computes them, and takes them from the C."""

import numpy as np
import pytest
from support.builder import RELU, Builder
from support.check import tflm
from support.layouts import Exporter
from support.samples import classifier, delay, noise, with_wrong_constants

import mcugen
from mcugen.verify import HostRunner
from mcugen.verify.tracing import Tracer


def rearranged():
    """Its layers are transposed, shuffled, stripped of channels, fused and streamed."""
    b = Exporter()
    x = b.input((1, 3, 24, 10))
    nhwc = b.transpose(b.wrapped(b.conv, x, 12), (0, 2, 3, 1))
    shuffled = b.shuffle(b.conv(nhwc, 12), 3, 3)
    wide = b.conv(b.depthwise(shuffled), 12, activation=RELU)
    weights = b.rng.integers(-127, 128, (4, 1, 1, 12)) * np.isin(np.arange(12), [1, 2, 5, 6, 7, 11])
    narrow = b.conv(wide, 4, size=(1, 1), stride=(3, 1), weights=weights)
    padded = b.pad(narrow, [(0, 0), (1, 1), (0, 0), (0, 0)])
    return b, b.conv(padded, 2, padding=1), [nhwc, shuffled, wide, narrow, padded]


@pytest.mark.parametrize("options", [[], ["--target", "cortex-m4", "--optimize", "ram", "--on", "qemu"]])
def test_tensors_have_the_models_names_shapes_and_order(cli, options):
    b, output, inner = rearranged()
    np.save("x.npy", x := noise((2, 1, 3, 24, 10)))
    done = cli("run", b.finish(output), "--input", "x.npy", "--tensors", "t.npz", *options)
    assert done.status == 0, done.err
    saved = np.load("t.npz")
    assert len(saved.files) == 1 + len(b.graph.operators)
    for tensor in (*inner, output):
        expected = np.array(tflm(b.finish(tensor), x[:, None]))[:, 0]
        np.testing.assert_array_equal(saved[f"t{tensor.index}"], expected, strict=True)


def test_the_values_come_from_the_c():
    build = mcugen.compile(classifier("int8"), target="host")
    traces = []
    for _ in range(2):
        runner = HostRunner(build._program, build.name, build.files, stepped=True)
        _, trace = Tracer(build._program, build._imported, runner).run([noise((1, 8, 8, 3))])
        traces.append(list(trace.values()))
        with_wrong_constants(build, 1)
    assert list(map(np.array_equal, *traces)) == [True, True, False, False, False]


def test_any_name_and_type_is_kept(cli):
    b = Builder()
    x = b.input((1, 4), "uint8", 0.5, 100, name="file")
    y = b.quantize(x, 1.0, 0)
    z = b.dequantize(y)
    b.graph.tensors[y.index].name, b.graph.tensors[z.index].name = "file", "a/b:0\0c"
    np.save("x.npy", np.uint8([[100, 102, 104, 250]]))
    cli("run", b.finish(z), "--input", "x.npy", "--tensors", "t.npz")
    saved = {name: values.ravel().tolist() for name, values in np.load("t.npz").items()}
    assert saved == {"file": [100, 102, 104, 250], "file (2)": [0, 1, 2, 75], "a/b:0\\0c": [0, 1, 2, 75]}
    cli("run", b.finish(z), "--input", "x.npy", "--tensors", "t.npz", "--dequantize")
    assert np.load("t.npz")["file"].ravel().tolist() == [0, 1, 2, 75]


def test_state_carries_from_run_to_run(cli):
    np.save("x.npy", x := noise((3, 1, 5)))
    cli("run", delay(), "--input", "x.npy", "--tensors", "t.npz")
    np.testing.assert_array_equal(np.load("t.npz")["t2"], [0 * x[0], x[0], x[1]])

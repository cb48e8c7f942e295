import json
from pathlib import Path

import numpy as np
import pytest
from support.builder import Builder
from support.check import tflm
from support.samples import classifier, delay, noise, two_in_two_out

import mcugen

INPUTS = noise((12, 1, 8, 8, 3), "float32") / 2


def network(scale=0.2, island=False, name=None, depth=3):
    """Float ports round a convolution, an ADD whose result has this scale, and a dense layer."""
    b = Builder()
    x = b.conv(b.quantize(b.input((1, 8, 8, 3), "float32"), 0.05, 0), 4, scale=0.1, zero_point=0)
    if island:
        real = b.dequantize(x)
        total = b.op("ADD", [real, real], b.tensor(x.shape, "float32"), "AddOptions")
        y = b.quantize(total, scale, 0)
    else:
        y = b.binary("ADD", x, x, scale=scale, zero_point=0)
    b.graph.tensors[y.index].name = name or "sum"
    if depth == 3:
        y = b.dense(b.reshape(y, (1, -1)), 6, scale=2.0, zero_point=0, bias=False)
    return b.finish(b.dequantize(y))


def real_outputs(model):
    return np.array(tflm(model, INPUTS[:, None]), float).reshape(len(INPUTS), -1)


def relative_error(a, b):
    return np.sqrt(np.sum((a - b) ** 2) / np.sum(a**2))


def test_two_trainings_give_the_figures_of_tflite_micro():
    builds = [mcugen.compile(classifier(seed=seed), target="cortex-m4") for seed in (0, 1)]
    a, b = (real_outputs(classifier(seed=seed)) for seed in (0, 1))
    report = mcugen.compare(*builds, INPUTS)
    (output,) = report["outputs"]
    assert output["agreement"] == np.mean(a.argmax(axis=1) == b.argmax(axis=1))
    assert output["max_error"] == np.abs(a - b).max()
    assert output["rms_error"] == pytest.approx(np.sqrt(np.mean((a - b) ** 2)))
    assert output["relative_error"] == pytest.approx(relative_error(a, b))
    for model, build in zip(report["models"], builds, strict=True):
        assert (model["ram"], model["cycles_estimate"]) == (
            build.manifest["arena_size"],
            build.manifest["cycles_estimate"],
        )


@pytest.mark.parametrize(("scale", "clips"), [(3.0, False), (0.02, True)])
def test_the_layer_where_quantization_hurts_is_found(scale, clips):
    report = mcugen.compare(network(0.19, island=True), network(scale), INPUTS)
    conv, add, reshape, dense = report["layers"]
    assert (report["worst_layer"], add["operators"], conv["relative_error"]) == (1, ["ADD #3", "ADD #2"], 0)
    sums = real_outputs(network(0.2, island=True, depth=2)), real_outputs(network(scale, depth=2))
    assert add["relative_error"] == pytest.approx(relative_error(*sums), rel=1e-5)
    assert add["own_error"] == pytest.approx(add["relative_error"], rel=1e-5)
    assert max(reshape["own_error"], dense["own_error"]) < add["own_error"] / 3
    assert mcugen.compare(network(scale), network(0.19, island=True), INPUTS)["worst_layer"] == 1
    assert (add["clipped"] > 0) == clips


def test_the_options_of_a_build_change_no_tensor():
    a = mcugen.compile(classifier(), target="host", passes="none", io="keep")
    b = mcugen.compile(classifier(), target="cortex-m55", input_layout="NCHW", optimize="ram")
    for report in (mcugen.compare(a, b), mcugen.compare(b, a, INPUTS.transpose(0, 1, 4, 2, 3))):
        assert [each["max_error"] for each in (*report["layers"], *report["outputs"])] == [0] * 5
        assert (report["outputs"][0]["agreement"], report["worst_layer"]) == (1, None)


def echo(scale):
    b = Builder()
    return b.finish(b.reshape(b.input((1, 5), scale=scale, zero_point=0), (1, 5)))


def test_integers_stand_for_the_real_values_of_the_first_model():
    report = mcugen.compare(echo(0.5), echo(0.25), np.int8([[1, 2, 3, 4, 5]]))
    assert report["outputs"][0]["max_error"] == 0
    assert "A's integers" in report["warnings"][0]


def test_the_state_is_reset_before_each_input_unless_it_is_kept():
    x = np.ones((150, 5))
    errors = [mcugen.compare(echo(0.05), delay(), x, keep_state=keep)["outputs"][0] for keep in (False, True)]
    assert [each["rms_error"] for each in errors] == pytest.approx([1, 150**-0.5])


def test_ports_must_correspond():
    with pytest.raises(mcugen.UsageError, match=r"A has int8\[1x8x8x3\] and B has int8\[1x5\], int8\[1x5\]"):
        mcugen.compare(classifier(), two_in_two_out())


def test_the_command_prints_and_draws_it_and_names_stay_text(cli):
    Path("a.tflite").write_bytes(network(name='<script>"\x1b[2J'))
    np.save("x.npy", INPUTS)
    done = cli("compare", "a.tflite", network(3.0), "--input", "x.npy", "--html", "page.html")
    assert "Worst layer ADD #2 has the largest error" in done.out
    page = Path("page.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "\x1b" not in page + done.out
    report = json.loads(cli("compare", "a.tflite", "a.tflite", "--json").out)
    assert (report["format"], report["outputs"][0]["max_error"]) == (1, 0)
    assert "b.tflite" in cli("compare", "a.tflite", "b.tflite").err

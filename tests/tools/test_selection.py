"""--cut and --signature, and the messages that lead to them."""

import json
import shlex

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support import signals, streaming
from support.builder import Builder
from support.check import check, kernels, tflm

import mcugen


def named(b, x, name):
    b.graph.tensors[x.index].name = name
    return x


def network(*ends, blocked=False):
    """With the outputs of these numbers, or else its last tensor."""
    b = Builder()
    tensors = [named(b, b.conv(b.input((1, 6, 6, 3)), 4), "stem/Relu;stem/Conv2D")]
    tensors.append(named(b, b.pool(tensors[0]), "twin"))
    tensors.append(named(b, b.depthwise(tensors[0], stride=(2, 2)), "twin"))
    if blocked:
        tensors.append(signals.custom(b, "Mystery", tensors[1:3], b.like(tensors[2])))
    tensors.append(b.binary("ADD", tensors[1], tensors[-1]))
    return b.finish(*(tensors[end] for end in ends or [-1]))


def two_signatures(first=0):
    b = Builder()
    graphs, signatures = [], []
    for number, (key, width) in enumerate({"encode": 8, "decode": 3}.items()):
        b.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        x = b.input((1, width))
        y = b.dense(b.dense(x, 5), 11 - width)
        b.graph.outputs = [y.index]
        ports = ([schema.TensorMapT(name=f"{key}_{side}", tensorIndex=t.index)] for side, t in (("in", x), ("out", y)))
        graphs.append(b.graph)
        signatures.append(schema.SignatureDefT(*ports, signatureKey=key, subgraphIndex=number))
    b.model.subgraphs, b.model.signatureDefs = (graphs[first:], None) if first else (graphs, signatures)
    return b.finish(y)


def test_cuts_become_the_outputs_in_their_order():
    build = check(
        network(blocked=True), cut=["#2", "stem/Relu;stem/Conv2D"], oracle=lambda _, runs: tflm(network(2, 0), runs)
    )
    assert [layer["from"] for layer in build.manifest["layers"]] == [["CONV_2D #0"], ["DEPTHWISE_CONV_2D #2"]]


def test_a_cut_keeps_the_state_that_it_needs_and_no_other():
    b = Builder()
    x = b.input((1, 2, 1, 3))
    kept = named(b, b.conv(streaming.delay_line(b, "early", x, 3), 2), "middle")
    last = streaming.delay_line(b, "late", kept, 40)
    build = check(b.finish(last), cut="middle", oracle=lambda _, runs: tflm(b.finish(kept), runs))
    assert 0 < build.manifest["state_size"] < 40


def test_a_number_gives_all_results_of_its_operator():
    b = Builder()
    scaled, bits = signals.auto_scale(b, b.input((8,), "int16", None, 0))
    model = b.finish(signals.rfft(b, scaled, 8))
    assert len(kernels(check(model, cut=["#0"], oracle=lambda _, runs: tflm(b.finish(scaled, bits), runs)))) == 2


def test_a_signature_gives_its_subgraph_and_its_names():
    build = check(two_signatures(), signature="decode", oracle=lambda _, runs: tflm(two_signatures(first=1), runs))
    assert [port.signature_name for port in build._program.graph.inputs] == ["decode_in"]
    assert not build.manifest["warnings"]
    (warning,) = mcugen.compile(two_signatures(), target="host").manifest["warnings"]
    assert "--signature with one of: 'decode'" in warning


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        (network(blocked=True), ["--cut", "#2", "--cut", "#1"]),
        (two_signatures(), ["--signature", "decode", "--cut", "#0"]),
    ],
    ids=["cut", "both"],
)
def test_verify_runs_tflite_micro_on_the_same_part(cli, model, flags):
    done = cli("verify", model, *flags)
    assert done.status == 0 and "TFLite Micro 0." in done.out


def test_a_refusal_names_a_cut_that_works(cli):
    refused = cli("build", network(blocked=True), "--target", "host")
    flags = shlex.split(refused.err.splitlines()[-1].partition(" give ")[2])
    assert (refused.status, flags) == (1, ["--cut", "#1", "--cut", "#2"])
    assert "--custom Mystery" in refused.err
    assert cli("build", network(blocked=True), "--target", "host", *flags).status == 0


def test_no_cut_is_offered_where_nothing_comes_before():
    b = Builder()
    x = b.input((4,))
    with pytest.raises(mcugen.ModelError) as refusal:
        mcugen.compile(b.finish(signals.custom(b, "Mystery", [x], b.like(x))), target="host")
    assert "--cut" not in str(refusal.value)


@pytest.mark.parametrize("operator", ["UNIQUE", "TILE"])
def test_sizes_that_depend_on_the_data(operator):
    b = Builder()
    x = b.input((1,), "int32")
    model = b.finish(b.op(operator, [x, x][: 1 + (operator == "TILE")], b.like(x)))
    with pytest.raises(mcugen.ModelError, match=r"depends on the data.*fixed sizes.*mask.*--cut"):
        mcugen.compile(model, target="host")


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (network, {"cut": "Conv2D"}, "no tensor named 'Conv2D'.*Choose from: #0 'stem/Relu;stem/Conv2D', input 0"),
        (network, {"cut": "#4"}, "no operator #4.*#3 "),
        (network, {"cut": "twin"}, "2 tensors are named 'twin'.*#1, #2"),
        (network, {"cut": "a\x1b[2J"}, r"'a\\x1b\[2J'"),
        (network, {"signature": "decode"}, "It has none"),
        (two_signatures, {"signature": "Decode"}, "Choose from: 'encode', 'decode'"),
    ],
)
def test_unknown_names_list_the_choices(model, options, words):
    with pytest.raises(mcugen.UsageError, match=words):
        mcugen.compile(model(), target="host", **options)


def test_inspect_lists_the_choices_even_for_a_refused_model(cli):
    report = json.loads(cli("inspect", two_signatures(), "--json", "--signature", "decode").out)
    assert [(each["name"], each["inputs"]) for each in report["signatures"]][1] == ("decode", ["decode_in"])
    assert [(each["cut"], np.prod(each["shape"])) for each in report["tensors"]] == [("#0", 5), ("#1", 8)]
    assert report["name"] == "net" and "decode_out" in cli("inspect", two_signatures()).out
    refused = cli("inspect", network(blocked=True))
    assert refused.status == 1 and "stem/Relu;stem/Conv2D" in refused.out

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import control
from support.builder import RELU6, Builder
from support.samples import classifier, delay, noise, plant_wrong_pass, two_in_two_out, with_wrong_constants
from support.weighted import restore

import mcugen
from mcugen.cli import verify as command
from mcugen.frontend import import_model, read_model
from mcugen.verify import HostRunner, reference
from mcugen.verify.inputs import varied_inputs


def plant(monkeypatch, spoil):
    original = command.compile_model
    monkeypatch.setattr(command, "compile_model", lambda **options: spoil(original(**options)))


def chain():
    b = Builder()
    x = b.conv(b.input((1, 24, 24, 2)), 16)
    return b.finish(b.conv(b.conv(x, 16), 2, stride=(2, 2)))


@pytest.fixture
def no_interpreters(monkeypatch):
    monkeypatch.setattr(reference.Interpreter, "version", lambda self: None)


def test_a_right_build_is_exact_on_the_host_and_in_qemu(cli):
    done = cli("verify", classifier(), "--target", "cortex-m4")
    assert (done.status, done.err) == (0, "")
    assert "Reference   TFLite Micro 0." in done.out
    assert "Host        bit-exact\n  QEMU        bit-exact" in done.out


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (classifier(), ["--io", "keep"]),
        (classifier("uint8"), []),
        (classifier("uint8"), ["--io", "keep"]),
        (two_in_two_out(), ["--ports", "external"]),
        (delay(), []),
    ],
    ids=["float", "folded uint8", "uint8", "external", "state"],
)
def test_every_kind_of_port_reaches_the_reference(cli, model, options):
    done = cli("verify", model, *options)
    assert done.status == 0, done
    assert "bit-exact" in done.out


def test_ports_folded_through_transposes_reach_the_reference(cli):
    b = Builder()
    x = b.quantize(b.transpose(b.input((1, 3, 4, 5), "float32"), (0, 2, 3, 1)), 0.05)
    model = b.finish(b.transpose(b.dequantize(b.conv(x, 4)), (0, 3, 1, 2)))
    done = cli("verify", model, "--io", "integer", "--input-layout", "NHWC")
    assert done.status == 0, done
    assert "bit-exact" in done.out


def test_ports_in_another_axis_order_reach_the_reference(cli):
    b = Builder()
    model = b.finish(b.conv(b.input((1, 4, 4, 4)), 4))
    done = cli("verify", model, "--input-layout", "NCHW", "--output-layout", "NCHW")
    assert done.status == 0, done


@pytest.mark.parametrize(
    ("layer", "options"),
    [(0, []), (2, ["--ports", "external"]), (1, ["--target", "cortex-m4", "--optimize", "ram"])],
)
def test_a_planted_fault_is_traced_to_its_layer(cli, monkeypatch, layer, options):
    plant(monkeypatch, lambda build: with_wrong_constants(build, layer))
    done = cli("verify", chain(), "--runs", 2, *options)
    assert done.status == 1
    assert "differ from the reference" in done.err
    places = 2 if "--target" in options else 1
    assert done.out.count("DIFFERS in 2 of 2 runs") == places
    assert done.out.count(f"first layer that differs: layer {layer} (") == places
    assert f"CONV_2D #{layer}" in done.out


def test_a_fault_in_the_assembly_alone_shows_only_in_qemu(cli, monkeypatch):
    def spoil(build):
        right, wrong = build.files["net.c"], with_wrong_constants(build, 1).files["net.c"]
        build.files["net.c"] = f"#ifdef __thumb__\n{wrong}#else\n{right}#endif\n"
        return build

    plant(monkeypatch, spoil)
    done = cli("verify", classifier(), "--target", "cortex-m0plus")
    assert done.status == 1
    assert "Host        bit-exact\n  QEMU        DIFFERS" in done.out
    assert "layer 1 (" in done.out


@pytest.mark.parametrize("installed", [True, False])
def test_a_wrong_graph_is_traced_to_its_layer(cli, monkeypatch, request, installed):
    if not installed:
        request.getfixturevalue("no_interpreters")
    b = Builder()
    model = b.finish(b.dense(b.dense(b.dense(b.input((1, 8)), 8), 8), 8))
    plant_wrong_pass(monkeypatch, operator=1)
    done = cli("verify", model)
    assert done.status == 1
    assert "first layer that differs: layer 1 (" in done.out
    assert "the graph is wrong" in done.out


def test_without_an_interpreter_numpy_serves_and_says_so(cli, no_interpreters):
    done = cli("verify", classifier())
    assert done.status == 0
    assert "numpy evaluator" in done.out
    assert "not TFLite Micro: it is not installed" in done.out


def depth_multiplier_of_zero(then_dense=False):
    b = Builder()
    y = b.depthwise(b.input((1, 4, 4, 2)), multiplier=2)
    b.graph.operators[0].builtinOptions.depthMultiplier = 0
    return b.finish(b.dense(y, 3) if then_dense else y)


def false_batch():
    b = Builder()
    x = b.reshape(b.input((1, 4, 4, 2)), (4, 1, 4, 2))
    y = b.conv(x, 2, size=(1, 1))
    for tensor in (x, y):
        b.graph.tensors[tensor.index].shapeSignature = [-1, *tensor.shape[1:]]
        b.graph.tensors[tensor.index].shape[0] = 1
    return b.finish(y)


def padded_batches(zero_point=9):
    b = Builder()
    x = b.input((1, 3, 3, 2), zero_point=zero_point)
    return b.finish(b.op("SPACE_TO_BATCH_ND", [x, b.ints([2, 2]), b.ints([[1, 0], [0, 1]])], b.like(x, (4, 2, 2, 2))))


def clamped_integer_sum():
    b = Builder()
    x = b.input((40,), "int32")
    return b.finish(b.op("ADD", [x, b.ints([-3])], b.like(x), "AddOptions", fusedActivationFunction=RELU6))


def quotient(scale, divisors=None):
    b = Builder()
    x = b.input((256,), zero_point=0)
    y = b.input((256,)) if divisors is None else b.tensor((256,), "int8", 0.05, data=np.resize(divisors, 256))
    return b.finish(b.op("DIV", [x, y], b.activation(x.shape, scale), "DivOptions"))


def int16_comparison(name, scale):
    b = Builder()
    return b.finish(
        b.op(name, [b.input((64,), "int16", 0.01), b.input((64,), "int16", scale)], b.tensor((64,), "bool"))
    )


def tiled():
    b = Builder()
    x = b.input((1, 4))
    return b.finish(b.op("TILE", [x, b.ints([2, 3])], b.like(x, (2, 12))))


def tiled_then(name, dtype, scale, result_scale, *options, **fields):
    b = Builder()
    x = b.input((9, 4), dtype, scale)
    x = b.op("TILE", [x, b.ints([2, 3])], b.like(x, (18, 12)))
    return b.finish(b.op(name, [x], b.activation(x.shape, result_scale, dtype), *options, **fields))


@pytest.mark.parametrize(
    ("model", "reason", "chosen"),
    [
        (depth_multiplier_of_zero, "depth multiplier of 0", "LiteRT"),
        (lambda: depth_multiplier_of_zero(then_dense=True), "not LiteRT: its FULLY_CONNECTED", "mcugen's numpy"),
        (false_batch, "dynamic batch", "LiteRT"),
        (padded_batches, "instead of the zero point", "LiteRT"),
        (lambda: padded_batches(0), "instead of the zero point", "LiteRT"),
        (clamped_integer_sum, "activation of an int32 ADD", "LiteRT"),
        (lambda: quotient(0.5, [100, -90]), "not LiteRT: it can give any value", "mcugen's numpy"),
        (lambda: quotient(0.01), "DIV by zero", "mcugen's numpy"),
        (lambda: int16_comparison("GREATER", 0.01), "false for every int16 GREATER", "mcugen's numpy"),
        (lambda: int16_comparison("LESS", 0.03), "int16 LESS does not compare", "mcugen's numpy"),
        (tiled, "it lacks TILE", "LiteRT"),
        (lambda: tiled_then("RSQRT", "int16", 0.001, 0.0007), "int16 RSQRT", "mcugen's numpy"),
        (lambda: tiled_then("SOFTMAX", "int16", 1e-4, 2**-15, "SoftmaxOptions", beta=1.0), "int16 SOFTMAX", "mcugen's"),
        (lambda: tiled_then("RELU6", "int8", 0.05, 0.02), "RELU6 rescales", "mcugen's numpy"),
    ],
)
def test_an_interpreter_is_passed_over_where_it_is_no_reference(cli, model, reason, chosen):
    done = cli("verify", model(), "--runs", 2)
    assert done.status == 0, done
    assert f"Reference   {chosen}" in done.out
    assert reason in done.out


def test_an_interpreter_stays_the_reference_for_inputs_on_which_it_is_right(cli):
    np.save("large.npy", np.resize(np.arange(70, 128, dtype=np.int8), (1, 256)))
    done = cli("verify", quotient(0.5, [100, -90]), "--input", "large.npy")
    assert done.status == 0, done
    assert "Reference   TFLite Micro" in done.out


@pytest.mark.parametrize(
    ("model", "warning"),
    [
        (padded_batches, "SPACE_TO_BATCH_ND #0: TFLite Micro pads"),
        (clamped_integer_sum, "ADD #0: TFLite Micro ignores"),
        (lambda: quotient(0.5), "DIV #0: TFLite Micro can give any value"),
        (lambda: int16_comparison("GREATER", 0.01), "GREATER #0: TFLite Micro gives false"),
        (depth_multiplier_of_zero, "DEPTHWISE_CONV_2D #0: TFLite Micro misreads"),
        (false_batch, "RESHAPE #0; CONV_2D #1: TFLite Micro trusts"),
        (lambda: quotient(0.01), None),
        (lambda: quotient(0.05, [1, -2]), None),
        (classifier, None),
    ],
)
def test_a_build_warns_where_it_departs_from_tflite_micro(model, warning):
    warnings = mcugen.compile(model(), target="host").manifest["warnings"]
    assert [text.startswith(warning or "?") for text in warnings] == [True] * bool(warning)


def test_an_interpreter_that_fails_is_passed_over(cli, monkeypatch):
    unguarded = replace(reference.INTERPRETERS[0], objections=lambda *_: iter(()))
    monkeypatch.setattr(reference, "INTERPRETERS", (unguarded,))
    done = cli("verify", tiled())
    assert done.status == 0
    assert "not TFLite Micro: it could not run the model" in done.out
    assert "TILE" in done.out


def test_outputs_that_barely_vary_earn_a_warning(cli, no_interpreters):
    b = Builder()
    x = b.input((1, 8))
    done = cli("verify", b.finish(b.dense(x, 4), b.dense(x, 4, scale=1000.0)))
    assert done.status == 0
    assert "output 1 barely varies" in done.err
    assert "output 0" not in done.err


def test_generated_indices_are_valid_and_the_users_own_may_be_refused(cli):
    b = Builder()
    table = b.constant((11, 4))
    model = b.finish(b.op("GATHER", [table, b.input((6,), "int32")], b.like(table, (6, 4)), "GatherOptions"))
    graph = import_model(read_model(model)).graph
    assert set(np.ravel(varied_inputs(graph, 8))) == set(range(11))
    assert cli("verify", model).status == 0
    np.save("indices.npy", np.array([[0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 11]], np.int32))
    done = cli("verify", model, "--input", "indices.npy")
    assert done.status == 1
    assert "run 1: the model returned NET_ERROR_INDEX" in done.err


def test_a_float_island_is_allowed_one_step_and_no_more(cli, monkeypatch):
    b = Builder()
    x = b.dequantize(b.input((1, 16)))
    squares = b.op("MUL", [x, b.dequantize(b.input((1, 16)))], b.tensor((1, 16), "float32"), "MulOptions")
    model = b.finish(b.quantize(squares, 0.4))
    assert "within one step" in cli("verify", model).out
    original = HostRunner.run_many
    for error, status in ((1, 0), (2, 1)):
        monkeypatch.setattr(HostRunner, "run_many", lambda *a, e=error: [(y ^ e,) for (y,) in original(*a)])
        assert cli("verify", model).status == status


def test_the_users_own_inputs_are_used(cli, no_interpreters):
    np.save("mine.npy", noise((3, 8, 8, 3), "float32"))
    assert "3 runs, from mine.npy" in cli("verify", classifier(), "--input", "mine.npy").out


@pytest.mark.parametrize("variable", ["MCUGEN_CC", "MCUGEN_ARM_CC", "MCUGEN_QEMU"])
def test_a_missing_tool_exits_3(cli, monkeypatch, variable):
    monkeypatch.setenv(variable, str(Path("absent").absolute()))
    done = cli("verify", classifier(), "--target", "cortex-m4")
    assert done.status == 3
    assert variable in done.err


@pytest.mark.parametrize("shape", [(), (7,), (1, 1), (1, 12, 12, 3)])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float32"])
def test_generated_inputs_suit_their_port_and_repeat(shape, dtype):
    b = Builder()
    graph = import_model(read_model(b.finish(b.input(shape, dtype)))).graph
    runs = np.array(varied_inputs(graph, 14))
    assert (runs.shape, runs.dtype) == ((14, 1, *shape), dtype)
    np.testing.assert_array_equal(varied_inputs(graph, 3), runs[:3])
    assert (np.array(varied_inputs(graph, 14, seed=1)) != runs).any()
    if len(shape) == 4 and dtype != "float32":
        assert (runs.min(), runs.max()) == (np.iinfo(dtype).min, np.iinfo(dtype).max)
        assert len({run.tobytes() for run in runs}) == 14


def test_litert_is_kept_from_overwriting_a_tensor_that_has_two_views(cli):
    b = Builder()
    shared = b.reshape(b.conv(b.input((1, 6, 7, 3)), 3), (1, 6, 7, 3))
    sums = [b.binary("ADD", b.reshape(shared, (1, 6, 21)), b.constant((1, 1, 21), 0.05)) for _ in range(2)]
    tiles = b.op("TILE", [total := b.binary("ADD", *sums), b.ints([2, 1, 1])], b.like(total, (2, 6, 21)))
    done = cli("verify", b.finish(tiles))
    assert "Reference   LiteRT" in done.out
    assert "bit-exact" in done.out


def test_tflite_micro_stays_the_reference_when_a_cut_drops_a_branch(cli):
    b = Builder()
    x = b.conv(b.input((1, 4, 4, 3)), 3)

    def side(x):
        y = b.conv(x, 3, weights=b.rng.integers(-7, 8, (3, 3, 3, 3)))
        restore(b, 1, "int4")  # it asks for scratch, which is planned only for subgraphs that are called
        return [b.op("RESHAPE", [y, b.ints(x.shape)], b.like(x))]

    model = b.finish(*control.branch(b, control.starts_positive(b, x), side, side, [x]))
    done = cli("verify", model, "--cut", "#0")
    assert "Reference   TFLite Micro" in done.out
    assert "bit-exact" in done.out

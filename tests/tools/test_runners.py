import re

import numpy as np
import pytest
from support.builder import Builder
from support.check import assert_same, check, tflm
from support.samples import before_each_step, classifier, delay, noise, two_in_two_out, with_source

import mcugen

SHAPE = (1, 8, 8, 3)
PLACES = ["on_host", "on_qemu"]


def compiled(model, target="cortex-m4", **options):
    return mcugen.compile(model, target=target, **options)


def test_floats_at_a_folded_port_give_the_models_own_result():
    runner = compiled(classifier()).on_host()
    ties = ((np.arange(192) - 96.5) * np.float32(0.05)).reshape(SHAPE).astype(np.float32)
    runs = [[noise(SHAPE, "float32")], [ties], [noise(SHAPE, "float32") * 100]]
    assert_same(map(runner.dequantize, runner.run_many(runs)), tflm(classifier(), runs), "host")
    np.testing.assert_array_equal(runner.run(runs[0][0].astype(np.float64)), runner.run(runs[0][0]))


def test_uint8_at_a_folded_port_is_converted_and_not_reinterpreted():
    runner, pixels = compiled(classifier("uint8")).on_host(), noise(SHAPE, "uint8")
    (expected,) = tflm(classifier("uint8"), [[pixels]])[0]
    for given in (pixels, (pixels.astype(int) - 128).astype(np.int8)):
        np.testing.assert_array_equal(runner.run(given)[0].astype(int) + 128, expected)


@pytest.mark.parametrize(
    ("dtype", "io", "zero_point"),
    [("int8", "fold", -7), ("uint8", "fold", 99), ("uint8", "keep", 99), ("int16", "fold", 0)],
)
def test_floats_at_any_quantized_port_are_rounded_as_in_c(dtype, io, zero_point):
    b = Builder()
    model = b.finish(b.reshape(b.input((1, 6), dtype, 0.5, zero_point), (6,)))
    (stored,) = compiled(model, "host", io=io).on_host().run([[0.25, -0.25, 0.74, -1.25, 1e9, -1e9]])
    expected = np.clip(np.array([1, -1, 1, -3, 99999, -99999]) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max)
    np.testing.assert_array_equal(stored, expected - 128 * (dtype == "uint8" and io == "fold"))


@pytest.mark.parametrize("shape", [(3, 8, 8, 3), (3, *SHAPE), (3, 1, *SHAPE)])
def test_run_many_takes_one_stacked_array(shape):
    x = noise((3, *SHAPE))
    results = compiled(classifier("int8")).on_host().run_many(x.reshape(shape))
    assert_same(results, tflm(classifier("int8"), x[:, None]), "host")


def test_an_array_that_is_not_contiguous_is_read_in_its_own_order():
    runner, x = compiled(classifier()).on_host(), noise(SHAPE)
    np.testing.assert_array_equal(runner.run(np.asfortranarray(x)), runner.run(x))


@pytest.mark.parametrize(
    ("edge", "inputs", "message"),
    [
        ("float32", [noise((1, 3, 8, 8))], "must be int8[1x8x8x3] (or float32 of that shape), not int8[1x3x8x8]"),
        ("float32", [noise(SHAPE, "uint8")], "not uint8[1x8x8x3]"),
        ("float32", [noise(SHAPE).tolist()], "not int64[1x8x8x3]"),
        ("float32", [np.full(SHAPE, np.nan)], "holds NaN"),
        ("float32", [[[1], [2, 3]]], "no array"),
        ("float32", ["picture.png"], "must be int8[1x8x8x3]"),
        ("float32", [], "one array for each input (int8[1x8x8x3]), but 0 came"),
        ("uint8", [noise(SHAPE, "int16")], "(or uint8 or float32 of that shape), not int16"),
        ("int8", [noise(SHAPE, "uint8")], "must be int8[1x8x8x3] (or float32 of that shape), not uint8"),
    ],
)
def test_a_wrong_input_is_told_the_expected_one(edge, inputs, message):
    with pytest.raises(mcugen.UsageError, match=re.escape(message)):
        compiled(classifier(edge)).on_host().run(*inputs)


@pytest.mark.parametrize("place", PLACES)
def test_state_lasts_between_calls_and_belongs_to_one_runner(place):
    start = getattr(compiled(delay()), place)
    one, other = start(), start()
    a, b, c = (noise((1, 5), seed=seed) for seed in range(3))
    assert not one.run(a)[0].any()
    assert not other.run(c)[0].any()
    np.testing.assert_array_equal(one.run_many([[b], [c]]), [[a], [b]])
    one.reset()
    assert not one.run(a)[0].any()


def test_external_ports_run_on_both():
    check(two_in_two_out(), "cortex-m0plus", on=("host", "qemu"), ports="external")


@pytest.mark.parametrize("name", ["glue", "board", "harness", "stdint", "stepped"])
def test_a_model_may_share_a_name_with_the_harness(name):
    check(two_in_two_out(), on=("host",), name=name)


@pytest.mark.parametrize("place", PLACES)
def test_the_arena_holds_fresh_junk_before_each_run(place):
    b = Builder()
    build = compiled(b.finish(b.dense(b.input((1, 4)), 64)))
    leak = f"((uint8_t *)arena)[{build._program.outputs[0].offset + 32}]"
    hooks = f"static uint8_t found;\n#define MODEL_BEFORE_STEP(s, l) found = {leak}\n"
    hooks += f"#define MODEL_AFTER_STEP(s, l) {leak} = found\n"
    results = getattr(with_source(build, lambda c: "#include <stdint.h>\n" + hooks + c), place)().run_many(
        [[noise((1, 4))]] * 8
    )
    assert len({int(output[0, 32]) for (output,) in results}) > 4


@pytest.mark.parametrize(
    ("place", "statement", "message"),
    [
        ("on_host", "return MODEL_ERROR_INDEX", "returned MODEL_ERROR_INDEX: .*out of range"),
        ("on_qemu", "return MODEL_ERROR_NULL_STATE", "returned MODEL_ERROR_NULL_STATE"),
        ("on_host", "((uint8_t *)arena)[MODEL_ARENA_SIZE] += 1", "wrote outside"),
        ("on_qemu", "((uint8_t *)arena)[-1] += 1", "wrote outside"),
        ("on_qemu", '__asm__ volatile("udf #0")', "faulted in QEMU on an instruction that the core lacks"),
        ("on_qemu", "(void)*(volatile int *)0xf0000000", "faulted in QEMU on an access to an address"),
        ("on_host", "this is not C", "could not build the C"),
    ],
)
def test_a_failed_run_is_an_error_that_names_its_cause(place, statement, message):
    build = before_each_step(compiled(two_in_two_out()), statement)
    with pytest.raises(mcugen.RunError, match=message):
        getattr(build, place)().run(noise((1, 5)), noise((1, 5)))


def test_a_write_to_an_external_input_is_caught():
    build = before_each_step(compiled(two_in_two_out(), ports="external"), "((int8_t *)input1)[4] += 1")
    with pytest.raises(mcugen.RunError, match="wrote outside"):
        build.on_host().run(noise((1, 5)), noise((1, 5)))


def test_an_emulator_that_stops_early_gives_no_result():
    build = before_each_step(compiled(two_in_two_out()), "{ void board_exit(int); board_exit(0); }")
    with pytest.raises(mcugen.RunError, match="stopped early"):
        build.on_qemu().run(noise((1, 5)), noise((1, 5)))


def test_a_run_that_never_ends_times_out():
    runner = before_each_step(compiled(two_in_two_out()), "for (;;)").on_qemu(timeout=0.5)
    with pytest.raises(mcugen.RunError, match=r"did not finish in 0\.5 s"):
        runner.run(noise((1, 5)), noise((1, 5)))


@pytest.mark.parametrize(
    ("target", "cflags", "traps"),
    [
        ("cortex-m0", [], True),
        ("cortex-m0plus", [], True),
        ("cortex-m23", [], True),
        ("cortex-m4", ["-mno-unaligned-access"], True),
        ("cortex-m55", ["-mno-unaligned-access"], True),
        ("cortex-m4", [], False),
    ],
)
def test_unaligned_access_traps_where_the_real_core_would(target, cflags, traps):
    load = '{ int word; __asm__ volatile("ldr %0, [%1]" : "=l"(word) : "l"((char *)arena + 1)); }'
    runner = before_each_step(compiled(two_in_two_out(), target), load).on_qemu(cflags=cflags)
    inputs = [noise((1, 5)), noise((1, 5))]
    if traps:
        with pytest.raises(mcugen.RunError, match="unaligned"):
            runner.run(*inputs)
    else:
        assert_same([runner.run(*inputs)], tflm(two_in_two_out(), [inputs]), "qemu")


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m33", "cortex-m55"])
def test_instructions_are_counted_exactly_on_boards_with_different_clocks(target):
    def count(loops):
        spin = (
            f'{{ int n = {loops}; __asm__ volatile(".syntax unified\\n1: subs %0, #1\\nbne 1b" : "+l"(n) :: "cc"); }}'
        )
        runner = before_each_step(compiled(two_in_two_out(), target), f"if (step == 0) {spin}").on_qemu()
        runner.run(noise((1, 5)), noise((1, 5)))
        return runner.instructions

    assert count(1_000_101) - count(100_101) == pytest.approx(1_800_000, abs=4)


def test_wrong_use_of_a_runner_is_explained():
    with pytest.raises(mcugen.UsageError, match="no QEMU board"):
        compiled(classifier(), "host").on_qemu()
    with pytest.raises(mcugen.UsageError, match="list of flags"):
        compiled(classifier()).on_host(cflags="-O2 -g")
    with pytest.raises(mcugen.UsageError, match="LD_PRELOAD"):
        compiled(classifier()).on_host(cflags=["-fsanitize=undefined,address"])
    with pytest.raises(mcugen.UsageError, match="whole tuple"):
        compiled(classifier()).on_host().dequantize([np.zeros(6)])


def test_a_model_too_large_for_the_board_is_told_so():
    ballast = "const char ballast[5 << 20] = {1};\n"
    build = before_each_step(compiled(two_in_two_out()), "(void)*(const volatile char *)ballast")
    with pytest.raises(mcugen.RunError, match="does not fit the flash"):
        with_source(build, lambda c: ballast + c).on_qemu()

"""WHILE and IF."""

import itertools

import numpy as np
import pytest
from support.builder import Builder
from support.check import STRICT, check, kernels, litert, random_runs
from support.control import branch, compare, get_row, plus, position, put_row, repeat, starts_positive, while_loop
from support.programs import run_c
from support.streaming import assign, lstm

import mcugen
from mcugen.api.check import Checked, NotChecked, check_build
from mcugen.api.verification import start_runner, verify
from mcugen.errors import MismatchError
from mcugen.frontend import limits
from mcugen.memory import Buffer, InPlace, Overlap, Problem, check_plan


def checked(model, **options):
    build = check(model, **options)
    assert isinstance(check_build(build), Checked)
    return build


def floats(b, name, *inputs):
    inputs = [b.tensor((), "float32", data=x) if isinstance(x, float) else x for x in inputs]
    return b.op(name, inputs, b.like(inputs[0]))


def same(b, x, like):
    return b.op("RESHAPE", [x, b.ints(like.shape)], b.like(like))


def halving():
    """Halves its input until the first element is at most 1."""
    b = Builder()
    x, factor = b.input((5,), "float32"), b.input((), "float32")
    y, _ = while_loop(
        b,
        lambda x, _: starts_positive(b, floats(b, "SUB", x, 1.0)),
        lambda x, factor: [floats(b, "MUL", x, factor), factor],
        [x, factor],
    )
    return b.finish(floats(b, "NEG", y))


@pytest.mark.parametrize("target", ["host", "cortex-m0plus"])
def test_turns_that_depend_on_the_input(target):
    runs = [[np.full(5, first, np.float32), np.array(0.5, np.float32)] for first in (0, 3, 1e6)]
    build = check(halving(), target, on=("numpy", "host" if target == "host" else "qemu"), oracle=litert, runs=runs)
    assert any("depends on the input" in warning for warning in build.manifest["warnings"])


@pytest.mark.parametrize("order", list(itertools.product(range(4), repeat=2)), ids=str)
def test_carried_values_move_all_at_once(order):
    b = Builder()
    x, y = b.input((1, 8), zero_point=0), b.input((1, 8), zero_point=0)

    def body(turn, x, y):
        choices = x, y, b.dense(x, 8), b.binary("ADD", x, y)
        return [same(b, choices[index], x) for index in order]

    checked(b.finish(*repeat(b, 3, body, [x, y]), b.dense(x, 3)), on=("host",))


@pytest.mark.parametrize("ports", ["arena", "external"])
def test_branches_in_loops_in_branches(ports):
    b = Builder()

    def layer(x, y):
        return [same(b, b.binary("ADD", b.dense(x, 8), y), x)]

    def turn(_, x, y):
        return [*branch(b, starts_positive(b, x), layer, lambda x, y: [same(b, y, x)], [x, y]), y]

    x, y = b.input((1, 8)), b.input((1, 8))
    results = branch(b, starts_positive(b, y), lambda x, y: repeat(b, 4, turn, [x, y])[:1], layer, [x, y])
    checked(b.finish(*results), target="cortex-m4", on=("numpy", "qemu"), ports=ports)


@pytest.mark.parametrize(
    ("test", "start", "step", "end", "turns"),
    [
        ("LESS", 0, 1, 5, 5),
        ("LESS", 1, 3, 8, 3),
        ("LESS_EQUAL", 1, 3, 7, 3),
        ("GREATER", 4, -2, -1, 3),
        ("GREATER_EQUAL", 4, -2, 0, 3),
        ("LESS", 5, 1, 5, 0),
        ("GREATER", 0, 1, 5, None),
    ],
)
def test_fixed_turns_are_counted(test, start, step, end, turns):
    b = Builder()
    _, y = while_loop(
        b,
        lambda i, _: compare(b, test, i, b.ints(end)),
        lambda i, x: [plus(b, i, step), floats(b, "ADD", x, 1.0)],
        [b.ints(start), b.input((3,), "float32")],
    )
    build = check(b.finish(y), oracle=litert)
    assert [flow.op.turns for flow in build._program.flows] == [turns] * (turns != 0)


def collecting(rows, turns, gap=1, only_last=False):
    b = Builder()
    x = b.input((rows, 1, 12), "float32")

    def body(turn, collected, total, x):
        total = floats(b, "ADD", floats(b, "TANH", total), get_row(b, x, turn))
        return [put_row(b, collected, turn, total, gap), total, x]

    zeros = [b.tensor(shape, "float32", data=np.zeros(shape)) for shape in (x.shape, (1, 1, 12))]
    y, *_ = repeat(b, turns, body, [*zeros, x])
    if only_last:
        y = b.op("SLICE", [y, b.ints([rows - 1, 0, 0]), b.ints([1, 1, 12])], b.like(y, (1, 1, 12)))
    return b.finish(y)


def test_collecting_outputs_is_one_update_in_place():
    build = checked(collecting(50, 48), oracle=litert, tolerance=1e-5)
    assert kernels(build).count("write rows in place") == 1
    assert build.manifest["arena_size"] < 2 * 50 * 48 + 200
    assert build.manifest["constant_size"] < 100


def test_only_the_rows_that_are_read_are_collected():
    build = checked(collecting(50, 50, only_last=True), oracle=litert, tolerance=1e-5)
    assert build.manifest["arena_size"] < 50 * 48 + 300


def test_a_row_out_of_range_is_an_error():
    runner = mcugen.compile(collecting(4, 5), target="host").on_host(cflags=STRICT)
    with pytest.raises(mcugen.RunError, match="ERROR_INDEX"):
        runner.run(np.zeros((4, 1, 12), np.float32))


@pytest.mark.parametrize(("count", "shrinks"), [(1, 1), (2, 0)])
def test_a_strided_slice_at_the_turns_index(count, shrinks):
    b = Builder()
    shape = (count, 3)[shrinks:]

    def body(turn, total, x):
        bounds = position(b, turn, [1]), position(b, plus(b, turn, count), [0]), b.ints([1, 2])
        rows = b.op(
            "STRIDED_SLICE", [x, *bounds], b.like(x, shape), "StridedSliceOptions", endMask=2, shrinkAxisMask=shrinks
        )
        return [floats(b, "ADD", floats(b, "MUL", total, 0.5), rows), x]

    total, _ = repeat(b, 5, body, [b.input(shape, "float32"), b.input((6, 7), "float32")])
    checked(b.finish(total), oracle=litert, tolerance=1e-5)


def test_verify_and_profile_follow_loops():
    build = mcugen.compile(collecting(6, 6), target="cortex-m4")
    runs = random_runs(build, 2)
    result = verify(build, runs, ["host"], [], 60, lambda stage: None)
    assert result.mismatches == {"host": None} and "LiteRT" in result.reference.title
    (record,) = start_runner(build, "qemu", [], 60, stepped=True)._record(runs[:1])
    assert [each.step.layer.runs for each in record.steps].count(6) == 6 * len(build._program.flows[0].layers)


def endless():
    b = Builder()
    (y,) = while_loop(
        b,
        lambda x: compare(b, "EQUAL", x, x),
        lambda x: [plus(b, x, 1)],
        [b.input((), "int32")],
    )
    return mcugen.compile(b.finish(y), target="host", name="net")


def test_an_endless_loop_hangs_nothing():
    build, runs = endless(), [[np.array(0, np.int32)]]
    verdict = check_build(build)
    assert isinstance(verdict, NotChecked) and "a loop that did not end" in verdict.reason
    with pytest.raises(mcugen.RunError, match="WHILE #0 does not end"):
        verify(build, runs, ["host"], [], 10, lambda stage: None)
    with pytest.raises(mcugen.RunError, match="NET_ERROR_TURNS"):
        build.on_host().run_many(runs)


def test_hooks_run_in_every_turn_and_one_step_runs_the_loop(tmp_path):
    build = mcugen.compile(halving(), target="host", name="net")
    build.write(tmp_path)
    (tmp_path / "mcugen_config.h").write_text(
        "extern int calls;\n#define NET_STEPPING 1\n"
        "#define NET_MAX_TURNS 3\n#define NET_AFTER_STEP(step, layer) calls++\n"
    )
    main = """
        #include <stdio.h>
        #include "net.h"
        int calls;
        static void run(float first)
        {
            static net_arena_t arena;
            int status = calls = 0;
            for (int i = 0; i < 5; i++) net_input0(&arena)[i] = first;
            *net_input1(&arena) = 0.5f;
            for (uint32_t step = 0; step < NET_STEP_COUNT && !status; step++) status = net_step(&arena, NULL, step);
            if (status) printf("%d", status == NET_ERROR_TURNS);
            else printf("%g %d ", net_output0(&arena)[4], calls);
        }
        int main(void) { run(1); run(6); run(9); return 0; }
    """
    program = build._program
    once, each = len(program.steps) - len(program.flows[0].decided), len(program.flows[0].layers)
    assert run_c(tmp_path, main) == f"-1 {once} -0.75 {once + 3 * each} 1"


def test_fixed_turns_run_step_by_step(tmp_path):
    b = Builder()

    def turn(_, x):
        wide = b.conv(b.conv(x, 24), 2)
        return branch(b, starts_positive(b, x), lambda y: [same(b, b.conv(y, 2), x)], lambda y: [same(b, y, x)], [wide])

    (y,) = repeat(b, 3, turn, [b.input((1, 24, 8, 2))])
    model = b.finish(b.dense(lstm(b, b.reshape(y, (1, 96, 4)), 4), 2))
    build = checked(model, name="net", optimize="ram")
    assert any(layer.stream is not None and layer.region for layer in build._program.layers)
    build.write(tmp_path)
    (tmp_path / "mcugen_config.h").write_text(
        "void seen(uint32_t step);\n#define NET_STEPPING 1\n#define NET_BEFORE_STEP(step, layer) seen(step)\n"
    )
    main = """
        #include <stdio.h>
        #include <string.h>
        #include "net.h"
        static net_arena_t arenas[2];
        static net_state_t states[2];
        static uint32_t sums[2], calls, last, stepping;
        void seen(uint32_t step) { sums[stepping] = sums[stepping] * 31 + step; last = step; calls++; }
        int main(void)
        {
            uint32_t most = 0;
            for (int i = 0; i < 2; i++) {
                net_reset(&states[i]);
                for (int j = 0; j < NET_INPUT0_COUNT; j++) net_input0(&arenas[i])[j] = (int8_t)(j * 37 % 101);
            }
            if (net_run(&arenas[0], &states[0])) return 1;
            stepping = 1;
            for (uint32_t step = 0; step < NET_STEP_COUNT; step++) {
                calls = 0;
                if (net_step(&arenas[1], &states[1], step) || (calls && last < step)) return 1;
                if (calls > most) most = calls;
            }
            printf("%d %d %d %d %d", most < 4, last + 1 == NET_STEP_COUNT, sums[0] == sums[1],
                   !memcmp(net_output0(&arenas[0]), net_output0(&arenas[1]), NET_OUTPUT0_SIZE),
                   net_step(&arenas[1], &states[1], NET_STEP_COUNT) == NET_ERROR_INDEX);
            return 0;
        }
    """
    assert run_c(tmp_path, main) == "1 1 1 1 1"


@pytest.mark.parametrize(("wrong", "message"), [("turn2 < 4", "more often"), ("turn2 < 2", "output 0|differ")])
def test_the_check_sees_a_wrong_number_of_turns(wrong, message):
    b = Builder()

    def inner(_, x):
        return repeat(b, 3, lambda _, x: [same(b, b.dense(x, 8), x)], [x])

    model = b.finish(*repeat(b, 1, inner, [b.input((1, 8))]))
    build = mcugen.compile(model, target="host", name="net")
    build.files["net.c"] = build.files["net.c"].replace("turn2 < 3", wrong)
    with pytest.raises(MismatchError, match=message):
        check_build(build)


def test_the_plan_checker_knows_loops():
    outer, inner = Buffer("outer", 8, 0, 2), Buffer("inner", 8, 2, 2)
    pair = (InPlace(inner, outer, Overlap(0)),)
    check_plan(Problem((outer, inner), pair, 4), {outer: 0, inner: 0}, 8)
    with pytest.raises(AssertionError, match="overlaps"):
        check_plan(Problem((outer, inner), pair, 4, (range(1, 3),)), {outer: 0, inner: 0}, 8)
    with pytest.raises(AssertionError, match="dies inside a loop"):
        check_plan(Problem((outer,), (), 4, (range(1, 4),)), {outer: 0}, 8)


def nested(b, x, depth):
    return repeat(b, 2, lambda _, x: [nested(b, x, depth - 1)], [x])[0] if depth else plus(b, x, 1)


def test_nesting_up_to_the_limit():
    b = Builder()
    build = mcugen.compile(b.finish(nested(b, b.input((), "int32"), limits.NESTING)), target="host")
    assert build.on_host(cflags=STRICT).run(np.array(1, np.int32))[0] == 1 + 2**limits.NESTING


def recursive(b):
    y = nested(b, b.input((), "int32"), 2)
    b.model.subgraphs[2].operators[-1].builtinOptions.bodySubgraphIndex = 2
    return y


def assigning(b):
    return repeat(b, 2, lambda _, x: [assign(b, "v", x) or same(b, x, x)], [b.input((1, 4))])[0]


REFUSALS = {
    f"nested more than {limits.NESTING} deep": lambda b: nested(b, b.input((), "int32"), limits.NESTING + 1),
    "calls itself": recursive,
    "Read the variable before": assigning,
    "a stateful layer inside": lambda b: repeat(b, 2, lambda _, x: [lstm(b, x, 4)], [b.input((1, 2, 4))])[0],
    "needs a fixed size": lambda b: repeat(b, 2, lambda _, x: [b.concat([x, x], 0)], [b.input((1, 4))])[0],
    "could depend on the data": lambda b: repeat(
        b,
        2,
        lambda i, x, row: [put_row(b, x, i, row, gap=2), row],
        [b.input((4, 3), "int32"), b.input((1, 3), "int32")],
    )[0],
    "MATRIX_DIAG in WHILE #0": lambda b: repeat(
        b, 2, lambda i, x: [b.op("MATRIX_DIAG", [x], b.like(x))], [b.input((4,), "float32")]
    )[0],
    "never ends": lambda b: while_loop(b, lambda x: compare(b, "EQUAL", x, x), lambda x: [x], [b.input((), "int32")])[
        0
    ],
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    b = Builder()
    with pytest.raises(mcugen.ModelError, match=message):
        mcugen.compile(b.finish(REFUSALS[message](b)), target="host")

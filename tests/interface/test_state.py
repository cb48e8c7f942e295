"""Reset, and the state as an object that the caller owns."""

import numpy as np
import pytest
from support.check import STRICT
from support.programs import delay_line, run_c

import mcugen

INITIALS = [
    np.full(5, -3, np.int8),
    np.full(6, -3, np.int8),
    np.zeros(7, np.int8),
    np.arange(-11, 12, dtype=np.int8),
    np.full(3, 258, np.int16),
    np.full(3, 258, np.int16),
    np.full(5, -1, np.int16),
    np.array([1, -32768, 3], np.int16),
    np.full(2, -(2**31), np.int32),
    np.full(2, -(2**63), np.int64),
    np.array([2**40, -5], np.int64),
    np.zeros(3, np.float32),
    np.full(3, -0.0, np.float32),
    np.array([0.0, -0.0], np.float32),
    np.full(2, -np.inf, np.float32),
    np.array([1.5, 1e-42, np.nan], np.float32),
    np.ones(3, bool),
    np.array([True, False, True]),
]


@pytest.mark.parametrize("target", ["host", "cortex-m0plus"])
def test_reset_restores_every_type_bit_for_bit(target):
    build = mcugen.compile(delay_line(*INITIALS), target=target)
    runner = (build.on_host if target == "host" else build.on_qemu)(cflags=(*STRICT, "-O2", "-flto"))
    inputs = [np.roll(values, 1) + values.dtype.type(1) for values in INITIALS]
    for _ in range(2):
        runner.reset()
        first, second = runner.run_many([inputs, inputs])
        assert [values.tobytes() for values in first] == [values.tobytes() for values in INITIALS]
        assert [values.tobytes() for values in second] == [values.tobytes() for values in inputs]


def test_a_uniform_state_takes_no_room_in_flash():
    def source(count):
        model = delay_line(np.full(count, 7, np.int8), np.full(count, 0.5, np.float32))
        return mcugen.compile(model, target="host").files["model.c"]

    assert "MG_DATA" not in source(4000)
    assert len(source(4000)) - len(source(400)) < 200  # only the numbers grow


def test_a_copy_of_the_state_is_a_snapshot_under_the_strictest_aliasing(tmp_path):
    model = delay_line(np.full(2, 258, np.int16), np.full(2, 1.5, np.float32))
    mcugen.compile(model, target="host", name="net").write(tmp_path)
    source = """
        #include <stdio.h>
        #include "net.h"
        static net_arena_t arena;
        static void show(net_state_t *state, int value) {
            for (int i = 0; i < 2; i++) net_input0(&arena)[i] = (int16_t)value, net_input1(&arena)[i] = (float)value;
            if (net_run(&arena, state) == NET_OK) printf("%d %g, ", net_output0(&arena)[1], net_output1(&arena)[1]);
        }
        int main(void) {
            net_state_t state, fresh, later;
            net_reset(NULL);
            net_reset(&state);
            fresh = state;
            show(&state, 7);
            later = state;
            show(&state, 8);
            show(&later, 9);
            show(&fresh, 9);
            return net_run(&arena, NULL) != NET_ERROR_NULL_STATE || sizeof state != NET_STATE_SIZE;
        }
    """
    flags = "-fno-sanitize=all -O3 -flto -fstrict-aliasing -Wstrict-aliasing"
    assert run_c(tmp_path, source, flags) == "258 1.5, 7 7, 7 7, 258 1.5, "

"""Every entry point refuses a misaligned arena or state, and touches nothing."""

import numpy as np
import pytest
from support.programs import WARNINGS, classifier, delay_line, run_c, shell

import mcugen

MAIN = """
#include <assert.h>
#include <string.h>
#include "selftest/net_selftest.h"
static struct { net_arena_t arena, spare; net_state_t state, more; } memory, before;
#if EXTERNAL
static net_input0_t in;
static net_output0_t out;
#define RUN(a, s) net_run_external(a, s, in.values, out.values)
#define STEP(a, s) net_step_external(a, s, 0, in.values, out.values)
#define SELFTEST(a, s) net_selftest(a, s, NULL, out.values)
#else
#define RUN(a, s) net_run(a, s)
#define STEP(a, s) net_step(a, s, 0)
#define SELFTEST(a, s) net_selftest(a, s, NULL)
#endif
#define ALL_GIVE(status, a, s) assert(RUN(a, s) == status && STEP(a, s) == status && SELFTEST(a, s) == status)

int main(void) {
    memset(&memory, 0x5a, sizeof memory);
    before = memory;
    for (int offset = 1; offset < NET_ARENA_ALIGN; offset++) {
        net_state_t *const state = (net_state_t *)((char *)&memory.state + offset);
        ALL_GIVE(NET_ERROR_ALIGNMENT, (char *)&memory.arena + offset, &memory.state);
        ALL_GIVE(NET_ERROR_ALIGNMENT, &memory.arena, state);
        net_reset(state);
    }
    assert(!memcmp(&memory, &before, sizeof memory));
    ALL_GIVE(NET_OK, &memory.arena, &memory.state);
    return 0;
}
"""


@pytest.mark.parametrize(("ports", "dtype"), [("arena", "int64"), ("arena", "int8"), ("external", "float32")])
def test_a_misaligned_arena_or_state_is_refused(tmp_path, ports, dtype):
    model = delay_line(np.arange(5, dtype=dtype))
    mcugen.compile(model, target="cortex-m4", name="net", ports=ports, selftest=True).write(tmp_path)
    assert run_c(tmp_path, MAIN, f"-O2 -DNET_STEPPING -DEXTERNAL={ports == 'external':d}") == ""


def test_a_model_without_state_takes_any_pointer_for_it(tmp_path):
    mcugen.compile(classifier(), target="host", name="net", selftest=True).write(tmp_path)
    source = """
        #include "selftest/net_selftest.h"
        static struct { net_arena_t arena; char flag; net_state_t state; } all;
        int main(void) { return net_run(&all.arena, &all.state) || net_selftest(&all.arena, &all.state, NULL); }
    """
    assert run_c(tmp_path, source) == ""


def test_the_headers_own_types_pass_where_int64_is_aligned_to_four(tmp_path):
    """As on 32-bit x86, which -fpack-struct=4 stands in for."""
    mcugen.compile(delay_line(np.arange(5, dtype=np.int64)), target="host", name="net").write(tmp_path)
    (tmp_path / "main.c").write_text("""
        #include "net.h"
        static struct { int32_t first; net_arena_t arena; net_state_t state; } all;
        int main(void) {
            net_reset(&all.state);
            return (uintptr_t)&all.arena % NET_ARENA_ALIGN != 4 || net_run(&all.arena, &all.state) ||
                   net_output0(&all.arena)[4] != 4;
        }
    """)
    assert shell(f"gcc -std=c99 {WARNINGS} -fpack-struct=4 *.c && ./a.out", tmp_path) == ""

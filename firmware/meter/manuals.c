/* Cores with no wait states, by the tables of cycles in Arm's technical reference manuals.
 * Left out: unaligned accesses, waits for an address, and the slower floating-point instructions. */
#include "timing.h"

enum { M0PLUS_REFILL = 1, M4_REFILL = 2, M4_DIVIDE_CYCLES = 7 };

/* With the one-cycle multiplier. */
void run_on_m0plus(const struct instruction *in, bool jumps)
{
    now.cycles += in->kind == SINGLE || in->kind == CALL ? 2 : 1 + in->listed;
    if (jumps) stall_for(BRANCH_STALL, M0PLUS_REFILL);
}

static int m4_cycles(const struct instruction *in, const struct instruction *previous)
{
    switch (in->kind) {
    case SINGLE:
        return is_load(in) && !is_load(previous) ? 2 : 1; /* loads in a row overlap */
    case PAIR:
        return 3;
    case MULTIPLE:
        return 1 + in->listed;
    case DIVIDE:
        return M4_DIVIDE_CYCLES;
    case IF_THEN:
        return previous->size == 2 ? 0 : 1; /* it folds into a 16-bit instruction */
    default:
        return 1;
    }
}

/* The Cortex-M3 has the same table. */
void run_on_m4(const struct instruction *in, bool jumps)
{
    static const struct instruction nothing, *previous = &nothing;
    now.cycles += m4_cycles(in, previous);
    previous = jumps ? &nothing : in;
    if (jumps) stall_for(BRANCH_STALL, M4_REFILL);
}

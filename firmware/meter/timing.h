/* The clock, and the models of cores that advance it. */
#ifndef METER_TIMING_H
#define METER_TIMING_H

#include "instruction.h"

/* docs/cli.md says what each cause covers. */
enum stall {
    FETCH_STALL,
    CONSTANT_STALL,
    PIPE_STALL,
    LATENCY_STALL,
    GATHER_STALL,
    UNALIGNED_STALL,
    BRANCH_STALL,
    STALL_CAUSES,
};

struct clock {
    int64_t cycles;
    int64_t stalls[STALL_CAUSES]; /* among those cycles */
};

extern struct clock now;

static inline int64_t later(int64_t a, int64_t b) { return a > b ? a : b; }

static inline void stall_for(enum stall cause, int64_t cycles)
{
    now.cycles += cycles;
    now.stalls[cause] += cycles;
}

static inline void stall_until(enum stall cause, int64_t time) { stall_for(cause, later(time - now.cycles, 0)); }

/* Spends the cycles of one instruction. It `jumps` if the next to run is not the next in memory. */
typedef void core_model(const struct instruction *in, bool jumps);

core_model run_on_m0plus, run_on_m4, run_on_m4_with_flash, run_on_m55;

#endif

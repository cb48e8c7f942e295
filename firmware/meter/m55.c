/* A Cortex-M55 with code and data in tightly coupled memory, or in a warm cache.
 *
 * Instructions issue in order, one in each cycle. A vector instruction holds its pipe while later ones use the others.
 * The latencies are those of published scheduling models. Assumed: the costs of unaligned accesses and of branches.
 * Left out: bank conflicts between a store and a later load.
 */
#include "timing.h"

enum { REFILL = 2, DIVIDE_CYCLES = 7, GATHER_OFFSET_LEAD = 4, UNALIGNED_VECTOR_CYCLES = 2, BANKS = 4 };

static const struct instruction nothing, *unpaired = &nothing; /* the last instruction, if it issued alone */
static int64_t ready_at[REGISTER_COUNT], ready_to_store_at[REGISTER_COUNT], pipe_free_at[EITHER_PIPE];
static uint32_t cached_loop_end; /* the address of the LE whose branch the core remembers */
static bool has_jumped;

/* Removes the lowest register from a set, and gives its number. */
static int take_register(register_set *set)
{
    const int number = __builtin_ctz(*set);
    *set &= *set - 1;
    return number;
}

static bool issues_with_previous(const struct instruction *in)
{
    const bool both_narrow = in->size == 2 && unpaired->size == 2;
    const bool depends = (in->operands | in->address_operands) & unpaired->results;
    return both_narrow && (in->traits | unpaired->traits) & SIMPLE && !depends;
}

static enum pipe choose_pipe(const struct instruction *in)
{
    if (in->pipe != EITHER_PIPE) return in->pipe;
    return pipe_free_at[INTEGER_PIPE] <= pipe_free_at[MULTIPLY_PIPE] ? INTEGER_PIPE : MULTIPLY_PIPE;
}

static void wait_for_operands(const struct instruction *in)
{
    const int64_t *const times = in->traits & STORES ? ready_to_store_at : ready_at;
    for (register_set left = in->operands; left;) stall_until(LATENCY_STALL, times[take_register(&left)]);
    for (register_set left = in->address_operands; left;) {
        const int number = take_register(&left);
        if (number < Q0) stall_until(LATENCY_STALL, ready_at[number]);
        else stall_until(GATHER_STALL, ready_at[number] + GATHER_OFFSET_LEAD);
    }
}

/* Memory serves two elements in a cycle, unless they lie in different words of one bank. */
static int gather_cycles(const struct accesses *accesses)
{
    int cycles = (int)(accesses->count + 1) / 2;
    for (unsigned i = 1; i < accesses->count; i += 2) {
        const uint32_t first = accesses->addresses[i - 1] / 4, second = accesses->addresses[i] / 4;
        cycles += first != second && first % BANKS == second % BANKS;
    }
    return cycles;
}

static void spend_extra_cycles(const struct instruction *in)
{
    const struct accesses *const accesses = &in->accesses;
    if (in->kind == DIVIDE) {
        now.cycles += DIVIDE_CYCLES - 1;
    } else if (in->kind == GATHER) {
        stall_for(GATHER_STALL, later(gather_cycles(accesses) - in->beats, 0));
    } else if (in->kind == CONTIGUOUS) {
        const bool over_half_a_vector = accesses->count * accesses->bytes_each > 8;
        if (over_half_a_vector && accesses->addresses[0] % 4) stall_for(UNALIGNED_STALL, UNALIGNED_VECTOR_CYCLES);
    } else if (in->kind == MULTIPLE && accesses->count) {
        now.cycles += (accesses->count - 1) / 2; /* two words in each cycle */
    } else if (is_unaligned(accesses)) {
        stall_for(UNALIGNED_STALL, 1);
    }
}

static void promise_results(const struct instruction *in)
{
    for (register_set left = in->results; left;) {
        const int number = take_register(&left);
        ready_at[number] = now.cycles + in->latency;
        ready_to_store_at[number] = ready_at[number] - (in->latency == 2); /* a store wants its data a cycle later */
    }
}

static void issue(const struct instruction *in)
{
    const bool paired = issues_with_previous(in);
    const enum pipe pipe = choose_pipe(in);
    now.cycles -= paired;
    unpaired = paired ? &nothing : in;
    if (pipe != NO_PIPE) stall_until(PIPE_STALL, pipe_free_at[pipe]);
    wait_for_operands(in);
    spend_extra_cycles(in);
    promise_results(in);
    pipe_free_at[pipe] = now.cycles + in->beats;
    now.cycles++;
}

void run_on_m55(const struct instruction *in, bool jumps)
{
    if (has_jumped && straddles_words(in)) stall_for(BRANCH_STALL, 1);
    has_jumped = jumps;
    if (jumps && in->address == cached_loop_end) return; /* LE is free from a loop's second turn */
    issue(in);
    if (jumps) {
        cached_loop_end = in->kind == LOOP_END ? in->address : 0;
        unpaired = &nothing;
        stall_for(BRANCH_STALL, REFILL);
    }
}

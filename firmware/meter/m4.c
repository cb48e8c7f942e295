/* A Cortex-M4 with code and constants in flash, and all else in RAM without wait states.
 * The rules go beyond Arm's tables where published measurements on an STM32F407 do. */
#include "flash.h"
#include "timing.h"

enum { DIVIDE_CYCLES = 7, FUSED_MULTIPLY_CYCLES = 3, DIRECT_REFILL = 1, INDIRECT_REFILL = 2, WORDS_AHEAD = 2 };

static const struct instruction nothing, *previous = &nothing;
static bool previous_access_was_in_flash;
static int refill = DIRECT_REFILL; /* cycles owed to the last instruction, if it jumped */

/* The core asks for a word of code once the one before has arrived, and it has begun on the one two before. */
static struct {
    uint32_t next_word;
    int64_t last_arrival, begun_at[WORDS_AHEAD];
} queue;

static void restart_fetching(const struct instruction *in)
{
    stall_for(BRANCH_STALL, refill + straddles_words(in));
    queue.next_word = in->address / 4;
    queue.last_arrival = now.cycles - 1;
    for (int i = 0; i < WORDS_AHEAD; i++) queue.begun_at[i] = queue.last_arrival;
}

static void fetch(const struct instruction *in)
{
    for (; 4 * queue.next_word < in->address + in->size; queue.next_word++) {
        int64_t *const begun_at = &queue.begun_at[queue.next_word % WORDS_AHEAD];
        queue.last_arrival = fetch_code(4 * queue.next_word, later(queue.last_arrival, *begun_at));
        stall_until(FETCH_STALL, queue.last_arrival);
        *begun_at = now.cycles;
    }
}

static int cycles_without_access(const struct instruction *in)
{
    switch (in->kind) {
    case DIVIDE:
        return DIVIDE_CYCLES;
    case FUSED_MULTIPLY:
        return FUSED_MULTIPLY_CYCLES;
    case IF_THEN:
        return previous->size == 2 ? 0 : 1;
    default:
        return in->beats;
    }
}

static int cycles_of_access(const struct instruction *in)
{
    if (is_load(in)) return is_load(previous) ? 1 : 2;
    return is_store(in) ? 1 : 1 + (int)in->accesses.count;
}

/* Whether an access takes one cycle more because of the instruction before it. */
static bool waits_for_previous(const struct instruction *in, bool in_flash)
{
    const bool address_is_new = in->address_operands & previous->results;
    const bool base_has_moved = in->address_operands & previous->written_back;
    const bool same_memory = in_flash == previous_access_was_in_flash;
    const bool overlaps = is_load(previous) && same_memory && !address_is_new && !base_has_moved;
    if (is_load(in)) return is_load(previous) ? !overlaps : address_is_new || is_store(previous);
    if (is_store(in)) return address_is_new || base_has_moved || (in->traits & INDEXED && !overlaps);
    return address_is_new;
}

static void access_memory(const struct instruction *in)
{
    const struct accesses *const accesses = &in->accesses;
    const uint32_t address = accesses->addresses[0];
    const bool in_flash = is_in_flash(address);
    now.cycles += cycles_of_access(in);
    stall_for(PIPE_STALL, waits_for_previous(in, in_flash));
    /* The bus splits a word at an odd address into three accesses, and other unaligned ones into two. */
    if (is_unaligned(accesses)) stall_for(UNALIGNED_STALL, accesses->bytes_each == 4 && address % 2 ? 2 : 1);
    if (in_flash) read_constants(address, accesses->count * accesses->bytes_each);
    previous_access_was_in_flash = in_flash;
}

void run_on_m4_with_flash(const struct instruction *in, bool jumps)
{
    /* Code can also be skipped while the meter is stopped. */
    if (refill || in->address != previous->address + previous->size) restart_fetching(in);
    fetch(in);
    if (in->accesses.count) access_memory(in);
    else now.cycles += cycles_without_access(in);
    previous = jumps ? &nothing : in;
    refill = !jumps ? 0 : in->traits & DIRECT ? DIRECT_REFILL : INDIRECT_REFILL;
}

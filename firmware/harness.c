/* Runs a model for mcugen/verify/runner.py, on a QEMU board or on the host.
 *
 * input.bin:  a request, the state, then the inputs of each run.
 * output.bin: a calibration, a record for each run, the state, a verdict, then an end mark.
 * A record:   in a stepped build the ticks, number and output of each step that runs; then a measurement, NO_STEP and
 *             the run's outputs.
 */
#include "board.h"
#include "glue.h"
#include "marks.h"

enum { CALIBRATION_LOOPS = 500000, NO_STEP = -1, WROTE_OUT_OF_BOUNDS = -0x7FFFFFFF };

static struct {
    uint32_t runs, reset, junk;
    uint32_t clock_period; /* 0 measures the stack and marks the run for the meter, with no interrupt to add to either */
} request;

static uint32_t words[GLUE_MEMORY_BYTES / 4] __attribute__((aligned(32)));
static uint8_t *const memory = (uint8_t *)words;
static int input, output;
static uint64_t step_start;

static void write_number(uint64_t number) { board_write(output, &number, sizeof number); }

__attribute__((noinline)) void glue_step_begins(void) { step_start = board_ticks(); }

__attribute__((noinline)) void glue_step_ends(int step)
{
    write_number(board_ticks() - step_start);
    step = glue_place_of(step);
    write_number(step);
    if (step == NO_STEP) return;
    for (uint32_t i = glue_first_written[step]; i < glue_first_written[step + 1]; i++)
        board_write(output, memory + glue_written[i].start, glue_written[i].size);
}

/* Writes the ticks of 2 * CALIBRATION_LOOPS instructions and a call, of that call, of no run and of no step. */
static void calibrate(void)
{
    uint64_t start;
    for (int i = 1; i >= 0; i--) {
        start = board_ticks();
        board_spin(1 + i * CALIBRATION_LOOPS);
        write_number(board_ticks() - start);
    }
    start = board_ticks();
    write_number(board_ticks() - start);
    glue_step_begins();
    METER_START();
    METER_STOP();
    glue_step_ends(NO_STEP);
}

/* The model may rely on nothing that it finds in the arena, or in the state before a reset. */
static void fill_with_junk(uint32_t start)
{
    volatile uint32_t *word = words + start / 4;
    while (word < words + GLUE_MEMORY_BYTES / 4) {
        request.junk = request.junk * 1664525u + 1013904223u;
        *word++ = request.junk ^ request.junk >> 16;
    }
}

/* Of the bytes that a run must leave alone. */
static uint32_t checksum(void)
{
    const volatile uint8_t *const bytes = memory;
    uint32_t sum = 0;
    for (const struct glue_span *span = glue_guarded; span->size; span++)
        for (uint32_t i = 0; i < span->size; i++) sum = (sum ^ bytes[span->start + i]) * 16777619u;
    return sum;
}

__attribute__((noinline)) static int run_and_measure(void)
{
    int status;
    if (request.clock_period) {
        const uint64_t start = board_ticks();
        status = glue_invoke(memory);
        write_number(board_ticks() - start);
    } else {
        volatile uint32_t *const top = board_stack_pointer();
        board_paint_stack();
        METER_START();
        status = glue_invoke(memory);
        METER_STOP();
        write_number(board_stack_used(top));
    }
    return status;
}

static int run_once(void)
{
    uint32_t before;
    int status, port;
    fill_with_junk(GLUE_ARENA_AT);
    for (port = 0; port < GLUE_INPUTS; port++) board_read(input, glue_port(memory, port), glue_port_bytes[port]);
    before = checksum();
    status = run_and_measure();
    write_number(NO_STEP);
    for (; port < GLUE_PORTS; port++) board_write(output, glue_port(memory, port), glue_port_bytes[port]);
    return checksum() == before ? status : WROTE_OUT_OF_BOUNDS;
}

int main(void)
{
    int32_t verdict[3] = {0}; /* the status of the last run, the runs that succeeded, the interrupts */
    input = board_open("input.bin", 0);
    output = board_open("output.bin", 1);
    board_read(input, &request, sizeof request);
    if (request.clock_period) {
        board_start_clock(request.clock_period);
        calibrate();
    }
    fill_with_junk(0);
    if (request.reset) glue_restart(memory);
    else board_read(input, memory + GLUE_STATE_AT, GLUE_STATE_BYTES);
    verdict[2] = -(int32_t)board_interrupts();
    while ((uint32_t)verdict[1] < request.runs && !(verdict[0] = run_once())) verdict[1]++;
    verdict[2] += (int32_t)board_interrupts();
    board_write(output, memory + GLUE_STATE_AT, GLUE_STATE_BYTES);
    board_write(output, verdict, sizeof verdict);
    board_write(output, "finished", 8);
    return 0;
}

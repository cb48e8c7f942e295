/* Runs a model on each record of input.bin, and writes its outputs and the ticks that it took to output.bin.
 * The state comes first in input.bin and last in output.bin, so that it outlives the emulator. */
#include "board.h"
#include "glue.h"

enum { CALIBRATION_LOOPS = 500000 };

static glue_arena_t arena;
static glue_state_t state;

/* The ticks that a known number of instructions take: two in each loop. */
static uint64_t calibrate(void)
{
    uint32_t loops = CALIBRATION_LOOPS;
    const uint64_t start = board_ticks();
    __asm__ volatile(".syntax unified\n1: subs %0, #1\nbne 1b" : "+l"(loops) : : "cc");
    return board_ticks() - start;
}

int main(void)
{
    const int input = board_open("input.bin", 0), output = board_open("output.bin", 1);
    uint32_t header[2]; /* the number of runs, and whether to reset */
    uint64_t ticks;
    board_start_clock(1u << 24);
    ticks = calibrate();
    board_write(output, &ticks, sizeof ticks);
    board_read(input, header, sizeof header);
    board_read(input, &state, GLUE_STATE_SIZE);
    if (header[1]) glue_reset(&state);
    while (header[0]--) {
        int status;
        for (int port = 0; port < GLUE_INPUTS; port++) board_read(input, glue_input(&arena, port), glue_input_size(port));
        ticks = board_ticks();
        status = glue_run(&arena, &state);
        ticks = board_ticks() - ticks;
        if (status) return status;
        board_write(output, &ticks, sizeof ticks);
        for (int port = 0; port < GLUE_OUTPUTS; port++) board_write(output, glue_output(&arena, port), glue_output_size(port));
    }
    board_write(output, &state, GLUE_STATE_SIZE);
    return 0;
}

/* From PCM to a label. Every 20 ms, the front end makes a row of features, and the classifier slides over the rows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "front_end.h"
#include "whistles.h"

enum { RATE = 16000, HOP = FRONT_END_INPUT0_COUNT, ROW = FRONT_END_OUTPUT0_SIZE, STRETCH = 24 /* hops */ };

static union {
    front_end_arena_t front_end;
    whistles_arena_t whistles;
} arena;
static front_end_state_t front_end_state;
static whistles_state_t whistles_state;

static const char *const labels[WHISTLES_OUTPUT0_COUNT] = {"quiet", "rising", "falling", "steady"};

/* Stands in for a microphone: faint noise, and a whistle unless the pitch is 0. */
static void record(int16_t *pcm, int32_t first_hertz, int32_t last_hertz)
{
    static uint32_t noise, phase;
    for (int i = 0; i < HOP; i++) {
        const int32_t hertz = first_hertz + (last_hertz - first_hertz) * i / HOP;
        const int32_t x = (int16_t)((phase += (uint32_t)hertz * (UINT32_MAX / RATE)) >> 16);
        noise = noise * 1664525 + 1013904223;
        pcm[i] = (int16_t)((hertz ? x * (32768 - abs(x)) / 40000 : 0) + (int8_t)(noise >> 24)); /* nearly a sine */
    }
}

/* Takes the hop that lies in the front end's input. The classifier runs once it has its hop of two rows. */
static const char *on_hop(void)
{
    static int8_t rows[WHISTLES_INPUT0_SIZE];
    static int filled, best;
    const int8_t *scores = whistles_output0(&arena);
    if (front_end_run(&arena, &front_end_state) != FRONT_END_OK) abort();
    memcpy(rows + filled, front_end_output0(&arena), ROW);
    filled = (filled + ROW) % WHISTLES_INPUT0_SIZE;
    if (filled == 0) {
        memcpy(whistles_input0(&arena), rows, sizeof rows);
        if (whistles_run(&arena, &whistles_state) != WHISTLES_OK) abort();
        for (int label = best = 0; label < WHISTLES_OUTPUT0_COUNT; label++)
            if (scores[label] > scores[best]) best = label;
    }
    return labels[best];
}

int main(void)
{
    static const int32_t pitches[][2] = {{0, 0}, {900, 2200}, {0, 0}, {3000, 1200}, {0, 0}, {1500, 1500}};
    front_end_reset(&front_end_state);
    whistles_reset(&whistles_state);
    for (int hop = 0; hop < 4 * STRETCH; hop++) { /* the front end first has to learn the noise */
        record(front_end_input0(&arena), 0, 0);
        on_hop();
    }
    for (unsigned i = 0; i < sizeof pitches / sizeof *pitches; i++) {
        const int32_t start = pitches[i][0], step = (pitches[i][1] - start) / STRETCH;
        const char *label = "";
        for (int hop = 0; hop < STRETCH; hop++) {
            record(front_end_input0(&arena), start + hop * step, start + (hop + 1) * step);
            label = on_hop();
        }
        printf("%4u ms: %s\n", (i + 1) * STRETCH * HOP * 1000 / RATE, label);
    }
    return EXIT_SUCCESS;
}

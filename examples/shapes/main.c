/* From a frame to boxes. The model decodes its boxes and suppresses their duplicates itself. */
#include <stdio.h>
#include <stdlib.h>

#include "shapes.h"

enum { SIDE = 48 };

static shapes_arena_t arena;
static const char *const labels[] = {"square", "ring"};

/* Stands in for a camera: a square of 10 pixels at row 5 and column 27, and a ring of 12 at row 25 and column 9. */
static uint8_t pixel(int y, int x)
{
    const int down = 2 * (y - 25) - 11, across = 2 * (x - 9) - 11, reach = down * down + across * across;
    const int in_square = y >= 5 && y < 15 && x >= 27 && x < 37, in_ring = reach > 8 * 8 && reach <= 12 * 12;
    return in_square || in_ring ? 190 : 40;
}

static int nearest(float value) { return (int)(value + 0.5f); }

int main(void)
{
    const float *boxes = shapes_output0(&arena), *classes = shapes_output1(&arena);
    for (int i = 0; i < SIDE * SIDE; i++) shapes_input0(&arena)[i] = (int8_t)(pixel(i / SIDE, i % SIDE) - 128);
    if (shapes_run(&arena, NULL) != SHAPES_OK) return EXIT_FAILURE;
    for (int i = 0; i < (int)*shapes_output3(&arena); i++) {
        const float *box = boxes + 4 * i;
        printf("a %s from (%d, %d) to (%d, %d)\n", labels[(int)classes[i]], nearest(box[0]), nearest(box[1]),
               nearest(box[2]), nearest(box[3]));
    }
    return EXIT_SUCCESS;
}

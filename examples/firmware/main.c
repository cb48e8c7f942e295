/* Reads handwritten digits with two models: one says whether an image is a digit at all, the other which. */
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"
#include "redraw.h"
#include "selftest/digits_selftest.h"

/* The models take turns, so they need only as much RAM as the larger. */
static union {
    redraw_arena_t redraw;
    digits_arena_t digits;
} arena;

enum { PIXELS = DIGITS_INPUT0_COUNT };

/* Eight rows of eight pixels, from 'a' for white to 'q' for black. */
static const char *const images[] = {
    "aalqpdaa" "afqmlnaa" "adnbfpaa" "aaaamlaa" "aaabqhaa" "aaakpaaa" "aamqqlba" "aanninqi",
    "aajhaaaa" "aajlaaaa" "aapeaaaa" "acqbaaaa" "afqiojaa" "afqpijka" "adqcahla" "aahoqmba",
    "aqaqaqaq" "qaqaqaqa" "aqaqaqaq" "qaqaqaqa" "aqaqaqaq" "qaqaqaqa" "aqaqaqaq" "qaqaqaqa",
};

static float pixel(const char *image, int index) { return (float)(image[index] - 'a') / 16; }

/* The autoencoder has only ever seen digits, so it draws anything else badly. */
static int is_digit(const char *image)
{
    float squared_error = 0;
    for (int i = 0; i < PIXELS; i++) redraw_input0(&arena)[i] = redraw_input0_quantize(pixel(image, i));
    if (redraw_run(&arena, NULL) != REDRAW_OK) abort();
    for (int i = 0; i < PIXELS; i++) {
        const float error = redraw_output0_dequantize(redraw_output0(&arena)[i]) - pixel(image, i);
        squared_error += error * error;
    }
    return squared_error / PIXELS < 0.05f;
}

static int classify(const char *image)
{
    const int8_t *scores = digits_output0(&arena);
    int best = 0;
    for (int i = 0; i < PIXELS; i++) digits_input0(&arena)[i] = digits_input0_quantize(pixel(image, i));
    if (digits_run(&arena, NULL) != DIGITS_OK) abort();
    for (int digit = 1; digit < DIGITS_OUTPUT0_COUNT; digit++)
        if (scores[digit] > scores[best]) best = digit;
    return best;
}

int main(void)
{
    if (digits_selftest(&arena, NULL, NULL) != DIGITS_OK) {
        puts("the self-test failed");
        return EXIT_FAILURE;
    }
    for (unsigned i = 0; i < sizeof images / sizeof *images; i++) {
        if (is_digit(images[i]))
            printf("image %u is a %d\n", i, classify(images[i]));
        else
            printf("image %u is no digit\n", i);
    }
    return EXIT_SUCCESS;
}

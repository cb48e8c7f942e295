/* Firmware with two slots for a model. Each line of updates.txt names an image, which goes to the slot not in use.
 * It switches only if the new image opens and suits it. Otherwise the old model keeps running.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mcugen_image.h"

enum { SLOT_SIZE = 16384, PIXELS = 64 };

/* A product keeps its slots in flash. Here they are in RAM, since the board cannot program its flash. */
static _Alignas(MCUGEN_IMAGE_ALIGN) uint8_t slots[2][SLOT_SIZE];
static _Alignas(16) uint8_t arena[4096], state[1024];
static mcugen_model_t model;
static int free_slot;

/* A handwritten 2: eight rows of eight pixels, from 'a' for white to 'q' for black. */
static const char picture[] = "aalqpdaa" "afqmlnaa" "adnbfpaa" "aaaamlaa" "aaabqhaa" "aaakpaaa" "aamqqlba" "aanninqi";

/* Stands for your updater, which must also check a signature over the image: it is code. */
static size_t download(const char *path, uint8_t *slot)
{
    FILE *const file = fopen(path, "rb");
    const size_t size = file ? fread(slot, 1, SLOT_SIZE, file) : 0;
    if (file) fclose(file);
    /* A core with caches must first clean the data cache and invalidate the instruction cache. */
    __asm__ volatile("dsb\nisb" ::: "memory");
    return size;
}

/* The loader knows that an image suits the core. Only the application knows what it can feed and afford. */
static int suits(const mcugen_model_t *candidate)
{
    mcugen_port_t input, output;
    if (candidate->arena_size > sizeof arena || candidate->state_size > sizeof state) return 0;
    if (candidate->input_count != 1 || mcugen_describe_input(candidate, 0, &input) != MCUGEN_OK) return 0;
    if (mcugen_describe_output(candidate, 0, &output) != MCUGEN_OK) return 0;
    return input.type == MCUGEN_TYPE_INT8 && input.count == PIXELS && input.scale > 0 && output.type == MCUGEN_TYPE_INT8;
}

static void update(const char *path)
{
    mcugen_model_t candidate;
    const int status = mcugen_open(&candidate, slots[free_slot], download(path, slots[free_slot]));
    if (status != MCUGEN_OK) {
        printf("%s is refused with error %d\n", path, status);
    } else if (!suits(&candidate)) {
        printf("%s does not suit this product\n", path);
    } else {
        printf("%s runs from slot %d\n", path, free_slot);
        model = candidate;
        mcugen_reset(&model, state);
        free_slot = !free_slot;
    }
}

/* The scales, the places of the ports and the number of outputs all come from the image. */
static void work(void)
{
    int8_t *const pixels = mcugen_input(&model, arena, 0);
    const int8_t *const scores = mcugen_output(&model, arena, 0);
    mcugen_port_t input, output;
    unsigned best = 0;
    if (mcugen_describe_input(&model, 0, &input) != MCUGEN_OK || mcugen_describe_output(&model, 0, &output) != MCUGEN_OK) {
        puts("  there is no model yet");
        return;
    }
    for (int i = 0; i < PIXELS; i++) {
        const float stored = (float)(picture[i] - 'a') / 16 / input.scale + (float)input.zero_point;
        pixels[i] = stored >= 127 ? 127 : (int8_t)((int)(stored + 128.5f) - 128);
    }
    if (mcugen_run(&model, arena, state) != MCUGEN_OK) abort();
    for (unsigned i = 1; i < output.count; i++)
        if (scores[i] > scores[best]) best = i;
    printf("  the largest of %u outputs is number %u\n", (unsigned)output.count, best);
}

int main(void)
{
    FILE *const updates = fopen("updates.txt", "r");
    char path[256];
    while (updates && fgets(path, sizeof path, updates)) {
        path[strcspn(path, "\r\n")] = 0;
        update(path);
        work();
    }
    return updates ? EXIT_SUCCESS : EXIT_FAILURE;
}

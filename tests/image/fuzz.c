/* Opens damaged copies of image.bin, each in a block of its exact size, and uses all that the loader then offers. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mcugen_image.h"

static _Alignas(16) uint8_t original[1 << 16];
static uint32_t seed = 1;
static unsigned seen[64];

static uint32_t below(uint32_t limit)
{
    seed ^= seed << 13, seed ^= seed >> 17, seed ^= seed << 5;
    return seed % limit;
}

static void check_port(const mcugen_model_t *model, const mcugen_port_t *port, const void *at)
{
    static const unsigned widths[] = {0, 1, 1, 1, 2, 4, 4, 8, 4, 8};
    const uint64_t offset = (uintptr_t)at - (uintptr_t)original;
    double count = 1;
    for (unsigned axis = 0; axis < port->rank; axis++) count *= port->shape[axis];
    assert(count == port->count && count * widths[port->type] == port->size);
    assert(offset + port->size <= model->arena_size && offset % widths[port->type] == 0);
}

static int try(const uint8_t *content, size_t size)
{
    void *block = NULL;
    mcugen_model_t model, before;
    mcugen_port_t port;
    unsigned i;
    int status = posix_memalign(&block, 16, size);
    assert(!status);
    memcpy(block, content, size);
    memset(&model, 0x5a, sizeof model), memset(&before, 0x5a, sizeof before);
    status = mcugen_open(&model, block, size);
    if (status) {
        assert(!memcmp(&model, &before, sizeof model));
    } else {
        assert((uintptr_t)model.run_ - (uintptr_t)block < size && (uintptr_t)model.reset_ - (uintptr_t)block < size);
        for (i = 0; !mcugen_describe_input(&model, i, &port); i++) check_port(&model, &port, mcugen_input(&model, original, i));
        assert(i == model.input_count && !mcugen_input(&model, original, i));
        for (i = 0; !mcugen_describe_output(&model, i, &port); i++) check_port(&model, &port, mcugen_output(&model, original, i));
        assert(i == model.output_count && !mcugen_output(&model, original, i));
    }
    free(block);
    return status;
}

int main(void)
{
    static uint8_t copy[sizeof original];
    FILE *const file = fopen("image.bin", "rb");
    const uint32_t size = (uint32_t)fread(original, 1, sizeof original, file);
    const uint32_t described = mcugen_word_(original + MCUGEN_AT_PORTS_) + 4 * MCUGEN_RECORD_SIZE_;
    fclose(file);
    assert(try(original, size) == MCUGEN_OK);
    for (uint32_t cut = 0; cut < size; cut++) assert(try(original, cut) == MCUGEN_ERROR_LENGTH);
    for (uint32_t bit = 0; bit < 8 * size; bit++) {
        original[bit / 8] ^= 1 << bit % 8;
        assert(try(original, size) != MCUGEN_OK);
        original[bit / 8] ^= 1 << bit % 8;
    }
    /* Damage with a right CRC reaches the checks behind it. */
    for (int round = 0; round < 30000; round++) {
        const uint32_t length = below(4) ? size : MCUGEN_HEADER_SIZE_ + below(size - MCUGEN_HEADER_SIZE_);
        uint32_t crc;
        memcpy(copy, original, size);
        memcpy(copy + MCUGEN_AT_SIZE_, &length, 4);
        for (uint32_t edits = 1 + below(3); edits; edits--) {
            uint8_t *const at = copy + 4 * below((below(2) ? described : MCUGEN_AT_SHA256_) / 4);
            const uint32_t values[] = {below(20), 0 - below(100), length - below(100), 1u << below(32), below(~0u),
                                       ~0u / MCUGEN_RECORD_SIZE_ + below(3), mcugen_word_(at) + below(9) - 4};
            memcpy(at, &values[below(7)], 4);
        }
        crc = mcugen_crc_(copy + MCUGEN_AT_SIZE_, copy + length);
        memcpy(copy + MCUGEN_AT_CRC_, &crc, 4);
        seen[try(copy, length)]++;
    }
    for (int status = 0; status < 64; status++)
        if (seen[status] >= 20) printf("%d\n", status);
    return 0;
}

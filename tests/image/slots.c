/* Follows the orders in input.bin with two slots, and writes the replies to output.bin. See tests/support/images.py. */
#include "board.h"
#include "mcugen_image.h"

static _Alignas(64) uint8_t slots[2][1 << 17], arena[1 << 16], states[2][1 << 12];
static mcugen_model_t models[2];

int main(void)
{
    const int input = board_open("input.bin", 0), output = board_open("output.bin", 1);
    struct {
        uint32_t is_run, slot, offset, size;
    } order;
    while (board_read(input, &order, sizeof order)) {
        mcugen_model_t *const model = &models[order.slot];
        mcugen_port_t port;
        int32_t status;
        if (order.is_run) {
            for (unsigned i = 0; !mcugen_describe_input(model, i, &port); i++)
                board_read(input, mcugen_input(model, arena, i), port.size);
            status = mcugen_run(model, arena, states[order.slot]);
        } else {
            board_read(input, slots[order.slot] + order.offset, order.size);
            __asm__ volatile("dsb\nisb" ::: "memory");
            status = mcugen_open(model, slots[order.slot] + order.offset, order.size);
            if (!status) mcugen_reset(model, states[order.slot]);
        }
        board_write(output, &status, sizeof status);
        for (unsigned i = 0; order.is_run && !mcugen_describe_output(model, i, &port); i++)
            board_write(output, mcugen_output(model, arena, i), port.size);
    }
    return 0;
}

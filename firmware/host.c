/* Stands in for board.c when the harness runs inside Python: its files are two buffers, and its clock stands still. */
#include <string.h>

#include "board.h"

int harness_main(void);

static const uint8_t *reading;
static uint8_t *writing;

/* Gives the size of the reply. */
size_t harness_exchange(const uint8_t *request, uint8_t *reply)
{
    reading = request;
    writing = reply;
    harness_main();
    return (size_t)(writing - reply);
}

int board_read(int file, void *bytes, uint32_t size)
{
    memcpy(bytes, reading, size);
    reading += size;
    return 1;
}

void board_write(int file, const void *bytes, uint32_t size)
{
    memcpy(writing, bytes, size);
    writing += size;
}

int board_open(const char *path, int writable) { return writable; }
void board_start_clock(uint32_t period) {}
uint64_t board_ticks(void) { return 0; }
uint32_t board_interrupts(void) { return 0; }
void board_spin(uint32_t loops) {}
void board_paint_stack(void) {}
uint32_t board_stack_used(volatile uint32_t *top) { return 0; }

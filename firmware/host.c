/* Stands in for board.c on the host, where the clock stands still. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "board.h"

#ifdef BOARD_IS_PROCESS /* The harness is a program of its own, with real files. */
enum { BOARD_EXIT_NO_FILE = 1 };
static FILE *files[2];

int board_open(const char *path, int writable)
{
    files[writable] = fopen(path, writable ? "wb" : "rb");
    if (!files[writable]) exit(BOARD_EXIT_NO_FILE);
    return writable;
}

int board_read(int file, void *bytes, uint32_t size) { return fread(bytes, 1, size, files[file]) == size; }

/* Flushes, so that a crash leaves all that came before it. */
void board_write(int file, const void *bytes, uint32_t size)
{
    if (fwrite(bytes, 1, size, files[file]) != size || fflush(files[file])) exit(BOARD_EXIT_NO_FILE);
}

#else /* The harness runs inside Python, and its files are two buffers. */
int harness_main(void);

static const uint8_t *reading;
static uint8_t *reply;
static size_t written, room;

/* Gives the size of the reply. Call it again if that is more than the room. */
size_t harness_exchange(const uint8_t *request, uint8_t *buffer, size_t size)
{
    reading = request;
    reply = buffer;
    written = 0;
    room = size;
    harness_main();
    return written;
}

int board_read(int file, void *bytes, uint32_t size)
{
    memcpy(bytes, reading, size);
    reading += size;
    return 1;
}

void board_write(int file, const void *bytes, uint32_t size)
{
    if (written + size <= room) memcpy(reply + written, bytes, size);
    written += size;
}

int board_open(const char *path, int writable) { return writable; }
#endif

void board_start_clock(uint32_t period) {}
uint64_t board_ticks(void) { return 0; }
uint32_t board_interrupts(void) { return 0; }
void board_spin(uint32_t loops) {}
void board_paint_stack(void) {}
uint32_t board_stack_used(volatile uint32_t *top) { return 0; }

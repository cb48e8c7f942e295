/* What a program on one of QEMU's Cortex-M boards can use: the host's files, and a clock. */
#ifndef MCUGEN_BOARD_H
#define MCUGEN_BOARD_H

#include <stdint.h>

enum { BOARD_EXIT_FAULT = 70 };

int board_open(const char *path, int writable);
int board_read(int file, void *bytes, uint32_t size); /* 0 at the end of the file */
void board_write(int file, const void *bytes, uint32_t size);
void board_print(const char *text);
void board_exit(int status);

/* Starts SysTick, with an interrupt every `period` ticks (2^24 at most). */
void board_start_clock(uint32_t period);
uint64_t board_ticks(void);

#endif

/* What a program on one of QEMU's boards can use: the host's files, a clock and a stack gauge. */
#ifndef FIRMWARE_BOARD_H
#define FIRMWARE_BOARD_H

#include <stdint.h>

enum { BOARD_EXIT_FAULT = 70, BOARD_EXIT_UNALIGNED, BOARD_EXIT_UNDEFINED, BOARD_EXIT_BAD_ADDRESS, BOARD_EXIT_CHECK };

int board_open(const char *path, int writable);
int board_read(int file, void *bytes, uint32_t size); /* 0 at the end of the file */
void board_write(int file, const void *bytes, uint32_t size);
void board_print(const char *text);
void board_exit(int status);

/* Between board.c and the file of each architecture. */
int board_ask_host(int request, const void *block);
void board_start_program(void);

/* On a Cortex-M, the clock interrupts every `period` ticks (2^24 at most). */
void board_start_clock(uint32_t period);
uint64_t board_ticks(void);
uint32_t board_interrupts(void);
void board_spin(uint32_t loops); /* two instructions a loop */

/* Paint, call a function, then ask how many bytes below the caller's stack pointer it touched. */
void board_paint_stack(void);
uint32_t board_stack_used(volatile uint32_t *top);

static inline __attribute__((always_inline)) volatile uint32_t *board_stack_pointer(void)
{
    volatile uint32_t *top = 0;
#if defined(__thumb__)
    __asm__ volatile("mov %0, sp" : "=r"(top));
#elif defined(__riscv)
    __asm__ volatile("mv %0, sp" : "=r"(top));
#endif
    return top;
}

#endif

/* What all QEMU boards share: the host's files through semihosting, the stack gauge, and the way to main. */
#include "board.h"

enum { SYS_OPEN = 1, SYS_WRITE0 = 4, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT_EXTENDED = 0x20 };
enum { MODE_READ_BINARY = 1, MODE_WRITE_BINARY = 5, APPLICATION_EXIT = 0x20026 };
enum { PAINTED_WORDS = 16384, PAINT = 0x5aa5c33c };

extern uint32_t data_image[], data_begin[], data_limit[], bss_limit[];
int main(void);

static int ask_host3(int request, uintptr_t a, uintptr_t b, uintptr_t c)
{
    const uintptr_t block[] = {a, b, c};
    return board_ask_host(request, block);
}

int board_open(const char *path, int writable)
{
    const volatile char *end = path; /* volatile keeps out strlen, which reads unaligned words */
    while (*end) end++;
    return ask_host3(SYS_OPEN, (uintptr_t)path, writable ? MODE_WRITE_BINARY : MODE_READ_BINARY, (uintptr_t)(end - path));
}

int board_read(int file, void *bytes, uint32_t size) { return !ask_host3(SYS_READ, (uintptr_t)file, (uintptr_t)bytes, size); }
void board_write(int file, const void *bytes, uint32_t size) { ask_host3(SYS_WRITE, (uintptr_t)file, (uintptr_t)bytes, size); }
void board_print(const char *text) { board_ask_host(SYS_WRITE0, text); }

void board_exit(int status)
{
    for (;;) ask_host3(SYS_EXIT_EXTENDED, APPLICATION_EXIT, (uintptr_t)status, 0);
}

/* What the checks that compiler flags add need: -fstack-protector's two symbols, and the end of abort for the rest. */
__attribute__((used)) const uintptr_t __stack_chk_guard = 0xff0a5c00;
__attribute__((used)) void __stack_chk_fail(void) { board_exit(BOARD_EXIT_CHECK); }
__attribute__((used)) void _exit(int status) { for (;;) board_exit(BOARD_EXIT_CHECK); }

void board_paint_stack(void)
{
    volatile uint32_t *const top = board_stack_pointer();
    for (int i = 1; i <= PAINTED_WORDS; i++) top[-i] = PAINT;
}

uint32_t board_stack_used(volatile uint32_t *top)
{
    volatile uint32_t *word = top - PAINTED_WORDS;
    while (word < top && *word == PAINT) word++;
    return 4 * (uint32_t)(top - word);
}

void board_start_program(void)
{
    const uint32_t *image = data_image;
    volatile uint32_t *word = data_begin;
    while (word < data_limit) *word++ = *image++;
    while (word < bss_limit) *word++ = 0;
    board_exit(main());
}

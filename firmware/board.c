/* Start-up code, semihosting and SysTick for QEMU's MPS2 and MPS3 boards. */
#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)
#define CONFIGURATION REGISTER(0xe000ed14)
#define FAULT_STATUS REGISTER(0xe000ed28)
#define COPROCESSOR_ACCESS REGISTER(0xe000ed88)

enum { SYS_OPEN = 1, SYS_WRITE0 = 4, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT_EXTENDED = 0x20 };
enum { MODE_READ_BINARY = 1, MODE_WRITE_BINARY = 5, APPLICATION_EXIT = 0x20026 };
enum { BUS_FAULTS = 0xff00, UNDEFINED_INSTRUCTION = 0x90000, UNALIGNED_ACCESS = 0x1000000 };
enum { PAINTED_WORDS = 16384, PAINT = 0x5aa5c33c };

extern uint32_t data_image[], data_begin[], data_limit[], bss_limit[], stack_limit[];
int main(void);
void reset_handler(void);

static volatile uint32_t clock_periods;

static int ask_host(int request, const void *block)
{
    register int result __asm__("r0") = request;
    register const void *argument __asm__("r1") = block;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(argument) : "memory");
    return result;
}

static int ask_host3(int request, uintptr_t a, uintptr_t b, uintptr_t c)
{
    const uintptr_t block[] = {a, b, c};
    return ask_host(request, block);
}

int board_open(const char *path, int writable)
{
    const volatile char *end = path; /* volatile keeps out strlen, which reads unaligned words */
    while (*end) end++;
    return ask_host3(SYS_OPEN, (uintptr_t)path, writable ? MODE_WRITE_BINARY : MODE_READ_BINARY, (uintptr_t)(end - path));
}

int board_read(int file, void *bytes, uint32_t size) { return !ask_host3(SYS_READ, (uintptr_t)file, (uintptr_t)bytes, size); }
void board_write(int file, const void *bytes, uint32_t size) { ask_host3(SYS_WRITE, (uintptr_t)file, (uintptr_t)bytes, size); }
void board_print(const char *text) { ask_host(SYS_WRITE0, text); }

void board_exit(int status)
{
    for (;;) ask_host3(SYS_EXIT_EXTENDED, APPLICATION_EXIT, (uintptr_t)status, 0);
}

/* What the checks that compiler flags add need: -fstack-protector's two symbols, and the end of abort for the rest. */
__attribute__((used)) const uintptr_t __stack_chk_guard = 0xff0a5c00;
__attribute__((used)) void __stack_chk_fail(void) { board_exit(BOARD_EXIT_CHECK); }
__attribute__((used)) void _exit(int status) { for (;;) board_exit(BOARD_EXIT_CHECK); }

void board_start_clock(uint32_t period)
{
    SYSTICK_RELOAD = period - 1;
    SYSTICK_VALUE = 0;
    SYSTICK_CONTROL = 7; /* on, with its interrupt, from the processor's clock */
}

uint64_t board_ticks(void)
{
    uint32_t periods, left;
    do {
        periods = clock_periods;
        left = SYSTICK_VALUE;
    } while (periods != clock_periods || !left);
    return (uint64_t)periods * (SYSTICK_RELOAD + 1) + (SYSTICK_RELOAD - left);
}

uint32_t board_interrupts(void) { return clock_periods; }

void board_spin(uint32_t loops) { __asm__ volatile(".syntax unified\n1: subs %0, #1\nbne 1b" : "+l"(loops) : : "cc"); }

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

static void systick_handler(void)
{
#if defined(__ARM_FP)
    static volatile float busy; /* like a real handler, it makes the core save and restore the vector registers */
    busy += 1.0f;
#endif
    clock_periods++;
}

static void fault_handler(void)
{
    const uint32_t status = FAULT_STATUS;
    if (status & UNALIGNED_ACCESS) board_exit(BOARD_EXIT_UNALIGNED);
    if (status & UNDEFINED_INSTRUCTION) board_exit(BOARD_EXIT_UNDEFINED);
    board_exit(status & BUS_FAULTS ? BOARD_EXIT_BAD_ADDRESS : BOARD_EXIT_FAULT);
}

void reset_handler(void)
{
    const uint32_t *image = data_image;
    volatile uint32_t *word = data_begin;
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    COPROCESSOR_ACCESS |= 0xfu << 20;
    __asm__ volatile("dsb\nisb");
#endif
#if !defined(__ARM_FEATURE_UNALIGNED)
    CONFIGURATION |= 1u << 3; /* trap unaligned access, as the core that the code was built for does */
#endif
    while (word < data_limit) *word++ = *image++;
    while (word < bss_limit) *word++ = 0;
    board_exit(main());
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {
    stack_limit,
    {reset_handler, fault_handler, fault_handler, fault_handler, fault_handler, fault_handler, fault_handler,
     [14] = systick_handler},
};

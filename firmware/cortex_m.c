/* Start-up code, the call of the host and SysTick, for QEMU's MPS2 and MPS3 boards. */
#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)
#define CONFIGURATION REGISTER(0xe000ed14)
#define FAULT_STATUS REGISTER(0xe000ed28)
#define COPROCESSOR_ACCESS REGISTER(0xe000ed88)

enum { BUS_FAULTS = 0xff00, UNDEFINED_INSTRUCTION = 0x90000, UNALIGNED_ACCESS = 0x1000000 };

extern uint32_t stack_limit[];
void reset_handler(void);

static volatile uint32_t clock_periods;

int board_ask_host(int request, const void *block)
{
    register int result __asm__("r0") = request;
    register const void *argument __asm__("r1") = block;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(argument) : "memory");
    return result;
}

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
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    COPROCESSOR_ACCESS |= 0xfu << 20;
    __asm__ volatile("dsb\nisb");
#endif
#if !defined(__ARM_FEATURE_UNALIGNED)
    CONFIGURATION |= 1u << 3; /* trap unaligned access, as the core that the code was built for does */
#endif
    board_start_program();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {
    stack_limit,
    {reset_handler, fault_handler, fault_handler, fault_handler, fault_handler, fault_handler, fault_handler,
     [14] = systick_handler},
};

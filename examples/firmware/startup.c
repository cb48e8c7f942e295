/* The least start-up code that gives a Cortex-M4 its FPU, its variables and printf through semihosting. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

extern char data_in_flash[], data_start[], data_end[], bss_start[], bss_end[];
void initialise_monitor_handles(void);
void on_reset(void);
int main(void);

void on_reset(void)
{
    *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20; /* CPACR */
    __asm__ volatile("dsb\nisb" ::: "memory");
    memcpy(data_start, data_in_flash, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    initialise_monitor_handles();
    exit(main());
}

/* Reset, NMI and HardFault. */
__attribute__((section(".handlers"), used)) static void (*const handlers[])(void) = {on_reset, abort, abort};

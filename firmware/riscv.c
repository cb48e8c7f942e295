/* Start-up code, the call of the host and the clock, for QEMU's virt board with an RV32 core. */
#include "board.h"

/* The mnemonics need _zicsr in -march, for which GCC 12 finds no library. .insn takes a CSR's number with a sign. */
enum { MSTATUS = 0x300, MTVEC = 0x305, MCAUSE = 0x342, MINSTRET = 0xb02 - 0x1000, MINSTRETH = 0xb82 - 0x1000 };
#define READ_CSR(number, to) __asm__ volatile(".insn i SYSTEM, 2, %0, zero, %1" : "=r"(to) : "i"(number) : "memory")
#define WRITE_CSR(number, from) __asm__ volatile(".insn i SYSTEM, 1, zero, %0, %1" : : "r"(from), "i"(number))

enum { FPU_ON = 1 << 13 };
enum { FETCH_FAULT = 1, ILLEGAL_INSTRUCTION, BREAKPOINT, LOAD_MISALIGNED, LOAD_FAULT, STORE_MISALIGNED, STORE_FAULT };

/* The host knows a request by the two shifts round the ebreak. All three must be uncompressed, and in one page. */
__asm__(".pushsection .text.board_ask_host, \"ax\"\n"
        ".balign 16\n"
        ".option push\n"
        ".option norvc\n"
        ".global board_ask_host\n"
        "board_ask_host:\n"
        "    slli zero, zero, 31\n"
        "    ebreak\n"
        "    srai zero, zero, 7\n"
        "    ret\n"
        ".option pop\n"
        ".popsection");

/* The count of instructions always runs, and raises no interrupt. */
void board_start_clock(uint32_t period) {}
uint32_t board_interrupts(void) { return 0; }

uint64_t board_ticks(void)
{
    uint32_t high, low, again;
    do {
        READ_CSR(MINSTRETH, high);
        READ_CSR(MINSTRET, low);
        READ_CSR(MINSTRETH, again);
    } while (high != again);
    return (uint64_t)high << 32 | low;
}

void board_spin(uint32_t loops) { __asm__ volatile("1: addi %0, %0, -1\nbnez %0, 1b" : "+r"(loops)); }

__attribute__((aligned(4))) static void trap_handler(void)
{
    uint32_t cause;
    READ_CSR(MCAUSE, cause);
    if (cause == LOAD_MISALIGNED || cause == STORE_MISALIGNED) board_exit(BOARD_EXIT_UNALIGNED);
    if (cause == ILLEGAL_INSTRUCTION) board_exit(BOARD_EXIT_UNDEFINED);
    board_exit(cause == FETCH_FAULT || cause == LOAD_FAULT || cause == STORE_FAULT ? BOARD_EXIT_BAD_ADDRESS : BOARD_EXIT_FAULT);
}

__attribute__((used)) void prepare_core(void)
{
    WRITE_CSR(MTVEC, trap_handler);
    WRITE_CSR(MSTATUS, FPU_ON);
    board_start_program();
}

__asm__(".pushsection .vectors, \"ax\"\n"
        ".global reset_handler\n"
        "reset_handler:\n"
        "    la sp, stack_limit\n"
        "    la tp, thread_data\n"
        "    tail prepare_core\n"
        ".popsection");

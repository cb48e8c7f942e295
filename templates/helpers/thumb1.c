//: MG_ASM_THUMB1
/* Every Cortex-M runs the 16-bit instructions. */
#define MG_ASM_THUMB1 MG_ASM

//: MG_SETTLE
/* Has a sum computed by this point. Otherwise GCC starts all of a loop's products at once, and runs out of registers.
 * It makes no instruction, and no result depends on it. */
#if defined(__GNUC__)
#define MG_SETTLE(sum) __asm__ volatile("" : : "r"(sum))
#else
#define MG_SETTLE(sum) ((void)0)
#endif

//: mg_held
/* A constant that stays in a register. GCC would load it anew for each comparison. */
MG_INLINE int32_t mg_held(int32_t constant)
{
#if defined(__GNUC__)
    __asm__("" : "+r"(constant));
#endif
    return constant;
}

//: mg_high_word
MG_INLINE int32_t mg_high_word(int32_t a, int32_t b) { return (int32_t)((int64_t)a * b >> 32); }

//: mg_low_bits
/* As a signed number. */
MG_INLINE int32_t mg_low_bits(uint32_t word, int count) { return (int32_t)(word << (32 - count)) >> (32 - count); }

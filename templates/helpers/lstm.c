//: MG_SATURATE
/* Clamps a variable to a signed number of so many bits. Compilers miss the one instruction for it inside loops. */
#if MG_ASM_THUMB2
#define MG_SATURATE(value, bits) __asm__("ssat %0, %1, %0" : "+r"(value) : "n"(bits))
#else
#define MG_SATURATE(value, bits) \
    do { \
        if ((value >> (bits - 1)) != (value >> 31)) value = (value >> 31) ^ (((int32_t)1 << (bits - 1)) - 1); \
    } while (0)
#endif

//: mg_gate_line
/* The sigmoid with 25 fraction bits, ready to round. The bits above those are arbitrary. */
MG_INLINE uint32_t mg_gate_line(const uint32_t *middle, int32_t argument)
{
    const uint32_t line = middle[argument >> 9];
    return (line >> 16) * (uint32_t)argument + (line << 9) + (uint32_t)(argument >> 31);
}

//: mg_gate_sigmoid
/* An argument of 3 << 12 stands for 1.0, and none is beyond 8.0. The result has 15 fraction bits. */
MG_INLINE int32_t mg_gate_sigmoid(const uint32_t *middle, int32_t argument)
{
    return (int32_t)(mg_gate_line(middle, argument) << 7 >> 17);
}

//: mg_gate_tanh
/* tanh(x) is 2 * sigmoid(2 * x) - 1. */
MG_INLINE int32_t mg_gate_tanh(const uint32_t *middle, int32_t argument)
{
    argument *= 2;
    MG_SATURATE(argument, 18);
    return (int32_t)((mg_gate_line(middle, argument) << 7) - 0x80008000u) >> 16;
}

//: mg_shift_product
/* mg_multiply by 2^-right, for a product of two 16-bit values. Both roundings fit in one sum. */
MG_INLINE int32_t mg_shift_product(int32_t product, int right)
{
    return (product + 2 * (product >> 31) + ((int32_t)1 << (right - 1)) + 1) >> right;
}

//: mg_scale_product
/* mg_multiply with a right shift, for a product of two 16-bit values. It has a bit to spare, so it can be doubled. */
MG_INLINE int32_t mg_scale_product(int32_t product, int32_t multiplier, int right)
{
#if defined(__thumb__) && !defined(__thumb2__)
    const int32_t high = mg_high_mul(product, multiplier);
#else
    const int32_t high = (int32_t)(((int64_t)(2 * product) * multiplier + 0x80000000) >> 32);
#endif
    return (high + (product >> 31) + ((int32_t)1 << (right - 1))) >> right;
}

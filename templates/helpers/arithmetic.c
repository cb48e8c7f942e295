//: mg_min
MG_INLINE int32_t mg_min(int32_t a, int32_t b) { return a < b ? a : b; }

//: mg_max
MG_INLINE int32_t mg_max(int32_t a, int32_t b) { return a > b ? a : b; }

//: mg_clamp
MG_INLINE int32_t mg_clamp(int32_t value, int32_t low, int32_t high)
{
    return value < low ? low : value > high ? high : value;
}

//: mg_ror
MG_INLINE uint32_t mg_ror(uint32_t value, int bits) { return value >> bits | value << (32 - bits); }

//: mg_high_mul
/* The high word of 2 * a * b, with ties rounded up. */
MG_INLINE int32_t mg_high_mul(int32_t a, int32_t b)
{
#if defined(__thumb__) && !defined(__thumb2__)
    /* Thumb-1 has no 64-bit multiply, and four products of halves beat the library's. */
    const int32_t a_low = a & 0xffff, b_low = b & 0xffff, a_high = a >> 16, b_high = b >> 16;
    const int32_t first = a_high * b_low + (int32_t)((uint32_t)a_low * (uint32_t)b_low >> 16);
    const int32_t second = b_high * a_low + (first & 0xffff) + 0x4000;
    return (int32_t)(2 * (uint32_t)(a_high * b_high + (first >> 16)) + (uint32_t)(second >> 15));
#else
    return (int32_t)(((int64_t)a * b + 0x40000000) >> 31);
#endif
}

//: mg_rounding_shift
/* Divides by 2^right, with ties rounded away from zero. */
MG_INLINE int32_t mg_rounding_shift(int32_t value, int right)
{
    const uint32_t mask = ((uint32_t)1 << right) - 1;
    return (value >> right) + (((uint32_t)value & mask) > (mask >> 1) + (value < 0));
}

//: mg_multiply
/* value * multiplier * 2^(shift - 31), rounded twice as TFLite Micro rounds it. */
MG_INLINE int32_t mg_multiply(int32_t value, int32_t multiplier, int shift)
{
    if (shift > 0) return mg_high_mul((int32_t)((uint32_t)value << shift), multiplier);
    value = mg_high_mul(value, multiplier);
    return shift ? (((value + (value >> 31)) >> (-shift - 1)) + 1) >> 1 : value;
}

//: mg_multiply_wide
/* The same for a 64-bit sum, which takes a 16-bit multiplier and one rounding. */
MG_INLINE int32_t mg_multiply_wide(int64_t value, int32_t multiplier, int shift)
{
    const uint64_t reduced = multiplier < 0x7fff0000 ? (uint64_t)(multiplier + 0x8000) >> 16 : 0x7fff;
    return (int32_t)((int64_t)((uint64_t)value * reduced + ((uint64_t)1 << (14 - shift))) >> (15 - shift));
}

//: mg_finish
MG_INLINE int32_t mg_finish(int32_t scaled, int32_t zero_point, int32_t low, int32_t high)
{
    return mg_clamp((int32_t)((uint32_t)scaled + (uint32_t)zero_point), low, high);
}

//: mg_reciprocal
/* 1 / (1 + x) for x in [0, 1), with 31 fraction bits: three Newton steps from 48/17 - 32/17 * (1 + x) / 2. */
MG_SHARED int32_t mg_reciprocal(uint32_t x)
{
    const int32_t half = (int32_t)((x + 0x80000000u) >> 1);
    int32_t estimate = 1515870810 + mg_high_mul(half, -1010580540);
    for (int step = 0; step < 3; step++)
        estimate += 4 * mg_high_mul(estimate, 0x20000000 - mg_high_mul(half, estimate));
    return estimate >= 0x40000000 ? INT32_MAX : 2 * estimate;
}

//: mg_leading_zeros
MG_INLINE int mg_leading_zeros(uint32_t nonzero)
{
#if defined(__GNUC__) && __SIZEOF_INT__ == 4
    return __builtin_clz(nonzero);
#else
    int count = 0;
    for (; !(nonzero >> 31); nonzero <<= 1) count++;
    return count;
#endif
}

//: mg_quantize
/* Rounds ties away from zero, saturates, and takes NaN to the zero point. */
MG_INLINE int32_t mg_quantize(float real, float scale, int32_t zero_point, int32_t low, int32_t high)
{
    const float steps = real / scale;
    int32_t whole;
    if (!(steps > -131072.0f && steps < 131072.0f)) return steps > 0 ? high : steps < 0 ? low : zero_point;
    whole = (int32_t)steps;
    whole += (steps - (float)whole >= 0.5f) - (steps - (float)whole <= -0.5f);
    return mg_clamp(whole + zero_point, low, high);
}

//: mg_lanes
MG_INLINE uint32_t mg_lanes(uint32_t low, uint32_t high) { return (low & 0xffff) | high << 16; }

//: mg_load_pair
/* Two neighbouring int16 elements of a tensor, as lanes. */
MG_INLINE uint32_t mg_load_pair(const uint8_t *from)
{
    const int16_t *const pair = (const int16_t *)(const void *)from;
    return mg_lanes((uint32_t)pair[0], (uint32_t)pair[1]);
}

//: mg_bottom mg_top
MG_INLINE int32_t mg_bottom(uint32_t lanes) { return (int16_t)lanes; }
MG_INLINE int32_t mg_top(uint32_t lanes) { return (int32_t)lanes >> 16; }

//: mg_smuad
MG_INLINE uint32_t mg_smuad(uint32_t a, uint32_t b) { return mg_smlad(a, b, 0); }

//: mg_smlad
MG_INLINE uint32_t mg_smlad(uint32_t a, uint32_t b, uint32_t sum)
{
    return sum + (uint32_t)((int32_t)(int16_t)a * (int16_t)b) + (uint32_t)(((int32_t)a >> 16) * ((int32_t)b >> 16));
}

//: mg_smmla
MG_INLINE uint32_t mg_smmla(uint32_t a, uint32_t b, uint32_t sum)
{
    return sum + (uint32_t)(((int64_t)(int32_t)a * (int32_t)b) >> 32);
}

//: mg_sadd16
MG_INLINE uint32_t mg_sadd16(uint32_t a, uint32_t b) { return mg_lanes(a + b, (a >> 16) + (b >> 16)); }

//: mg_qadd16
MG_INLINE uint32_t mg_qadd16(uint32_t a, uint32_t b)
{
    return mg_lanes((uint32_t)mg_saturate16(mg_bottom(a) + mg_bottom(b)), (uint32_t)mg_saturate16(mg_top(a) + mg_top(b)));
}

//: mg_ssub16
MG_INLINE uint32_t mg_ssub16(uint32_t a, uint32_t b) { return mg_lanes(a - b, (a >> 16) - (b >> 16)); }

//: mg_smmlar
MG_INLINE uint32_t mg_smmlar(uint32_t a, uint32_t b, uint32_t sum)
{
#if MG_ASM_DSP
    uint32_t result;
    __asm__("smmlar %0, %1, %2, %3" : "=r"(result) : "r"(a), "r"(b), "r"(sum));
    return result;
#else
    return sum + (uint32_t)(((int64_t)(int32_t)a * (int32_t)b + 0x80000000) >> 32);
#endif
}

//: mg_sxtb16
MG_INLINE uint32_t mg_sxtb16(uint32_t bytes)
{
#if MG_ASM_DSP
    uint32_t result;
    __asm__("sxtb16 %0, %1" : "=r"(result) : "r"(bytes));
    return result;
#else
    return mg_lanes((uint32_t)(int8_t)bytes, (uint32_t)(int8_t)(bytes >> 16));
#endif
}

//: mg_sxtab16
MG_INLINE uint32_t mg_sxtab16(uint32_t lanes, uint32_t bytes)
{
#if MG_ASM_DSP
    uint32_t result;
    __asm__("sxtab16 %0, %1, %2" : "=r"(result) : "r"(lanes), "r"(bytes));
    return result;
#else
    return mg_sadd16(lanes, mg_sxtb16(bytes));
#endif
}

//: mg_sxtab16_odd
MG_INLINE uint32_t mg_sxtab16_odd(uint32_t lanes, uint32_t bytes)
{
#if MG_ASM_DSP
    uint32_t result;
    __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(result) : "r"(lanes), "r"(bytes));
    return result;
#else
    return mg_sxtab16(lanes, bytes >> 8);
#endif
}

//: mg_max8
/* The larger of each pair of signed bytes. */
MG_INLINE uint32_t mg_max8(uint32_t a, uint32_t b)
{
#if MG_ASM_DSP
    uint32_t result;
    __asm__("ssub8 %0, %1, %2\nsel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
    return result;
#else
    uint32_t result = 0;
    for (int bit = 0; bit < 32; bit += 8) result |= ((int8_t)(a >> bit) > (int8_t)(b >> bit) ? a : b) & (uint32_t)0xff << bit;
    return result;
#endif
}

//: mg_scaling_addend
/* The zero point, and TFLite Micro's second rounding, which takes ties away from zero. */
MG_INLINE uint32_t mg_scaling_addend(int32_t value, int right, int32_t zero_point)
{
    return (uint32_t)(zero_point * ((int32_t)1 << right) + (right ? ((int32_t)1 << right) / 2 + (value >> 31) : 0));
}

//: mg_multiply_doubled
/* mg_multiply of half of `twice`, plus a zero point, in one multiply. The sum must fit 32 bits. */
MG_INLINE int32_t mg_multiply_doubled(int32_t twice, int32_t multiplier, int right, int32_t zero_point)
{
    return (int32_t)mg_smmlar((uint32_t)twice, (uint32_t)multiplier, mg_scaling_addend(twice, right, zero_point)) >> right;
}

//: mg_multiply_whole
/* The same for a value that is too large to double. A doubled multiplier that wraps falls short by the value. */
MG_INLINE int32_t mg_multiply_whole(int32_t value, int32_t multiplier, int right, int32_t zero_point)
{
    const uint32_t addend = mg_scaling_addend(value, right, zero_point) + (multiplier >> 30 ? (uint32_t)value : 0);
    return (int32_t)mg_smmlar((uint32_t)value, 2 * (uint32_t)multiplier, addend) >> right;
}

//: mg_saturate8
MG_INLINE int32_t mg_saturate8(int32_t value)
{
#if MG_ASM_THUMB2
    __asm__("ssat %0, #8, %1" : "=r"(value) : "r"(value) : "cc");
    return value;
#else
    return (int8_t)value == value ? value : (value >> 31) ^ 127;
#endif
}

//: mg_saturate16
MG_INLINE int32_t mg_saturate16(int32_t value)
{
#if MG_ASM_THUMB2
    __asm__("ssat %0, #16, %1" : "=r"(value) : "r"(value) : "cc");
    return value;
#else
    return (int16_t)value == value ? value : (value >> 31) ^ 32767;
#endif
}

//: mg_add_lanes
/* Moves the sums of four channels from their 16-bit lanes to `sums`. */
MG_INLINE void mg_add_lanes(int32_t *sums, uint32_t even, uint32_t odd)
{
    sums[0] += (int16_t)even;
    sums[1] += (int16_t)odd;
    sums[2] += (int32_t)even >> 16;
    sums[3] += (int32_t)odd >> 16;
}

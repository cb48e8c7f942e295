//: MG_ASM_FPU
/* Only the flags say whether a part has an FPU. */
#if MG_ASM_THUMB2 && defined(__ARM_FP) && (__ARM_FP & 4) && !defined(__SOFTFP__)
#define MG_ASM_FPU 1
#else
#define MG_ASM_FPU 0
#endif

//: MG_ASM_HELIUM_FLOAT
#if MG_ASM_FPU && defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)
#define MG_ASM_HELIUM_FLOAT 1
#else
#define MG_ASM_HELIUM_FLOAT 0
#endif

//: mg_load_float
MG_INLINE float mg_load_float(const uint8_t *from) { return *(const float *)(const void *)from; }

//: mg_store_float
MG_INLINE void mg_store_float(uint8_t *to, float value) { *(float *)(void *)to = value; }

//: mg_floats_t mg_floats_of
typedef struct { float lane[4]; } mg_floats_t;

MG_INLINE mg_floats_t mg_floats_of(float value)
{
    const mg_floats_t result = {{value, value, value, value}};
    return result;
}

//: mg_load_floats
MG_INLINE mg_floats_t mg_load_floats(const uint8_t *from)
{
    const mg_floats_t result = {
        {mg_load_float(from), mg_load_float(from + 4), mg_load_float(from + 8), mg_load_float(from + 12)}};
    return result;
}

//: mg_store_floats
MG_INLINE void mg_store_floats(uint8_t *to, mg_floats_t values)
{
    for (int i = 0; i < 4; i++) mg_store_float(to + 4 * i, values.lane[i]);
}

//: mg_multiply_floats
MG_INLINE mg_floats_t mg_multiply_floats(mg_floats_t a, mg_floats_t b)
{
    for (int i = 0; i < 4; i++) a.lane[i] = mg_rounded(a.lane[i] * b.lane[i]);
    return a;
}

//: mg_add_floats
MG_INLINE mg_floats_t mg_add_floats(mg_floats_t a, mg_floats_t b)
{
    for (int i = 0; i < 4; i++) a.lane[i] += b.lane[i];
    return a;
}

//: mg_floats_at_least
MG_INLINE mg_floats_t mg_floats_at_least(mg_floats_t a, mg_floats_t low)
{
    for (int i = 0; i < 4; i++) a.lane[i] = a.lane[i] < low.lane[i] ? low.lane[i] : a.lane[i];
    return a;
}

//: mg_floats_at_most
MG_INLINE mg_floats_t mg_floats_at_most(mg_floats_t a, mg_floats_t high)
{
    for (int i = 0; i < 4; i++) a.lane[i] = a.lane[i] > high.lane[i] ? high.lane[i] : a.lane[i];
    return a;
}

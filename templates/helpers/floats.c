//: MG_LIBM
#include <math.h>
#define MG_LIBM(function) function

//: mg_rounded
/* Keeps the compiler from fusing a product into a sum, which would round differently from core to core. */
MG_INLINE float mg_rounded(float value)
{
#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP) && (__ARM_FP & 4)
    __asm__("" : "+t"(value));
    return value;
#elif defined(__GNUC__) && (defined(__SOFTFP__) || (defined(__riscv) && !defined(__riscv_flen) && !defined(__riscv_zfinx)))
    return value; /* each operation is a call */
#else
    const volatile float stored = value;
    return stored;
#endif
}

//: mg_floor_mod
MG_INLINE float mg_floor_mod(float a, float b)
{
    const float rest = MG_LIBM(fmodf)(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

//: mg_truncate32
/* Saturates, and takes NaN to 0. */
MG_INLINE int32_t mg_truncate32(float x)
{
    return x > -0x1p31f && x < 0x1p31f ? (int32_t)x : x > 0 ? INT32_MAX : x < 0 ? INT32_MIN : 0;
}

//: mg_truncate64
/* Saturates, and takes NaN to 0. */
MG_INLINE int64_t mg_truncate64(float x)
{
    return x > -0x1p63f && x < 0x1p63f ? (int64_t)x : x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
}

//: mg_expm1
/* exp(x) - 1, as 2^n * exp(r) - 1 with |r| <= ln(2) / 2. It gives the same bits on every processor. */
MG_SHARED float mg_expm1(float x)
{
    union { uint32_t bits; float value; } power;
    if (!(x > -20.0f && x < 88.0f)) return x < 0 ? -1.0f : x > 0 ? 1.7e38f : x;
    const int32_t exponent = (int32_t)(mg_rounded(x * 1.442695f) + 127.5f);
    const float n = (float)(exponent - 127);
    const float r = mg_rounded(x - mg_rounded(n * 0.693359375f)) + mg_rounded(n * 2.1219444e-4f);
    float series = mg_rounded(r * (1.0f / 5040)) + 1.0f / 720;
    series = mg_rounded(r * series) + 1.0f / 120;
    series = mg_rounded(r * series) + 1.0f / 24;
    series = mg_rounded(r * series) + 1.0f / 6;
    series = mg_rounded(r * series) + 0.5f;
    series = mg_rounded(r * r * series) + r;
    power.bits = (uint32_t)exponent << 23;
    return mg_rounded(power.value * series) + (power.value - 1.0f);
}

//: mg_float_sigmoid
MG_INLINE float mg_float_sigmoid(float x) { return 1.0f / (mg_expm1(-x) + 2.0f); }

//: mg_float_tanh
MG_INLINE float mg_float_tanh(float x)
{
    const float grown = mg_expm1(x + x);
    return grown / (grown + 2.0f);
}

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

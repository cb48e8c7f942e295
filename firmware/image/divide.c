/* IEEE 754 division, to nearest even. On Thumb-1 cores libgcc's jumps through a table of absolute addresses. */
#include <stdint.h>

/* Without an FPU, a float is passed as the integer that has its bits. */
#define DIVISION(name, bits_t, FRACTION, EXPONENT)                                                         \
    bits_t name(bits_t a, bits_t b)                                                                        \
    {                                                                                                      \
        const bits_t one = (bits_t)1 << FRACTION, sign_bit = one << EXPONENT, infinity = sign_bit - one;   \
        const bits_t sign = (a ^ b) & sign_bit;                                                            \
        bits_t quotient = 1;                                                                               \
        int exponent = (1 << (EXPONENT - 1)) - 1;                                                          \
        a &= ~sign_bit, b &= ~sign_bit;                                                                    \
        if (a > infinity || b > infinity || (a == b && (!a || a == infinity))) return infinity | one >> 1; \
        if (a == infinity || !b) return sign | infinity;                                                   \
        if (b == infinity || !a) return sign;                                                              \
        for (; a < one; a <<= 1) exponent--;                                                               \
        for (; b < one; b <<= 1) exponent++;                                                               \
        exponent += (int)(a >> FRACTION) - (int)(b >> FRACTION);                                           \
        a = one | (a & (one - 1)), b = one | (b & (one - 1));                                              \
        if (a < b) a <<= 1, exponent--;                                                                    \
        if (exponent >= (1 << EXPONENT) - 1) return sign | infinity;                                       \
        if (exponent < -FRACTION) return sign;                                                             \
        /* Long division gives the result's bits, of which a subnormal has fewer, and one more. */         \
        const uint32_t reciprocal = 0x80000000u / ((uint32_t)(b >> (FRACTION - 15)) + 1);                  \
        a -= b;                                                                                            \
        for (int left = FRACTION + (exponent < 1 ? exponent : 1); left;) {                                 \
            const int step = left < EXPONENT ? left : EXPONENT;                                            \
            a <<= step;                                                                                    \
            uint32_t digit = (uint32_t)(a >> (FRACTION + EXPONENT - 15)) * reciprocal >> (31 - EXPONENT);  \
            for (a -= digit * b; a >= b; a -= b) digit++; /* the guess is never too large */               \
            quotient = (quotient << step) + digit, left -= step;                                           \
        }                                                                                                  \
        quotient = (quotient + (a || quotient & 2)) >> 1;                                                  \
        return sign | (quotient + (exponent < 1 ? 0 : (bits_t)(exponent - 1) << FRACTION));                \
    }

#if !defined(__thumb2__)
DIVISION(__aeabi_fdiv, uint32_t, 23, 8)
DIVISION(__aeabi_ddiv, uint64_t, 52, 11)
#endif

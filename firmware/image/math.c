/* The float functions that an image cannot take from the C library, whose own set errno and read tables at absolute
 * addresses. sqrtf, rintf and fmodf are exact, and the others within a few units in the last place.
 * Compile this with -ffp-contract=off -fno-builtin.
 */
#include <math.h>
#include <stdint.h>

#define SIGN 0x80000000u
#define INFINITE 0x7f800000u
#define ONE 0x00800000u /* the fraction's hidden bit */
#define LN2_HIGH 0x1.62e4p-1f /* so short that its product with any exponent is exact */
#define LN2_LOW 1.4286068e-6f

typedef union {
    float value;
    uint32_t bits;
} word_t;

static inline uint32_t bits_of(float value) { return (word_t){.value = value}.bits; }
static inline float float_of(uint32_t bits) { return (word_t){.bits = bits}.value; }
static inline uint32_t magnitude(float x) { return bits_of(x) & ~SIGN; }
static inline float with_sign_of(float x, float size) { return float_of(bits_of(size) | (bits_of(x) & SIGN)); }
static inline float power_of_two(int n) { return float_of((uint32_t)(n + 127) << 23); }

/* The product of two of these is exact. */
static inline float first_12_bits(float x) { return float_of(bits_of(x) & 0xfffff000u); }

/* A finite magnitude other than 0 is result * 2^(exponent - 150), with the result's bit 23 set. */
static inline uint32_t unpack(uint32_t bits, int *exponent)
{
    for (*exponent = 0; bits < ONE; bits <<= 1) --*exponent;
    *exponent += (int)(bits >> 23);
    return ONE | (bits & (ONE - 1));
}

float rintf(float x)
{
    return magnitude(x) < bits_of(0x1p23f) ? with_sign_of(x, float_of(magnitude(x)) + 0x1p23f - 0x1p23f) : x;
}

float sqrtf(float x)
{
#if defined(__thumb__) && defined(__ARM_FP)
    __asm__("vsqrt.f32 %0, %0" : "+t"(x));
    return x;
#else
    int exponent;
    uint32_t rest, root = 0;
    if (!magnitude(x) || bits_of(x) == INFINITE) return x;
    if (bits_of(x) > INFINITE) return NAN;
    rest = unpack(bits_of(x), &exponent);
    rest <<= exponent & 1 ? 1 : 2;
    for (uint32_t bit = 2 * ONE; bit; bit >>= 1, rest <<= 1)
        if (rest >= 2 * root + bit) rest -= 2 * root + bit, root += bit;
    return float_of((root + 1) / 2 + ((uint32_t)(exponent + 125) / 2 << 23)); /* no root lies half-way */
#endif
}

float fmodf(float x, float y)
{
    int exponent, last;
    uint32_t rest, divisor;
    if (magnitude(x) >= INFINITE || magnitude(y) > INFINITE || !magnitude(y)) return NAN;
    if (magnitude(x) < magnitude(y)) return x;
    rest = unpack(magnitude(x), &exponent);
    divisor = unpack(magnitude(y), &last);
    for (;; exponent--, rest <<= 1) {
        if (rest >= divisor) rest -= divisor;
        if (exponent == last) break;
    }
    if (!rest) return with_sign_of(x, 0);
    for (; rest < ONE; rest <<= 1) exponent--;
    return with_sign_of(x, float_of(exponent < 1 ? rest >> (1 - exponent) : rest + ((uint32_t)(exponent - 1) << 23)));
}

/* e^(high + low) = 2^n * (1 + result), by Taylor's series. */
static inline float reduced_exp(float high, float low, int *n)
{
    const float whole = (high + low) * 1.442695f + 0x1.8p23f, steps = whole - 0x1.8p23f;
    const float r = high - steps * LN2_HIGH + (low - steps * LN2_LOW);
    *n = (int)bits_of(whole) - (int)bits_of(0x1.8p23f);
    return r + r * r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040))))));
}

static inline float exp_of_sum(float high, float low)
{
    int n;
    float fraction;
    if (magnitude(high) > bits_of(120)) return high < 0 ? 0 : high * INFINITY;
    fraction = 1 + reduced_exp(high, low, &n);
    if (n > -126 && n < 128) return float_of(bits_of(fraction) + ((uint32_t)n << 23));
    return fraction * power_of_two(n / 2) * power_of_two(n - n / 2);
}

/* The compiler can drop the addition of -0, which changes no number. */
float expf(float x) { return exp_of_sum(x, -0.0f); }

float expm1f(float x)
{
    int n;
    float fraction;
    if (magnitude(x) > bits_of(16)) return expf(x) - 1;
    if (!magnitude(x)) return x;
    fraction = reduced_exp(x, -0.0f, &n);
    return n ? power_of_two(n) * fraction + (power_of_two(n) - 1) : fraction;
}

float tanhf(float x)
{
    float grown;
    if (magnitude(x) > bits_of(10)) return magnitude(x) > INFINITE ? x : with_sign_of(x, 1);
    grown = expm1f(2 * float_of(magnitude(x)));
    return with_sign_of(x, grown / (grown + 2));
}

/* The highest power comes first. */
static inline float polynomial(float x, const float *terms, int count)
{
    float sum = terms[0];
#pragma GCC unroll 16
    for (int i = 1; i < count; i++) sum = sum * x + terms[i];
    return sum;
}

/* Each polynomial is a fit by least squares, at the Chebyshev points of its range. */
float erfcf(float x)
{
    static const float near[] = {-0.0006747194f, 0.005114005f, -0.026834447f, 0.11283373f, -0.37612617f, 1.1283791f};
    static const float middle[] = {0.0047385185f, -0.014896341f, -0.004620674f, 0.06917283f, -0.06918409f, -0.13836896f,
        0.4151075f, -0.4151075f, 0.1572992f};
    static const float far[] = {0.012925459f, -0.06819158f, 0.046198446f, 0.09750188f, -0.10293153f, -0.17203355f,
        0.14574212f, 0.55894333f, 0.68716097f, 0.51079136f};
    const float a = float_of(magnitude(x)), high = first_12_bits(a);
    float result;
    if (magnitude(x) < bits_of(0.75f)) return 1 - x * polynomial(x * x, near, 6);
    if (magnitude(x) > bits_of(10.2f)) return magnitude(x) > INFINITE ? x : x < 0 ? 2 : 0;
    if (magnitude(x) < bits_of(1.25f)) {
        result = polynomial(a - 1, middle, 9);
    } else {
        const float t = 2 / (2 + a);
        result = polynomial(t - 0.5f, far, 10) * t * exp_of_sum(-high * high, (high - a) * (high + a));
    }
    return bits_of(x) & SIGN ? 2 - result : result;
}

/* A finite magnitude other than 0 is 2^n * result, with the result between the square roots of 0.5 and 2. */
static inline float reduced_log(uint32_t bits, float *n)
{
    int exponent;
    const uint32_t fraction = unpack(bits, &exponent), is_large = fraction > 0xb504f3;
    *n = (float)(exponent - 127 + (int)is_large);
    return float_of(fraction + ((126 - is_large) << 23));
}

/* log((1 + s) / (1 - s)) = s * (2 + result) */
static inline float log_series(float s)
{
    const float z = s * s;
    return z * (2.f / 3 + z * (2.f / 5 + z * (2.f / 7 + z * (2.f / 9 + z * (2.f / 11)))));
}

float logf(float x)
{
    float n, f, s;
    if (!magnitude(x)) return -INFINITY;
    if (bits_of(x) >= INFINITE) return bits_of(x) == INFINITE ? x : NAN;
    f = reduced_log(bits_of(x), &n) - 1;
    s = f / (2 + f);
    return n * LN2_HIGH + (f - (s * (f - log_series(s)) - n * LN2_LOW));
}

/* The exponential magnifies the error of y * log(x), so each factor is carried in two parts. */
static inline float positive_power(uint32_t x, float y)
{
    float n;
    const float m = reduced_log(x, &n), inverse = 1 / (m + 1), sum_high = first_12_bits(m + 1);
    const float s_high = first_12_bits((m - 1) * inverse);
    const float s_low = (m - 1 - s_high * sum_high - s_high * (m - (sum_high - 1))) * inverse, s = s_high + s_low;
    const float tail = 2 * s_low + s * log_series(s) + n * LN2_LOW;
    const float log_high = first_12_bits(n * LN2_HIGH + 2 * s_high + tail);
    const float log_low = n * LN2_HIGH - log_high + 2 * s_high + tail, y_high = first_12_bits(y);
    return exp_of_sum(y_high * log_high, (y - y_high) * log_high + y * log_low);
}

float powf(float x, float y)
{
    const uint32_t base = magnitude(x);
    const int is_small = magnitude(y) < bits_of(0x1p24f), whole = is_small ? (int)y : 0;
    const int is_whole = !is_small || (float)whole == y;
    float result;
    if (!magnitude(y) || bits_of(x) == bits_of(1)) return 1;
    if (base > INFINITE || magnitude(y) > INFINITE) return NAN;
    if (!base || base == INFINITE || magnitude(y) == INFINITE)
        result = base == bits_of(1) ? 1 : (base > bits_of(1)) == (y > 0) ? INFINITY : 0;
    else if (bits_of(x) & SIGN && !is_whole)
        return NAN;
    else
        result = bits_of(y) == bits_of(2) ? x * x : positive_power(base, y);
    return is_whole && whole & 1 ? with_sign_of(x, result) : result;
}

/* A magnitude of 0.5 or more in quarter turns, modulo 4, with 62 bits after the point. */
static inline uint64_t quarter_turns(uint32_t bits)
{
    static const uint32_t two_over_pi[] = {0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
    const uint32_t fraction = ONE | (bits & (ONE - 1)), first = (bits >> 23) - 120; /* earlier bits add whole turns */
    const uint32_t *const at = two_over_pi + first / 32;
    uint32_t window[3];
    for (int i = 0; i < 3; i++) window[i] = at[i] << first % 32 | at[i + 1] >> 1 >> (31 - first % 32);
    return ((uint64_t)(fraction * window[0]) << 32) + (uint64_t)fraction * window[1] + ((uint64_t)fraction * window[2] >> 32);
}

/* sin(|x| + quadrant * pi / 2) */
static float wave(float x, uint32_t quadrant)
{
    float r = float_of(magnitude(x)), z;
    if (magnitude(x) >= INFINITE) return NAN;
    if (magnitude(x) > bits_of(200)) {
        const uint64_t turns = quarter_turns(magnitude(x));
        const uint32_t rounds_up = turns >> 61 & 1;
        const uint64_t rest = rounds_up ? 0 - (turns << 2) : turns << 2;
        quadrant += (uint32_t)(turns >> 62) + rounds_up;
        r = ((float)(uint32_t)(rest >> 32) + (float)(uint32_t)rest * 0x1p-32f) * 0x1.921fb6p-32f;
        if (rounds_up) r = -r;
    } else if (magnitude(x) > bits_of(0.7853982f)) {
        const float whole = r * 0.63661975f + 0x1.8p23f, steps = whole - 0x1.8p23f;
        quadrant += bits_of(whole);
        r = r - steps * 0x1.921ep+0f - steps * 0x1.b544p-16f - steps * 6.0771006e-11f; /* pi / 2 in three parts */
    }
    z = r * r;
    if (quadrant & 1) r = 1 + z * (-1.f / 2 + z * (1.f / 24 + z * (-1.f / 720 + z * (1.f / 40320 + z * (-1.f / 3628800)))));
    else r += r * z * (-1.f / 6 + z * (1.f / 120 + z * (-1.f / 5040 + z * (1.f / 362880))));
    return quadrant & 2 ? -r : r;
}

float sinf(float x) { return wave(x, bits_of(x) & SIGN ? 2 : 0); }
float cosf(float x) { return wave(x, 1); }

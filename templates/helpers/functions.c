//: mg_shift_saturating
MG_INLINE int32_t mg_shift_saturating(int32_t value, int left)
{
    return value > INT32_MAX >> left ? INT32_MAX : value < INT32_MIN >> left ? INT32_MIN : value * ((int32_t)1 << left);
}

//: mg_interpolate
/* A function of an int16 value, from the 513 ends of its straight pieces. */
MG_INLINE int16_t mg_interpolate(const int16_t *table, int32_t value)
{
    const int16_t *ends = table + 256 + (value >> 7);
    return (int16_t)(ends[0] + (((int16_t)(ends[1] - ends[0]) * (value & 127) + 64) >> 7));
}

//: mg_inverse_sqrt
/* 1 / sqrt(x) as a multiplier and a shift: five Newton steps with 28 fraction bits. */
MG_SHARED int32_t mg_inverse_sqrt(uint32_t x, int32_t *shift)
{
    int32_t half, root = 0x10000000;
    int pairs;
    *shift = 0;
    if (x < 2) return INT32_MAX;
    pairs = (mg_leading_zeros(x) - 3) >> 1;
    half = (int32_t)((((pairs < 0 ? x >> 2 : x << 2 * pairs) >> 1) + 1) >> 1);
    for (int step = 0; step < 5; step++) {
        const int32_t cube = mg_shift_saturating(mg_high_mul(mg_high_mul(root, root), root), 6);
        root = mg_shift_saturating(mg_high_mul(0x18000000, root) - mg_high_mul(half, cube), 3);
    }
    *shift = (int)mg_min(pairs - 11, 0);
    return mg_high_mul(root, 1518500250) << mg_max(pairs - 11, 0);
}

//: mg_logarithm
/* ln x for x >= 1: a power of sqrt(2), and a rational function for the rest. x has 19 fraction bits, the result 26. */
MG_SHARED int32_t mg_logarithm(int32_t x)
{
    const int32_t root_half = 1518500250, centre = 1805811301, log_two = 1488522236;
    const int spare = mg_leading_zeros((uint32_t)x) - 1;
    const int spare_below = mg_leading_zeros((uint32_t)mg_high_mul(x, root_half)) - 1;
    const int32_t rest = mg_min(mg_shift_saturating(mg_high_mul(x << spare, root_half), 1), mg_shift_saturating(x, spare_below));
    const int32_t quarters = mg_max(45 - 4 * spare, 47 - 4 * spare_below);
    const int32_t mean = (int32_t)(((uint32_t)rest + (uint32_t)centre + 1) >> 1);
    const int32_t offset = 2 * (rest - centre), square = mg_high_mul(offset, offset);
    const int32_t numerator = mg_high_mul(offset, rest) + mg_high_mul(mg_high_mul(offset, square), 117049297);
    const int32_t series = 1057819769 + offset + mg_high_mul(127690142, square);
    const int32_t reciprocal = mg_reciprocal((uint32_t)(mg_high_mul(mean, series) + mg_high_mul(638450708, offset)));
    return 2 * (mg_high_mul(quarters * 0x800000, log_two) + mg_high_mul(mg_rounding_shift(numerator, 6), reciprocal));
}

//: mg_divide
/* a / b * multiplier * 2^(shift - 31) for 9-bit values, through a reciprocal. Division by zero saturates. */
MG_SHARED int32_t mg_divide(int32_t a, int32_t b, int32_t multiplier, int shift)
{
    int zeros, headroom, right;
    int32_t quotient;
    if (a == 0 || b == 0) return a * 256;
    if (b < 0) {
        a = -a;
        b = -b;
    }
    zeros = mg_leading_zeros((uint32_t)b);
    headroom = mg_leading_zeros((uint32_t)(a < 0 ? ~a : a) * 2 + 1);
    quotient = mg_high_mul((int32_t)((uint32_t)a << headroom), mg_reciprocal(((uint32_t)b << zeros) - 0x80000000u));
    right = 31 - zeros + headroom - shift;
    return right > 31 ? 0 : mg_rounding_shift(mg_high_mul(quotient, multiplier), (int)mg_max(right, 0));
}

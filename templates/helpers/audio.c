//: mg_headroom
/* The bits by which samples can grow. `magnitudes` is the OR of theirs. TFLite Micro's search for the peak starts anew
 * at each -32768, whose magnitude wraps round, so such a frame is searched in its way. */
MG_INLINE int32_t mg_headroom(const int16_t *samples, int32_t count, uint32_t magnitudes)
{
    int32_t peak = (int32_t)magnitudes;
    if (magnitudes & 0x8000) {
        peak = 0;
        for (int32_t i = 0; i < count; i++) {
            const int32_t sample = samples[i];
            peak = sample > peak || sample == -32768 ? sample : mg_max(peak, -sample);
        }
    }
    return peak > 0 ? mg_leading_zeros((uint32_t)peak) - 17 : 0;
}

//: mg_short_product
/* For a factor below 65536, on a core with no long multiply. */
MG_INLINE uint64_t mg_short_product(uint32_t value, uint32_t factor)
{
    return ((uint64_t)((value >> 16) * factor) << 16) + (value & 0xffff) * factor;
}

//: mg_nearest_root
/* At most 16 bits for a value of one word. Newton's method gives the root's high half, and one division the rest. */
MG_SHARED uint32_t mg_nearest_root(uint64_t x)
{
    const uint32_t high = (uint32_t)(x >> 32), low = (uint32_t)x;
    uint32_t top, root;
    int pairs;
    if (x == 0) return 0;
    pairs = mg_leading_zeros(high ? high : low) >> 1;
    top = high ? high << 2 * pairs | low >> 1 >> (31 - 2 * pairs) : low << 2 * pairs;
    root = (top >> 17) + 0x8000;
    root = (root + top / root) >> 1;
    root = (root + top / root) >> 1;
    root = (root + top / root) >> 1;
    root -= root >> 16;
    root -= root * root > top;
    if (high) {
        const uint32_t rest = ((top - root * root) << 15 | low << 2 * pairs >> 17) / root;
        root = (root << 16 | (rest - (rest >> 16))) >> pairs;
        root -= (uint64_t)root * root > x;
        return root + (x - (uint64_t)root * root > root && root != 0xffffffffu);
    }
    root >>= pairs;
    return root + (low - root * root > root && root != 0xffff);
}

//: mg_noise_gain
/* The table has the gains for 0, 1 and 2. Each octave from 2 on then has a parabola in four entries. */
MG_INLINE int32_t mg_noise_gain(const int16_t *table, uint32_t noise)
{
    const int16_t *terms;
    int32_t place;
    int zeros;
    if (noise <= 2) return table[noise];
    zeros = mg_leading_zeros(noise);
    terms = table + (122 - 4 * zeros);
    place = (int32_t)(noise << zeros >> 21 & 1023);
    return (int16_t)(terms[0] + ((((int32_t)terms[1] * 32 + ((terms[2] * place) >> 5)) * place + 0x4000) >> 15));
}

//: mg_scaled_logarithm
/* scale * ln x, and 0 below 2. `corrections` says by how much log2(1 + f) exceeds f, in 128 steps. */
MG_INLINE int16_t mg_scaled_logarithm(const int16_t *corrections, uint32_t x, uint32_t scale)
{
    const int zeros = mg_leading_zeros(x | 1);
    const int32_t fraction = (int32_t)(x << zeros >> 15 & 0xffff);
    const int16_t *const ends = corrections + (fraction >> 9);
    const uint32_t part = (uint32_t)(fraction + ends[0] + (((ends[1] - ends[0]) * (fraction & 511)) >> 16));
    const uint32_t natural = (uint32_t)(31 - zeros) * 45426 + ((part * 45426 + 0x8000) >> 16);
    return (int16_t)mg_min((int32_t)((natural * scale + 0x8000) >> 16), 32767);
}

//: mg_store_pair
/* Lanes, as two neighbouring int16 elements of a tensor. */
MG_INLINE void mg_store_pair(uint8_t *to, uint32_t lanes)
{
    int16_t *const pair = (int16_t *)(void *)to;
    pair[0] = (int16_t)lanes;
    pair[1] = (int16_t)(lanes >> 16);
}

//: MG_ASM_HELIUM
#if MG_ASM_THUMB2 && defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 1)
#define MG_ASM_HELIUM 1
#else
#define MG_ASM_HELIUM 0
#endif

//: mg_vector_t mg_lane mg_set_lane MG_VECTOR
/* A Helium vector in plain C. `lane` is the size of a lane in bytes, and `at` the first byte of one. */
typedef struct { uint32_t word[4]; } mg_vector_t;

/* Not inlined, since a twin has hundreds of these calls. */
#define MG_VECTOR MG_SHARED mg_vector_t

MG_INLINE int32_t mg_lane(const mg_vector_t *vector, int at, int lane)
{
    return (int32_t)(vector->word[at >> 2] << (32 - 8 * (lane + (at & 3)))) >> (32 - 8 * lane);
}

MG_INLINE void mg_set_lane(mg_vector_t *vector, int at, int lane, int64_t value)
{
    const uint32_t mask = 0xffffffffu >> (32 - 8 * lane) << 8 * (at & 3);
    vector->word[at >> 2] = (vector->word[at >> 2] & ~mask) | ((uint32_t)value << 8 * (at & 3) & mask);
}

//: MG_EACH_LANE
/* Returns a vector of `expression`, which sees the lanes x, y and z of the vectors a, b and c. */
#define MG_EACH_LANE(c, expression) \
    mg_vector_t result = a; \
    for (int at = 0; at < 16; at += lane) { \
        const int64_t x = mg_lane(&a, at, lane), y = mg_lane(&b, at, lane), z = mg_lane(&c, at, lane); \
        (void)z; \
        mg_set_lane(&result, at, lane, expression); \
    } \
    return result;

//: MG_REQUIRE_ALIGNED
/* Helium faults where an element is not aligned to its size. QEMU does not, so tests make the twins do it. */
#if defined(MCUGEN_TRAP_MISALIGNED)
#define MG_REQUIRE_ALIGNED(address, size) ((uintptr_t)(address) & (uintptr_t)((size) - 1) ? __builtin_trap() : (void)0)
#else
#define MG_REQUIRE_ALIGNED(address, size) ((void)0)
#endif

//: mg_read_element
/* Halfwords are elements of a tensor, in the processor's own byte order. Words are packed data. */
MG_INLINE int32_t mg_read_element(const uint8_t *from, int size)
{
    MG_REQUIRE_ALIGNED(from, size);
    return size == 1 ? (int8_t)*from : size == 2 ? *(const int16_t *)(const void *)from : (int32_t)mg_load32(from);
}

//: mg_write_element
MG_INLINE void mg_write_element(uint8_t *to, int size, int32_t value)
{
    MG_REQUIRE_ALIGNED(to, size);
    if (size == 1) *to = (uint8_t)value;
    else if (size == 2) *(int16_t *)(void *)to = (int16_t)value;
    else mg_store32(to, (uint32_t)value);
}

//: mg_lane_offset
/* Narrow offsets are unsigned, and those of a word wrap round like an address. */
MG_INLINE int32_t mg_lane_offset(const mg_vector_t *offsets, int at, int lane)
{
    return lane == 4 ? mg_lane(offsets, at, 4) : mg_lane(offsets, at, lane) & (((int32_t)1 << 8 * lane) - 1);
}

//: mg_vload
/* Only the first `count` lanes take part in an access. A load clears the others. */
MG_VECTOR mg_vload(const uint8_t *from, int lane, int size, uint32_t count)
{
    mg_vector_t result = {{0, 0, 0, 0}};
    if (lane == 4 && size == 4 && count >= 4) { /* the commonest, which compilers make one move */
        MG_REQUIRE_ALIGNED(from, 4);
        for (int i = 0; i < 4; i++) result.word[i] = mg_load32(from + 4 * i);
        return result;
    }
    for (int at = 0; at < 16 && count; at += lane, from += size, count--)
        mg_set_lane(&result, at, lane, mg_read_element(from, size));
    return result;
}

//: mg_vstore
MG_SHARED void mg_vstore(mg_vector_t value, uint8_t *to, int lane, int size, uint32_t count)
{
    for (int at = 0; at < 16 && count; at += lane, to += size, count--)
        mg_write_element(to, size, mg_lane(&value, at, lane));
}

//: mg_vgather
MG_VECTOR mg_vgather(const uint8_t *base, mg_vector_t offsets, int scale, int lane, int size, uint32_t count)
{
    mg_vector_t result = {{0, 0, 0, 0}};
    for (int at = 0; at < 16 && count; at += lane, count--)
        mg_set_lane(&result, at, lane, mg_read_element(base + scale * mg_lane_offset(&offsets, at, lane), size));
    return result;
}

//: mg_vscatter
MG_SHARED void mg_vscatter(mg_vector_t value, uint8_t *base, mg_vector_t offsets, int scale, int lane, int size, uint32_t count)
{
    for (int at = 0; at < 16 && count; at += lane, count--)
        mg_write_element(base + scale * mg_lane_offset(&offsets, at, lane), size, mg_lane(&value, at, lane));
}

//: mg_vdup
MG_INLINE mg_vector_t mg_vdup(uint32_t value, int lane)
{
    const uint32_t word = lane == 1 ? (value & 0xff) * 0x01010101u : lane == 2 ? (value & 0xffff) * 0x10001u : value;
    const mg_vector_t result = {{word, word, word, word}};
    return result;
}

//: mg_veven
MG_INLINE mg_vector_t mg_veven(uint32_t lane0, uint32_t lane2)
{
    const mg_vector_t result = {{lane0, 0, lane2, 0}};
    return result;
}

//: mg_vodd
MG_INLINE mg_vector_t mg_vodd(mg_vector_t value, uint32_t lane1, uint32_t lane3)
{
    const mg_vector_t result = {{value.word[0], lane1, value.word[2], lane3}};
    return result;
}

//: mg_vdot8
/* The order of the bytes in a word makes no difference here. */
MG_SHARED uint32_t mg_vdot8(mg_vector_t a, mg_vector_t b)
{
    const uint8_t *const x = (const uint8_t *)a.word, *const y = (const uint8_t *)b.word;
    int32_t sum = 0;
    for (int at = 0; at < 16; at++) sum += (int32_t)(int8_t)x[at] * (int8_t)y[at];
    return (uint32_t)sum;
}

//: mg_vdot16
MG_SHARED uint32_t mg_vdot16(mg_vector_t a, mg_vector_t b)
{
    uint32_t sum = 0;
    for (int at = 0; at < 16; at += 2) sum += (uint32_t)(mg_lane(&a, at, 2) * mg_lane(&b, at, 2));
    return sum;
}

//: mg_vdot32
MG_SHARED uint32_t mg_vdot32(mg_vector_t a, mg_vector_t b)
{
    return a.word[0] * b.word[0] + a.word[1] * b.word[1] + a.word[2] * b.word[2] + a.word[3] * b.word[3];
}

//: mg_saturate_lane
MG_INLINE int64_t mg_saturate_lane(int64_t value, int lane)
{
    const int64_t high = 0x7fffffff >> (32 - 8 * lane);
    return value < -high - 1 ? -high - 1 : value > high ? high : value;
}

//: mg_vnarrow
/* Shifts each lane right with ties rounded up, saturates it into its low half, and leaves the high half. */
MG_VECTOR mg_vnarrow(mg_vector_t value, int right, int lane)
{
    for (int at = 0; at < 16; at += lane) {
        const int64_t rounded = (2 * (int64_t)mg_lane(&value, at, lane) + ((int64_t)1 << right)) >> (right + 1);
        mg_set_lane(&value, at, lane / 2, mg_saturate_lane(rounded, lane / 2));
    }
    return value;
}

//: mg_vwiden
MG_VECTOR mg_vwiden(mg_vector_t value)
{
    for (int at = 0; at < 16; at += 4) mg_set_lane(&value, at, 4, mg_lane(&value, at, 2));
    return value;
}

//: mg_vadd
MG_VECTOR mg_vadd(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, x + y)
}

//: mg_vsub
MG_VECTOR mg_vsub(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, x - y)
}

//: mg_vmul
MG_VECTOR mg_vmul(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, x * y)
}

//: mg_vmax
MG_VECTOR mg_vmax(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, x > y ? x : y)
}

//: mg_vmin
MG_VECTOR mg_vmin(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, x < y ? x : y)
}

//: mg_vqadd
MG_VECTOR mg_vqadd(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, mg_saturate_lane(x + y, lane))
}

//: mg_vmulh
/* The high word of the product. */
MG_VECTOR mg_vmulh(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, x * y >> 32)
}

//: mg_vqrdmulh
/* The high word of twice the product, with ties rounded up. */
MG_VECTOR mg_vqrdmulh(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, mg_saturate_lane((x * y + 0x40000000) >> 31, lane))
}

//: mg_vshl
/* A negative amount shifts right. */
MG_VECTOR mg_vshl(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, y < 0 ? x >> -y : (int64_t)((uint64_t)x << y))
}

//: mg_vqshl
MG_VECTOR mg_vqshl(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, mg_saturate_lane(x * ((int64_t)1 << y), lane))
}

//: mg_vshr
MG_VECTOR mg_vshr(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, x >> y)
}

//: mg_vshr_unsigned
MG_VECTOR mg_vshr_unsigned(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, (uint32_t)x >> y)
}

//: mg_vrshr
/* Ties round up. */
MG_VECTOR mg_vrshr(mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(a, ((x >> (y - 1)) + 1) >> 1)
}

//: mg_vmla
MG_VECTOR mg_vmla(mg_vector_t c, mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(c, z + x * y)
}

//: mg_vmlas
MG_VECTOR mg_vmlas(mg_vector_t c, mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(c, z * x + y)
}

//: mg_vqdmlah
MG_VECTOR mg_vqdmlah(mg_vector_t c, mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(c, mg_saturate_lane(z + (x * y >> 31), lane))
}

//: mg_vqrdmlash
MG_VECTOR mg_vqrdmlash(mg_vector_t c, mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(c, mg_saturate_lane(((z * x + 0x40000000) >> 31) + y, lane))
}

//: mg_vsli
/* Shifts a left, over all but the low bits of c. */
MG_VECTOR mg_vsli(mg_vector_t c, mg_vector_t a, mg_vector_t b, int lane)
{
    MG_EACH_LANE(c, (int64_t)((uint64_t)x << y) | (z & (((int64_t)1 << y) - 1)))
}

//: MG_ASM_HELIUM
#if MG_ASM_THUMB2 && defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 1)
#define MG_ASM_HELIUM 1
#else
#define MG_ASM_HELIUM 0
#endif

//: mg_vector_t mg_lane mg_set_lane MG_EACH_LANE
/* A Helium vector in plain C. `lane` is the size of a lane in bytes, and `at` the first byte of one. */
typedef uint8_t mg_vector_t[16];

MG_INLINE int32_t mg_lane(const uint8_t *at, int lane)
{
    if (lane == 1) return (int8_t)*at;
    return lane == 2 ? (int16_t)mg_load16(at) : (int32_t)(mg_load16(at) | mg_load16(at + 2) << 16);
}

MG_INLINE void mg_set_lane(uint8_t *at, int lane, int64_t value)
{
    for (int i = 0; i < lane; i++) {
        at[i] = (uint8_t)((uint32_t)value >> 8 * i);
        MG_BARRIER();
    }
}

/* Sets each lane of `result` to `expression`, which sees the lanes x and y of the vectors a and b. */
#define MG_EACH_LANE(result, a, b, lane, expression) \
    for (int at = 0; at < 16; at += (lane)) { \
        const int64_t x = mg_lane((a) + at, lane), y = mg_lane((b) + at, lane); \
        (void)y; \
        mg_set_lane((result) + at, lane, expression); \
    }

//: mg_lane_place
/* Where in memory a lane lies. */
MG_INLINE uint32_t mg_lane_place(const uint8_t *offsets, int at, int lane, int size)
{
    if (!offsets) return (uint32_t)(at / lane * size);
    return (uint32_t)mg_lane(offsets + at, lane) & 0xffffffffu >> (32 - 8 * lane);
}

//: MG_REQUIRE_ALIGNED
/* Helium faults where an element is not aligned to its size. QEMU does not, so tests make the twins do it. */
#if defined(MCUGEN_TRAP_MISALIGNED)
#define MG_REQUIRE_ALIGNED(address, size) ((uintptr_t)(address) % (size) ? __builtin_trap() : (void)0)
#else
#define MG_REQUIRE_ALIGNED(address, size) ((void)0)
#endif

//: mg_vload
/* Only the first `active` bytes of the vector take part. The others become 0. Halfwords in memory are elements of
 * a tensor, in the processor's own byte order. */
MG_SHARED void mg_vload(mg_vector_t result, const uint8_t *base, const uint8_t *offsets, int lane, int size, int active)
{
    for (int at = 0; at < 16; at += lane) {
        const uint8_t *const from = at < active ? base + mg_lane_place(offsets, at, lane, size) : 0;
        MG_REQUIRE_ALIGNED(from, size);
        mg_set_lane(result + at, lane, !from ? 0 : size == 2 ? *(const int16_t *)(const void *)from : mg_lane(from, size));
    }
}

//: mg_vstore
MG_SHARED void mg_vstore(const mg_vector_t value, uint8_t *base, const uint8_t *offsets, int lane, int size, int active)
{
    for (int at = 0; at < active; at += lane) {
        uint8_t *const to = base + mg_lane_place(offsets, at, lane, size);
        MG_REQUIRE_ALIGNED(to, size);
        if (size == 2) *(int16_t *)(void *)to = (int16_t)mg_lane(value + at, lane);
        else mg_set_lane(to, size, mg_lane(value + at, lane));
    }
}

//: mg_vdup
MG_SHARED uint8_t *mg_vdup(mg_vector_t result, uint32_t value, int lane)
{
    for (int at = 0; at < 16; at += lane) mg_set_lane(result + at, lane, value);
    return result;
}

//: MG_SPLAT
#define MG_SPLAT(value, lane) mg_vdup((mg_vector_t){0}, value, lane)

//: mg_vpack
MG_SHARED void mg_vpack(mg_vector_t result, uint32_t a, uint32_t b, uint32_t c, uint32_t d)
{
    mg_set_lane(result, 4, a);
    mg_set_lane(result + 4, 4, b);
    mg_set_lane(result + 8, 4, c);
    mg_set_lane(result + 12, 4, d);
}

//: mg_vdot
MG_SHARED uint32_t mg_vdot(const mg_vector_t a, const mg_vector_t b, int lane)
{
    uint32_t sum = 0;
    for (int at = 0; at < 16; at += lane) sum += (uint32_t)mg_lane(a + at, lane) * (uint32_t)mg_lane(b + at, lane);
    return sum;
}

//: mg_saturate32
MG_INLINE int64_t mg_saturate32(int64_t value)
{
    return value < INT32_MIN ? INT32_MIN : value > INT32_MAX ? INT32_MAX : value;
}

//: mg_vadd
MG_SHARED void mg_vadd(mg_vector_t result, const mg_vector_t a, const mg_vector_t b, int lane)
{
    MG_EACH_LANE(result, a, b, lane, x + y)
}

//: mg_vqadd
/* For halfword lanes. */
MG_SHARED void mg_vqadd(mg_vector_t result, const mg_vector_t a, const mg_vector_t b, int lane)
{
    MG_EACH_LANE(result, a, b, lane, mg_clamp((int32_t)(x + y), -32768, 32767))
}

//: mg_vsub
MG_SHARED void mg_vsub(mg_vector_t result, const mg_vector_t a, const mg_vector_t b, int lane)
{
    MG_EACH_LANE(result, a, b, lane, x - y)
}

//: mg_vmul
MG_SHARED void mg_vmul(mg_vector_t result, const mg_vector_t a, const mg_vector_t b, int lane)
{
    MG_EACH_LANE(result, a, b, lane, x * y)
}

//: mg_vmulh
/* For word lanes: the high word of a * b. */
MG_SHARED void mg_vmulh(mg_vector_t result, const mg_vector_t a, const mg_vector_t b, int lane)
{
    MG_EACH_LANE(result, a, b, lane, x * y >> 32)
}

//: mg_vmax
MG_SHARED void mg_vmax(mg_vector_t result, const mg_vector_t a, const mg_vector_t b, int lane)
{
    MG_EACH_LANE(result, a, b, lane, x > y ? x : y)
}

//: mg_vmin
MG_SHARED void mg_vmin(mg_vector_t result, const mg_vector_t a, const mg_vector_t b, int lane)
{
    MG_EACH_LANE(result, a, b, lane, x < y ? x : y)
}

//: mg_vqrdmulh
/* For word lanes: the high word of 2 * a * b, with ties rounded up. */
MG_SHARED void mg_vqrdmulh(mg_vector_t result, const mg_vector_t a, const mg_vector_t b, int lane)
{
    MG_EACH_LANE(result, a, b, lane, mg_saturate32((x * y + 0x40000000) >> 31))
}

//: mg_vshl
/* A negative amount shifts right. */
MG_SHARED void mg_vshl(mg_vector_t result, const mg_vector_t a, const mg_vector_t b, int lane)
{
    MG_EACH_LANE(result, a, b, lane, y < 0 ? x >> -y : (int64_t)((uint64_t)x << y))
}

//: mg_vmla
MG_SHARED void mg_vmla(mg_vector_t value, const mg_vector_t vector, uint32_t scalar)
{
    MG_EACH_LANE(value, value, vector, 4, x + y * (int32_t)scalar)
}

//: mg_vmlas
MG_SHARED void mg_vmlas(mg_vector_t value, const mg_vector_t vector, uint32_t scalar)
{
    MG_EACH_LANE(value, value, vector, 4, x * y + (int32_t)scalar)
}

//: mg_vqdmlah
MG_SHARED void mg_vqdmlah(mg_vector_t value, const mg_vector_t vector, uint32_t scalar)
{
    MG_EACH_LANE(value, value, vector, 4, mg_saturate32(x + (y * (int32_t)scalar >> 31)))
}

//: mg_vqrdmlash
MG_SHARED void mg_vqrdmlash(mg_vector_t value, const mg_vector_t vector, uint32_t scalar)
{
    MG_EACH_LANE(value, value, vector, 4, mg_saturate32(((x * y + 0x40000000) >> 31) + (int32_t)scalar))
}

//: mg_vleft
MG_SHARED void mg_vleft(mg_vector_t result, const mg_vector_t value, int amount)
{
    MG_EACH_LANE(result, value, value, 4, x * ((int64_t)1 << amount))
}

//: mg_vleft_saturated
MG_SHARED void mg_vleft_saturated(mg_vector_t result, const mg_vector_t value, int amount)
{
    MG_EACH_LANE(result, value, value, 4, mg_saturate32(x * ((int64_t)1 << amount)))
}

//: mg_vright
MG_SHARED void mg_vright(mg_vector_t result, const mg_vector_t value, int amount)
{
    MG_EACH_LANE(result, value, value, 4, x >> amount)
}

//: mg_vright_unsigned
MG_SHARED void mg_vright_unsigned(mg_vector_t result, const mg_vector_t value, int amount)
{
    MG_EACH_LANE(result, value, value, 4, (uint32_t)x >> amount)
}

//: mg_vright_rounded
MG_SHARED void mg_vright_rounded(mg_vector_t result, const mg_vector_t value, int amount)
{
    MG_EACH_LANE(result, value, value, 4, ((x >> (amount - 1)) + 1) >> 1)
}

//: mg_vnarrow
/* Saturates each lane into its low half, and leaves the high half. */
MG_SHARED void mg_vnarrow(mg_vector_t value, int lane, int right)
{
    const int32_t high = ((int32_t)1 << (4 * lane - 1)) - 1;
    for (int at = 0; at < 16; at += lane) {
        const int64_t rounded = (2 * (int64_t)mg_lane(value + at, lane) + ((int64_t)1 << right)) >> (right + 1);
        mg_set_lane(value + at, lane / 2, mg_clamp((int32_t)rounded, -high - 1, high));
    }
}

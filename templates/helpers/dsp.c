//: mg_lanes
MG_INLINE uint32_t mg_lanes(uint32_t low, uint32_t high) { return (low & 0xffff) | high << 16; }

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

//: mg_smmlar
MG_INLINE uint32_t mg_smmlar(uint32_t a, uint32_t b, uint32_t sum)
{
    return sum + (uint32_t)(((int64_t)(int32_t)a * (int32_t)b + 0x80000000) >> 32);
}

//: mg_sxtb16
MG_INLINE uint32_t mg_sxtb16(uint32_t bytes) { return mg_lanes((uint32_t)(int8_t)bytes, (uint32_t)(int8_t)(bytes >> 16)); }

//: mg_sadd16
MG_INLINE uint32_t mg_sadd16(uint32_t a, uint32_t b) { return mg_lanes(a + b, (a >> 16) + (b >> 16)); }

//: mg_ssub16
MG_INLINE uint32_t mg_ssub16(uint32_t a, uint32_t b) { return mg_lanes(a - b, (a >> 16) - (b >> 16)); }

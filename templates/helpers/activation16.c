//: mg_interpolate_sigmoid
/* The sigmoid with 16 + `bits` fraction bits, where `magnitude` has `bits` bits between two entries. */
MG_INLINE int32_t mg_interpolate_sigmoid(const uint16_t *table, uint32_t magnitude, int bits, int32_t beyond)
{
    const uint32_t entry = magnitude >> bits;
    if (entry >= 255) return beyond;
    return ((int32_t)table[entry] << bits) + (int32_t)(magnitude & ((1u << bits) - 1)) * (table[entry + 1] - table[entry]);
}

//: mg_sigmoid16
/* An argument of 3 << 12 stands for 1.0. The result has 15 fraction bits. */
MG_INLINE int32_t mg_sigmoid16(const uint16_t *table, int32_t argument)
{
    const uint32_t magnitude = argument < 0 ? 0 - (uint32_t)argument : (uint32_t)argument;
    const int32_t upper = mg_interpolate_sigmoid(table, magnitude, 9, (int32_t)0x7fff << 10);
    return ((argument < 0 ? 0x1ffffff - upper : upper) + 0x200) >> 10;
}

//: mg_tanh16
/* An argument of 3 << 12 stands for 1.0. The result has 15 fraction bits. */
MG_INLINE int32_t mg_tanh16(const uint16_t *table, int32_t argument)
{
    const uint32_t magnitude = argument < 0 ? 0 - (uint32_t)argument : (uint32_t)argument;
    const int32_t upper = mg_interpolate_sigmoid(table, magnitude, 8, (int32_t)0xffff << 8) - 0x800000;
    return ((argument < 0 ? -1 - upper : upper) + 0x80) >> 8;
}

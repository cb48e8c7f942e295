//: mg_copy_run
/* For any alignment. Front to back, so `to` may overlap `from` from below. */
MG_SHARED void mg_copy_run(void *to, const void *from, uint32_t size)
{
    uint8_t *out = (uint8_t *)to;
    const uint8_t *in = (const uint8_t *)from;
    if (!(((uintptr_t)out | (uintptr_t)in) & 3)) {
        mg_copy_aligned(to, from, size);
        return;
    }
#if MG_ASM_UNALIGNED
    for (const uint8_t *end = in + (size & ~7u); in != end; in += 8, out += 8) {
        const uint32_t a = mg_load_unaligned(in), b = mg_load_unaligned(in + 4);
        mg_store_unaligned(out, a);
        mg_store_unaligned(out + 4, b);
        MG_BARRIER();
    }
    size &= 7;
#else
    for (const uint8_t *end = in + (size & ~3u); in != end; in += 4, out += 4) {
        const uint8_t a = in[0], b = in[1], c = in[2], d = in[3];
        out[0] = a;
        out[1] = b;
        out[2] = c;
        out[3] = d;
        MG_BARRIER();
    }
    size &= 3;
#endif
    for (; size; size--) {
        *out++ = *in++;
        MG_BARRIER();
    }
}

//: mg_fill_run
MG_SHARED void mg_fill_run(void *to, uint8_t byte, uint32_t size)
{
    uint8_t *out = (uint8_t *)to, *const end = out + size;
    while (out != end) {
        for (; !((uintptr_t)out & 3) && end - out >= 4; out += 4) {
            mg_store32(out, byte * (uint32_t)0x01010101);
            MG_BARRIER();
        }
        if (out != end) *out++ = byte;
        MG_BARRIER();
    }
}

//: mg_word_t MG_NATIVE_WORDS
/* Packed data is little-endian on every processor. */
#if defined(__GNUC__) && defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define MG_NATIVE_WORDS 1
typedef uint32_t __attribute__((may_alias)) mg_word_t;
struct __attribute__((packed, may_alias)) mg_loose_word { uint32_t value; };
#else
#define MG_NATIVE_WORDS 0
#endif

//: mg_load16
MG_INLINE uint32_t mg_load16(const uint8_t *from) { return from[0] | (uint32_t)from[1] << 8; }

//: mg_store16
MG_INLINE void mg_store16(uint8_t *to, uint32_t value)
{
    to[0] = (uint8_t)value;
    to[1] = (uint8_t)(value >> 8);
}

//: mg_load32
/* The address must be aligned. */
MG_INLINE uint32_t mg_load32(const uint8_t *from)
{
#if MG_NATIVE_WORDS
    return *(const mg_word_t *)(const void *)from;
#else
    return mg_load16(from) | mg_load16(from + 2) << 16;
#endif
}

//: mg_store32
MG_INLINE void mg_store32(uint8_t *to, uint32_t value)
{
#if MG_NATIVE_WORDS
    *(mg_word_t *)(void *)to = value;
#else
    mg_store16(to, value);
    mg_store16(to + 2, value >> 16);
#endif
}

//: mg_copy_bytes
/* Front to back, so `to` may overlap `from` from below. */
MG_SHARED void mg_copy_bytes(void *to, const void *from, uint32_t size)
{
    for (uint32_t i = 0; i < size; i++) {
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
        MG_BARRIER();
    }
}

//: mg_copy_aligned
/* Both start on a word. Front to back, so `to` may overlap `from` from below. */
MG_SHARED void mg_copy_aligned(void *to, const void *from, uint32_t size)
{
    uint8_t *out = (uint8_t *)to;
    const uint8_t *in = (const uint8_t *)from;
    for (const uint8_t *end = in + (size & ~15u); in != end; in += 16, out += 16) {
        const uint32_t a = mg_load32(in), b = mg_load32(in + 4), c = mg_load32(in + 8), d = mg_load32(in + 12);
        mg_store32(out, a);
        mg_store32(out + 4, b);
        mg_store32(out + 8, c);
        mg_store32(out + 12, d);
        MG_BARRIER();
    }
    for (size &= 15; size >= 4; size -= 4, in += 4, out += 4) {
        mg_store32(out, mg_load32(in));
        MG_BARRIER();
    }
    while (size--) {
        *out++ = *in++;
        MG_BARRIER();
    }
}

//: mg_load_unaligned
MG_INLINE uint32_t mg_load_unaligned(const uint8_t *from)
{
#if MG_NATIVE_WORDS
    return ((const struct mg_loose_word *)(const void *)from)->value;
#else
    return mg_load32(from);
#endif
}

//: mg_store_unaligned
MG_INLINE void mg_store_unaligned(uint8_t *to, uint32_t value)
{
#if MG_NATIVE_WORDS
    ((struct mg_loose_word *)(void *)to)->value = value;
#else
    mg_store32(to, value);
#endif
}

//: mg_fill_words
MG_SHARED void mg_fill_words(uint8_t *to, uint32_t word, uint32_t count)
{
    for (; count >= 4; count -= 4, to += 16) {
        mg_store32(to, word);
        mg_store32(to + 4, word);
        mg_store32(to + 8, word);
        mg_store32(to + 12, word);
        MG_BARRIER();
    }
    for (; count; count--, to += 4) {
        mg_store32(to, word);
        MG_BARRIER();
    }
}

/* Looks an instruction up in the tables, and reads its registers from the fields of the pattern. */
#include <stddef.h>
#include <string.h>

#include "encodings.h"

enum { LOAD_LATENCY = 2, VECTOR_BEATS = 2, FIRST_WIDE_PREFIX = 0xe8 };

/* An instruction's bits start at the top of `code`, whatever its size. */
struct match {
    uint32_t code;
    const char *pattern;
};

/* The bits under one character of the pattern. */
static uint32_t field(struct match match, char letter)
{
    uint32_t value = 0;
    int bit = 31;
    for (const char *at = match.pattern; *at; at++) {
        if (*at == letter) value = value << 1 | (match.code >> bit & 1);
        if (*at != ' ') bit--;
    }
    return value;
}

static bool has_field(struct match match, char letter) { return strchr(match.pattern, letter) != NULL; }

static const struct encoding *find(const struct encoding *table, uint32_t code)
{
    for (const struct encoding *row = table; row->name; row++) {
        const struct match plain = {code, row->pattern}, inverted = {~code, row->pattern};
        if (!field(plain, '0') && !field(inverted, '1')) return row;
    }
    return NULL;
}

static int register_number(struct match match, char letter)
{
    const int value = (int)field(match, letter);
    if (strchr("DNMXAT", letter)) return Q0 + value;
    if (strchr("vky", letter)) return 2 * value;
    return letter == 'o' ? 2 * value + 1 : value;
}

/* Nothing waits for pc, and in many fields its number means no register. */
static register_set without_pc(register_set set) { return set & ~(1u << PC); }

static register_set registers(struct match match, const char *letters)
{
    register_set set = 0;
    for (; *letters; letters++)
        if (has_field(match, *letters)) set |= 1u << register_number(match, *letters);
    return without_pc(set);
}

static void describe_access(struct instruction *in, struct match match)
{
    const register_set data = registers(match, "tuT") | without_pc(field(match, 'l'));
    in->pipe = MEMORY_PIPE;
    in->address_operands = registers(match, "aiA") | (in->traits & ON_STACK ? 1u << SP : 0);
    in->written_back = field(match, 'w') ? registers(match, "a") : 0;
    in->listed += __builtin_popcount(field(match, 'l')) + (int)(field(match, 'p') + field(match, 'c'));
    if (has_field(match, 'r') && !field(match, 'r')) {
        in->traits |= STORES;
        in->operands = data;
    } else {
        in->results = data;
    }
}

static void describe(struct instruction *in, const struct encoding *row, uint32_t code)
{
    const struct match match = {code, row->pattern};
    in->kind = row->kind;
    in->pipe = row->pipe;
    in->traits = row->traits;
    in->listed = row->listed;
    in->operands = registers(match, "nmkxyNMX");
    in->results = registers(match, "devoxyDX");
    if (SINGLE <= row->kind && row->kind <= GATHER) {
        in->latency = LOAD_LATENCY;
        describe_access(in, match);
    }
    if (row->latency) in->latency = row->latency;
    if (row->beats) in->beats = row->beats;
    if (row->traits & MAY_BE_MOVE && field(match, 'N') == field(match, 'M')) in->pipe = EITHER_PIPE;
}

/* What no table knows takes one cycle and depends on nothing. */
struct instruction decode(uint32_t address, const uint8_t *bytes)
{
    /* QEMU's own size is wrong near the end of a page, where it includes a look at the next instruction. */
    const uint32_t size = bytes[1] >= FIRST_WIDE_PREFIX ? 4 : 2;
    struct instruction in = {.address = address, .size = size, .latency = 1, .beats = 1};
    const uint32_t first = bytes[0] | bytes[1] << 8, second = size == 4 ? bytes[2] | bytes[3] << 8 : 0;
    const uint32_t code = first << 16 | second;
    const struct encoding *row = find(size == 2 ? narrow_encodings : wide_encodings, code);
    if (!row && size == 4) row = find(float_encodings, code);
    if (!row && size == 4 && (row = find(helium_encodings, code))) in.beats = VECTOR_BEATS;
    if (row) describe(&in, row, code);
    return in;
}

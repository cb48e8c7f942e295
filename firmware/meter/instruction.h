/* What the timing models need to know of an instruction. */
#ifndef METER_INSTRUCTION_H
#define METER_INSTRUCTION_H

#include <stdbool.h>
#include <stdint.h>

enum kind {
    OTHER,
    SINGLE,     /* loads or stores one register */
    PAIR,       /* two words */
    MULTIPLE,   /* a list of registers */
    CONTIGUOUS, /* a vector from consecutive addresses */
    GATHER,     /* a vector with an address for each element; scatters too */
    DIVIDE,
    FUSED_MULTIPLY,
    IF_THEN,
    CALL,
    LOOP_END,
    START_MARK,
    STOP_MARK,
};

/* The Cortex-M55's. A move between registers takes whichever arithmetic pipe is free first. */
enum pipe { NO_PIPE, MEMORY_PIPE, INTEGER_PIPE, MULTIPLY_PIPE, EITHER_PIPE };

enum trait {
    STORES = 1,
    INDEXED = 2,       /* its address adds two registers */
    ON_STACK = 4,      /* its base is sp, though no field says so */
    SIMPLE = 8,        /* on a Cortex-M55, it can issue beside another 16-bit instruction */
    DIRECT = 16,       /* a branch whose target is in the instruction */
    MAY_BE_MOVE = 32,  /* it is a move where its two operands are one register */
};

/* A set has a bit for each of r0 to r15, then for each of q0 to q7. */
typedef uint32_t register_set;
enum { SP = 13, PC = 15, Q0 = 16, REGISTER_COUNT = 24 };

enum { MOST_ACCESSES = 32 };

struct accesses {
    unsigned count, bytes_each;
    uint32_t addresses[MOST_ACCESSES];
};

struct instruction {
    uint32_t address, size;
    enum kind kind;
    enum pipe pipe;
    unsigned traits;
    int latency; /* cycles until a Cortex-M55 has the result */
    int beats;   /* cycles for which it holds its pipe */
    int listed;  /* registers in its list */
    register_set operands, address_operands, results, written_back;
    struct accesses accesses; /* of the run that is being timed; none if its condition failed */
};

struct instruction decode(uint32_t address, const uint8_t *bytes);

static inline bool is_load(const struct instruction *in) { return in->kind == SINGLE && !(in->traits & STORES); }
static inline bool is_store(const struct instruction *in) { return in->kind == SINGLE && (in->traits & STORES); }

/* After a branch, it takes two fetches. */
static inline bool straddles_words(const struct instruction *in) { return in->size == 4 && in->address % 4; }

static inline bool is_unaligned(const struct accesses *accesses)
{
    const unsigned alignment = accesses->bytes_each < 4 ? accesses->bytes_each : 4;
    return accesses->count && accesses->addresses[0] % alignment;
}

#endif

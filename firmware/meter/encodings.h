/* The instruction set as tables. The first row whose pattern matches describes an instruction.
 *
 * A pattern gives the bits from the highest down, as Arm's manuals draw them: 0 and 1 must match, a dot is any bit, and
 * the bits under one letter make a field. Small letters name core registers, and capitals vector registers.
 *
 *     d e D    a result                  a i A   a part of the address
 *     n m N M  an operand                t u T   loaded or stored
 *     x X      an operand and a result   l       a bit for each register that is loaded or stored
 *     v o      a result: 2v, 2o + 1      p       a bit for lr or pc in that list
 *     k        an operand: 2k            c       the count of words in a list
 *     y        as x: 2y                  r w     1 to read memory; 1 to write the base back
 */
#ifndef METER_ENCODINGS_H
#define METER_ENCODINGS_H

#include "instruction.h"

/* The members are those of an instruction. A latency or beats of 0 stands for the table's usual figure. */
struct encoding {
    const char *name, *pattern;
    enum kind kind;
    enum pipe pipe;
    unsigned traits;
    int latency, beats, listed;
};

/* Each ends with a row that has no name. */
extern const struct encoding narrow_encodings[], wide_encodings[], float_encodings[], helium_encodings[];

#endif

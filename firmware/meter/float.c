/* Scalar floating point, and moves between the register files. Dependences between S registers are not followed. */
#include "encodings.h"

const struct encoding float_encodings[] = {
    {"VMOV two words",    "1110 1100 010. .... .... 101. .... ....", MULTIPLE, .listed = 1},
    {"VLDR, VSTR single", "1110 1101 ..0r aaaa .... 1010 .... ....", SINGLE},
    {"VLDR, VSTR double", "1110 1101 ..0r aaaa .... 1011 .... ....", PAIR},
    {"VLDM, VSTM",        "1110 110. ...r aaaa .... 101. cccc cccc", MULTIPLE},

    {"VMRS",              "1110 1110 1111 .... dddd 10.. ...1 ....", .pipe = MULTIPLY_PIPE},
    {"VMSR",              "1110 1110 1110 .... nnnn 1010 ...1 ....", .pipe = EITHER_PIPE},
    {"VMOV from a lane",  "1110 1110 ...1 NNN. dddd 10.. ...1 ....", .pipe = MULTIPLY_PIPE},
    {"VMOV to a lane",    "1110 1110 0..0 DDD. nnnn 10.. ...1 ....", .pipe = EITHER_PIPE},

    {"VDIV",              "1110 1110 1.00 .... .... 10.. ...0 ....", .pipe = MULTIPLY_PIPE, .beats = 14},
    {"VSQRT",             "1110 1110 1.11 0001 .... 10.. 11.0 ....", .pipe = MULTIPLY_PIPE, .beats = 14},
    {"VMLA, VMLS",        "1110 1110 0.0. .... .... 10.. ...0 ....", .pipe = MULTIPLY_PIPE, .beats = 3},
    {"VFMA, VFMS",        "1110 1110 1.10 .... .... 10.. ...0 ....", FUSED_MULTIPLY, MULTIPLY_PIPE},
    {"VFNMA, VFNMS",      "1110 1110 1.01 .... .... 10.. ...0 ....", FUSED_MULTIPLY, MULTIPLY_PIPE},
    {"other arithmetic",  "111. 1110 .... .... .... 10.. ...0 ....", .pipe = MULTIPLY_PIPE},
    {0},
};

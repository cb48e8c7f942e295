/* Helium. Unless its row says otherwise, an instruction holds its pipe for two beats. */
#include "encodings.h"

#define INTEGER(cycles) .pipe = INTEGER_PIPE, .latency = cycles
#define MULTIPLY(cycles) .pipe = MULTIPLY_PIPE, .latency = cycles
#define MOVE .pipe = EITHER_PIPE

const struct encoding helium_encodings[] = {
    {"VMOV to two lanes",          "1110 1100 0.01 nnnn DDD. 111. .... mmmm", MOVE},
    {"VMOV from two lanes",        "1110 1100 0.00 dddd MMM. 111. .... eeee", MULTIPLY(1)},
    {"VDUP",                       "1110 1110 1..0 DDD. nnnn 1011 ...1 ....", INTEGER(1)},
    {"VPST, VPNOT",                "1111 1110 0.11 0001 ...0 1111 0100 1101", .beats = 1},

    {"VLDR, VSTR by offsets",      "111. 1100 1.0r aaaa TTT0 111. .... AAA.", GATHER, .latency = 2},
    {"VLDR, VSTR by bases",        "1111 1101 ...r AAA. TTT1 111. .... ....", GATHER, .latency = 2},
    {"VLDR, VSTR, VLDn, VSTn",     "111. 110. ..wr aaaa TTT1 111. .... ....", CONTIGUOUS, .latency = 1},
    {"VLDR, VSTR widening",        "111. 110. ..wr .aaa TTT0 111. .... ....", CONTIGUOUS, .latency = 1},

    /* Two vector operands */
    {"VORR, VMOV",                 "1110 1111 0.10 NNN. DDD. 0001 .... MMM.", INTEGER(1), .traits = MAY_BE_MOVE},
    {"VQSHL",                      "111. 1111 0... NNN. DDD. 0100 ...1 MMM.", INTEGER(2)},
    {"VRSHL, VQRSHL",              "111. 1111 0... NNN. DDD. 0101 .... MMM.", INTEGER(2)},
    {"VADD, VSUB",                 "111. 1111 0... NNN. DDD. 1000 .... MMM.", INTEGER(1)},
    {"VMUL, VQDMULH, float",       "111. 1111 0... NNN. DDD. 1... .... MMM.", MULTIPLY(2)},
    {"logic, VMAX, VQADD, VSHL",   "111. 1111 0... NNN. DDD. 0... .... MMM.", INTEGER(1)},

    /* One vector operand, or an immediate */
    {"VRINT, VCVT",                "111. 1111 1... ..1. DDD. .... ...0 MMM.", MULTIPLY(2)},
    {"VABS, VNEG float",           "111. 1111 1... ...1 DDD. .1.. ...0 MMM.", MULTIPLY(2)},
    {"VABS, VNEG, VREV, VCLZ",     "111. 1111 1... .... DDD. .... ...0 MMM.", INTEGER(1)},
    {"VMOV immediate",             "111. 1111 1.00 0... DDD. .... ...1 ....", MOVE},
    {"VCVT fixed point",           "111. 1111 1... .... DDD. 11.. ...1 MMM.", MULTIPLY(2)},
    {"VRSHR",                      "111. 1111 1... .... DDD. 0010 ...1 MMM.", INTEGER(2)},
    {"VQSHL immediate",            "111. 1111 1... .... DDD. 011. ...1 MMM.", INTEGER(2)},
    {"VSHR, VSHL, VSRI, VSLI",     "111. 1111 1... .... DDD. .... ...1 MMM.", INTEGER(1)},
    {"VMOVL, VSHLL",               "111. 1110 1.1. .... DDD. 111. .1.. MMM.", INTEGER(1)},
    {"VSHRN, VQSHRN",              "111. 1110 1.0. .... DDD. 111. .1.. MMM.", INTEGER(3)},

    /* Sums into core registers. The accumulator is no operand, since a chain of sums does not wait for it. */
    {"VADDV",                      "111. 1110 1111 ...1 vvv. 1111 .0.. MMM.", MULTIPLY(3)},
    {"VMLADAV, VMAXV",             "111. 1110 111. NNN. vvv. 111. .0.. MMM.", MULTIPLY(3)},
    {"VMLALDAV, VADDLV",           "111. 1110 1ooo NNN. vvv. 111. .0.. MMM.", MULTIPLY(3)},

    /* A vector and a core register */
    {"VQSHL, VQRSHL scalar",       "111. 1110 0.11 ...1 XXX. 1110 111. mmmm", INTEGER(2)},
    {"VRSHL scalar",               "111. 1110 0.11 ..11 XXX. 1110 011. mmmm", INTEGER(2)},
    {"VSHL scalar",                "111. 1110 0.11 ..01 XXX. 1110 011. mmmm", INTEGER(1)},
    {"VMLA, VQDMLAH, VFMA scalar", "111. 1110 0... NNN. XXX. 1110 .10. mmmm", MULTIPLY(2)},
    {"VMUL, VQDMULH scalar",       "111. 1110 0... NNN. DDD. 1110 .11. mmmm", MULTIPLY(2)},
    {"VCMP scalar",                "1111 1110 0... NNN1 .... 1111 .1.. mmmm", MULTIPLY(1)},
    {"VCMP float scalar",          "1110 1110 0.11 NNN1 .... 1111 .1.. mmmm", MULTIPLY(1)},
    {"VQDMULL, float sums scalar", "111. 1110 0.11 NNN0 DDD. 1111 .1.. mmmm", MULTIPLY(2)},
    {"VIDUP, VDDUP",               "1110 1110 0... kkk1 DDD. 1111 .11. ....", INTEGER(1)},
    {"VADD, VSUB, VQADD scalar",   "111. 1110 0... NNN. DDD. 1111 .1.. mmmm", INTEGER(1)},

    /* The rest with vector operands */
    {"VMOVN, VQMOVN",              "111. 1110 0.11 ...1 DDD. 1110 .0.. MMM.", INTEGER(3)},
    {"VMULH, VMULL, VQDMLADH",     "111. 1110 0... NNN. DDD. 1110 .0.. MMM.", MULTIPLY(2)},
    {"VPSEL",                      "111. 1110 0.11 NNN1 DDD. 1111 .0.. MMM1", INTEGER(1)},
    {"VCMP, VPT",                  "111. 1110 0... NNN1 .... 1111 .0.. MMM.", MULTIPLY(1)},
    {"VQDMULL",                    "111. 1110 0... NNN0 DDD. 1111 .0.. MMM1", MULTIPLY(2)},
    {"VADC, VCADD",                "111. 1110 0... NNN0 DDD. 1111 .0.. MMM0", INTEGER(1)},
    {0},
};

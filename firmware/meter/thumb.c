/* Thumb and Thumb-2. Results take one cycle, and loads two, unless a row says otherwise. */
#include "encodings.h"

const struct encoding narrow_encodings[] = {
    {"METER_START of marks.h",  "1011 1111 1110 0000", START_MARK},
    {"METER_STOP of marks.h",   "1011 1111 1111 0000", STOP_MARK},

    {"ADD, SUB register",       "0001 10.m mmnn nddd"},
    {"ADD, SUB 3 bits",         "0001 11.. ..nn nddd", .traits = SIMPLE},
    {"LSL, LSR, ASR immediate", "000. .... ..nn nddd"},
    {"MOV immediate",           "0010 0ddd .... ....", .traits = SIMPLE},
    {"CMP immediate",           "0010 1nnn .... ...."},
    {"ADD, SUB 8 bits",         "0011 .xxx .... ....", .traits = SIMPLE},
    {"TST",                     "0100 0010 00mm mnnn"},
    {"CMP, CMN",                "0100 0010 1.mm mnnn"},
    {"MUL",                     "0100 0011 01mm mxxx", .latency = 2},
    {"other arithmetic",        "0100 00.. ..mm mxxx"},
    {"ADD any registers",       "0100 0100 xmmm mxxx"},
    {"CMP any registers",       "0100 0101 nmmm mnnn"},
    {"MOV any registers",       "0100 0110 dmmm mddd", .traits = SIMPLE},
    {"ADR, ADD to sp",          "1010 .ddd .... ...."},
    {"SXT, UXT",                "1011 0010 ..mm mddd", .traits = SIMPLE},
    {"REV",                     "1011 1010 ..mm mddd"},

    {"LDR literal",             "0100 1ttt .... ....", SINGLE},
    {"LDRSB register",          "0101 011i iiaa attt", SINGLE, .traits = INDEXED},
    {"LDR, STR register",       "0101 r..i iiaa attt", SINGLE, .traits = INDEXED},
    {"LDR, STR, LDRB, STRB",    "011. r... ..aa attt", SINGLE},
    {"LDRH, STRH",              "1000 r... ..aa attt", SINGLE},
    {"LDR, STR at sp",          "1001 rttt .... ....", SINGLE, .traits = ON_STACK},
    {"PUSH, POP",               "1011 r10p llll llll", MULTIPLE, .traits = ON_STACK},
    {"LDM, STM",                "1100 raaa llll llll", MULTIPLE},

    {"BX, BLX",                 "0100 0111 .mmm m..."},
    {"CBZ, CBNZ",               "1011 .0.1 .... .nnn", .traits = DIRECT},
    {"NOP and other hints",     "1011 1111 .... 0000", .traits = SIMPLE},
    {"IT",                      "1011 1111 .... ....", IF_THEN, .traits = SIMPLE},
    {"B with a condition",      "1101 .... .... ....", .traits = SIMPLE | DIRECT},
    {"B",                       "1110 0... .... ....", .traits = SIMPLE | DIRECT},
    {0},
};

const struct encoding wide_encodings[] = {
    {"LDM, STM",               "1110 100. .0.r aaaa llll llll llll llll", MULTIPLE},
    {"TBB, TBH, exclusives",   "1110 1000 .10r aaaa tttt .... .... ....", SINGLE},
    {"LDRD, STRD",             "1110 100. .1.r aaaa tttt uuuu .... ....", PAIR},
    {"LDR literal",            "1111 100. ...1 1111 tttt .... .... ....", SINGLE},
    {"LDR, STR 12 bits",       "1111 100. 1..r aaaa tttt .... .... ....", SINGLE},
    {"LDR, STR register",      "1111 100. 0..r aaaa tttt 0000 00.. iiii", SINGLE, .traits = INDEXED},
    {"LDR, STR 8 bits",        "1111 100. 0..r aaaa tttt 1..w .... ....", SINGLE},

    {"BL",                     "1111 0... .... .... 11.1 .... .... ....", CALL, .traits = DIRECT},
    {"LE, LETP",               "1111 0000 00.. .... 1100 .... .... ...1", LOOP_END, .traits = DIRECT},
    {"DLS, WLS, VCTP",         "1111 0... .... nnnn 11.0 .... .... ...1", .traits = DIRECT},
    {"B, system",              "1111 0... .... .... 1... .... .... ....", .traits = DIRECT},

    {"MOVW, MOVT",             "1111 0.10 .100 .... 0... dddd .... ...."},
    {"saturation, bit fields", "1111 0.11 .... nnnn 0... dddd .... ....", .latency = 2},
    {"arithmetic immediate",   "1111 0... .... nnnn 0... dddd .... ...."},
    {"CSEL and its kin",       "1110 1010 0101 nnnn 10.. dddd .... mmmm"},
    {"saturating shifts",      "1110 1010 0101 xxxx 0... 1111 .... 11.1", .latency = 2},
    {"long shifts",            "1110 1010 0101 yyy. 0... xxxx .... 11.1", .latency = 2},
    {"MOV, shift immediate",   "1110 101. .... 1111 .... dddd .... mmmm"},
    {"arithmetic register",    "1110 101. .... nnnn .000 dddd 0000 mmmm"},
    {"shifts by r8 and up",    "1110 101. .... nnnn 1... dddd .... mmmm"},
    {"arithmetic shifted",     "1110 101. .... nnnn .... dddd .... mmmm", .latency = 2},
    {"shift by a register",    "1111 1010 0... nnnn .... dddd 0... mmmm"},
    {"SXT, UXT",               "1111 1010 0... 1111 .... dddd 1... mmmm"},
    {"SXTA, UXTA, DSP sums",   "1111 1010 .... nnnn .... dddd .... mmmm", .latency = 2},

    /* An accumulator is not listed as an operand, since a chain of sums does not wait for it. */
    {"SDIV, UDIV",             "1111 1011 10.1 nnnn .... dddd .... mmmm", DIVIDE, .latency = 2},
    {"long multiplies",        "1111 1011 1... nnnn eeee dddd .... mmmm", .latency = 2},
    {"multiplies",             "1111 1011 0... nnnn .... dddd .... mmmm", .latency = 2},
    {0},
};

/* What code that is compiled with these flags needs of the firmware, by the loader's own rules. */
#include "mcugen_image.h"

__attribute__((section(".needs"), used)) const uint32_t needs[] = {MCUGEN_CORE, MCUGEN_FLOAT_ABI, MCUGEN_FEATURES};

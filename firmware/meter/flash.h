/* Flash with wait states, behind a cache for code and one for constants, as ST's reference manuals describe it.
 * Assumed: the caches drop what was used longest ago, code and constants take turns, and no read is cut short. */
#ifndef METER_FLASH_H
#define METER_FLASH_H

#include <stdbool.h>
#include <stdint.h>

/* It lies from address 0 to `end`. The other members are those of Flash in mcugen/targets/parts.py. */
struct flash {
    uint32_t end, wait_states, line, tag, instruction_cache, data_cache, prefetches;
};

bool set_up_flash(struct flash description); /* false if no flash can be like that */
bool is_in_flash(uint32_t address);

/* Gives the time at which a word of code arrives. */
int64_t fetch_code(uint32_t address, int64_t asked_at);

/* Stalls the core for each line of these constants that is not in the cache. */
void read_constants(uint32_t address, uint32_t size);

#endif

#include "flash.h"

#include <stdlib.h>

#include "timing.h"

enum { MOST_LINES_PER_TAG = 32 };

/* A cache is fully associative. An entry holds the lines under one tag, each with a valid bit of its own. */
struct entry {
    uint32_t tag, valid_lines;
    uint64_t last_use;
};

struct cache {
    uint32_t size;
    uint64_t uses;
    struct entry *entries;
    struct entry **by_tag; /* where each tag was put last, to save a search; another may have taken its place */
};

static struct flash flash;
static struct cache code_cache, constant_cache;

static bool set_up_cache(struct cache *cache, uint32_t bytes)
{
    cache->size = bytes / flash.tag;
    cache->entries = calloc(cache->size + 1, sizeof *cache->entries);
    cache->by_tag = calloc(flash.end / flash.tag + 2, sizeof *cache->by_tag); /* a prefetch looks past the end */
    return cache->entries && cache->by_tag;
}

bool set_up_flash(struct flash description)
{
    flash = description;
    if (flash.line < 4 || !flash.tag || flash.tag % flash.line) return false;
    if (flash.tag / flash.line > MOST_LINES_PER_TAG) return false;
    return set_up_cache(&code_cache, flash.instruction_cache) && set_up_cache(&constant_cache, flash.data_cache);
}

bool is_in_flash(uint32_t address) { return address < flash.end; }

static uint32_t line_bit(uint32_t address) { return 1u << (address % flash.tag / flash.line); }

static struct entry *find_entry(const struct cache *cache, uint32_t address)
{
    struct entry *const entry = cache->by_tag[address / flash.tag];
    return entry && entry->tag == address / flash.tag ? entry : NULL;
}

static bool holds(const struct cache *cache, uint32_t address)
{
    const struct entry *const entry = find_entry(cache, address);
    return entry && entry->valid_lines & line_bit(address);
}

static struct entry *replace_oldest(struct cache *cache, uint32_t address)
{
    struct entry *oldest = cache->entries;
    for (uint32_t i = 1; i < cache->size; i++)
        if (cache->entries[i].last_use < oldest->last_use) oldest = &cache->entries[i];
    *oldest = (struct entry){.tag = address / flash.tag};
    cache->by_tag[oldest->tag] = oldest;
    return oldest;
}

/* Says whether the line was in the cache. It is there afterwards. */
static bool hits(struct cache *cache, uint32_t address)
{
    if (!cache->size) return false;
    struct entry *entry = find_entry(cache, address);
    if (!entry) entry = replace_oldest(cache, address);
    const bool hit = entry->valid_lines & line_bit(address);
    entry->valid_lines |= line_bit(address);
    entry->last_use = ++cache->uses;
    return hit;
}

/* Gives the time at which the read is over. The flash has one port, so reads queue. */
static int64_t read_line(int64_t asked_at)
{
    static int64_t port_free_at;
    port_free_at = later(asked_at, port_free_at) + flash.wait_states + 1;
    return port_free_at;
}

int64_t fetch_code(uint32_t address, int64_t asked_at)
{
    static uint32_t current_line, prefetched_line;
    static int64_t prefetched_at;
    const uint32_t line = address / flash.line;
    int64_t arrival = asked_at + 1;
    if (line == current_line || !is_in_flash(address)) return arrival;
    current_line = line;
    if (!hits(&code_cache, address))
        arrival = line == prefetched_line ? later(arrival, prefetched_at) : read_line(asked_at);
    if (flash.prefetches && prefetched_line != line + 1 && !holds(&code_cache, address + flash.line)) {
        prefetched_line = line + 1;
        prefetched_at = read_line(asked_at);
    }
    return arrival;
}

void read_constants(uint32_t address, uint32_t size)
{
    for (uint32_t at = address - address % flash.line; at < address + size && is_in_flash(at); at += flash.line) {
        /* The load has already spent the one cycle that any memory takes. */
        if (!hits(&constant_cache, at)) stall_until(CONSTANT_STALL, read_line(now.cycles - 1));
    }
}

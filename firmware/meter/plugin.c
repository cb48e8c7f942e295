/* A QEMU plugin that models the cycles of a Cortex-M. mcugen/verify/meter.py compiles and loads it.
 *
 * For each span between the marks of ../marks.h, it adds a line of JSON to a file: the cycles, and the stalls among
 * them. Caches and pipes stand still from one span to the next.
 *
 * Arguments: core=NAME and report=FILE; for a core with flash, each member of `struct flash`, as in wait_states=5.
 * With probe=on, QEMU exits with 0 as soon as it has loaded the plugin.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "flash.h"
#include "qemu_api.h"
#include "timing.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Instructions that QEMU runs from first to last. Only the last can branch. */
struct block {
    size_t count;
    struct instruction instructions[];
};

static const struct {
    const char *name;
    core_model *model;
} cores[] = {{"m0", run_on_m0plus}, {"m4", run_on_m4}, {"m4-flash", run_on_m4_with_flash}, {"m55", run_on_m55}};

static const char *const stall_names[STALL_CAUSES] = {
    [FETCH_STALL] = "fetch",   [CONSTANT_STALL] = "constants",  [PIPE_STALL] = "pipe",     [LATENCY_STALL] = "latency",
    [GATHER_STALL] = "gather", [UNALIGNED_STALL] = "unaligned", [BRANCH_STALL] = "branch",
};

int qemu_plugin_version = QEMU_INTERFACE_VERSION;
struct clock now;

static core_model *core;
static FILE *report;
static bool is_timing;
static struct clock span_start;

static void report_span(void)
{
    fprintf(report, "{\"cycles\": %" PRId64 ", \"stalls\": {", now.cycles - span_start.cycles);
    for (int cause = 0; cause < STALL_CAUSES; cause++) {
        const int64_t cycles = now.stalls[cause] - span_start.stalls[cause];
        fprintf(report, "%s\"%s\": %" PRId64, cause ? ", " : "", stall_names[cause], cycles);
    }
    fputs("}}\n", report);
    fflush(report);
}

static void time_block(struct block *block, uint32_t next_address)
{
    for (size_t i = 0; i < block->count; i++) {
        struct instruction *const in = &block->instructions[i];
        if (in->kind == START_MARK) {
            span_start = now;
            is_timing = true;
        } else if (in->kind == STOP_MARK) {
            report_span();
            is_timing = false;
        } else if (is_timing) {
            core(in, i + 1 == block->count && next_address != in->address + in->size);
        }
        in->accesses.count = 0;
    }
}

/* A block is timed as the next one begins, when its accesses and the way of its branch are known. */
static void on_execution(unsigned cpu, void *data)
{
    static struct block *finished;
    struct block *const block = data;
    (void)cpu;
    if (finished) time_block(finished, block->instructions[0].address);
    finished = block;
}

static void on_access(unsigned cpu, uint32_t access, uint64_t address, void *data)
{
    struct accesses *const accesses = data;
    (void)cpu;
    if (!accesses->count) accesses->bytes_each = 1u << qemu_plugin_mem_size_shift(access);
    if (accesses->count < MOST_ACCESSES) accesses->addresses[accesses->count++] = (uint32_t)address;
}

/* QEMU may run a block until it exits, so none is freed. */
static void on_translation(uint64_t plugin, struct qemu_block *translated)
{
    const size_t count = qemu_plugin_tb_n_insns(translated);
    struct block *const block = malloc(sizeof *block + count * sizeof *block->instructions);
    (void)plugin;
    if (!block) abort();
    block->count = count;
    for (size_t i = 0; i < count; i++) {
        struct qemu_instruction *const source = qemu_plugin_tb_get_insn(translated, i);
        struct instruction *const in = &block->instructions[i];
        const size_t size = qemu_plugin_insn_size(source);
        uint8_t bytes[4] = {0};
        copy_instruction(source, bytes, size < sizeof bytes ? size : sizeof bytes);
        *in = decode((uint32_t)qemu_plugin_insn_vaddr(source), bytes);
        if (in->pipe == MEMORY_PIPE)
            qemu_plugin_register_vcpu_mem_cb(source, on_access, QEMU_NO_REGISTERS, QEMU_ANY_ACCESS, &in->accesses);
    }
    qemu_plugin_register_vcpu_tb_exec_cb(translated, on_execution, QEMU_NO_REGISTERS, block);
}

struct arguments {
    int count;
    char **words;
};

/* Empty if it was not given. */
static const char *text(struct arguments arguments, const char *name)
{
    const size_t length = strlen(name);
    for (int i = 0; i < arguments.count; i++) {
        const char *const word = arguments.words[i];
        if (!strncmp(word, name, length) && word[length] == '=') return word + length + 1;
    }
    return "";
}

static uint32_t number(struct arguments arguments, const char *name)
{
    return (uint32_t)strtoul(text(arguments, name), NULL, 10);
}

static struct flash described_flash(struct arguments arguments)
{
    return (struct flash){
        .end = number(arguments, "end"),
        .wait_states = number(arguments, "wait_states"),
        .line = number(arguments, "line"),
        .tag = number(arguments, "tag"),
        .instruction_cache = number(arguments, "instruction_cache"),
        .data_cache = number(arguments, "data_cache"),
        .prefetches = number(arguments, "prefetches"),
    };
}

static int refuse(const char *reason)
{
    fprintf(stderr, "meter: %s\n", reason);
    return 1;
}

int qemu_plugin_install(uint64_t plugin, const void *emulator, int count, char **words)
{
    const struct arguments arguments = {count, words};
    (void)emulator;
    if (*text(arguments, "probe")) _Exit(0);
    for (size_t i = 0; i < COUNT(cores); i++)
        if (!strcmp(cores[i].name, text(arguments, "core"))) core = cores[i].model;
    if (!core) return refuse("there is no model of that core");
    if (core == run_on_m4_with_flash && !set_up_flash(described_flash(arguments))) return refuse("impossible flash");
    report = fopen(text(arguments, "report"), "w");
    if (!report) return refuse("cannot write the report");
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    return 0;
}

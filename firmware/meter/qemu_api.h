/* The few functions of QEMU's plugin interface that the meter calls. Distributions seldom ship QEMU's own header.
 * QEMU_RELEASE is 100 * major + minor. */
#ifndef METER_QEMU_API_H
#define METER_QEMU_API_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define QEMU_INTERFACE_VERSION (QEMU_RELEASE >= 900 ? 2 : 1)

enum { QEMU_NO_REGISTERS = 0, QEMU_ANY_ACCESS = 3 };

struct qemu_block;
struct qemu_instruction;

typedef void on_translation_t(uint64_t plugin, struct qemu_block *block);
typedef void on_execution_t(unsigned cpu, void *data);
typedef void on_access_t(unsigned cpu, uint32_t access, uint64_t address, void *data);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, on_translation_t *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *block, on_execution_t *callback, int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_instruction *instruction, on_access_t *callback, int flags,
                                      int directions, void *data);

size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *instruction);
size_t qemu_plugin_insn_size(const struct qemu_instruction *instruction);
unsigned qemu_plugin_mem_size_shift(uint32_t access);

#if QEMU_RELEASE >= 901
size_t qemu_plugin_insn_data(const struct qemu_instruction *instruction, void *bytes, size_t size);
#define copy_instruction(instruction, bytes, size) qemu_plugin_insn_data(instruction, bytes, size)
#else
const void *qemu_plugin_insn_data(const struct qemu_instruction *instruction);
#define copy_instruction(instruction, bytes, size) memcpy(bytes, qemu_plugin_insn_data(instruction), size)
#endif

#endif

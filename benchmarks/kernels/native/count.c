/* A qemu plugin that counts the guest's instructions.
 *
 * When the guest writes a label to the descriptor MARK, a line goes to qemu's log: the instructions of all
 * threads since the last mark, a tab, and the label.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <qemu-plugin.h>

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

enum { AARCH64_WRITE = 64, COUNTERS = 1 << 14 };

/* An inline add is not atomic. On a single counter, a thread that lost the processor in the middle of one
 * would undo all that the others counted meanwhile. So blocks take turns among many. */
static uint64_t counters[COUNTERS], reported, guest_to_host;
static unsigned blocks;
static pthread_mutex_t marking = PTHREAD_MUTEX_INITIALIZER;

static void translated(qemu_plugin_id_t id, struct qemu_plugin_tb *block) {
    struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(block, 0);
    if (!blocks) guest_to_host = (uintptr_t)qemu_plugin_insn_haddr(first) - qemu_plugin_insn_vaddr(first);
    qemu_plugin_register_vcpu_tb_exec_inline(block, QEMU_PLUGIN_INLINE_ADD_U64, &counters[blocks++ % COUNTERS],
                                             qemu_plugin_tb_n_insns(block));
}

static void system_call(qemu_plugin_id_t id, unsigned cpu, int64_t number, uint64_t descriptor, uint64_t label,
                        uint64_t length, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7, uint64_t a8) {
    if (number != AARCH64_WRITE || descriptor != MARK) return;
    pthread_mutex_lock(&marking);
    uint64_t total = 0;
    for (int i = 0; i < COUNTERS; i++) total += counters[i];
    char *line;
    if (asprintf(&line, "%" PRId64 "\t%.*s\n", total - reported, (int)length, (char *)label + guest_to_host) < 0)
        abort();
    qemu_plugin_outs(line);
    free(line);
    reported = total;
    pthread_mutex_unlock(&marking);
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, system_call);
    return 0;
}

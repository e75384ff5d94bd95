// Follows work that is handed to a kworker, so that it keeps its owner and its file.
#pragma once

#include "calls.h"
#include "owners.h"

#define WORK_BITS 14

// By the address of the work. Where two meet in one slot, the earlier loses its client.
struct queued {
    __u64 work, client, file;
};
MAP(queued_work, ARRAY, 1 << WORK_BITS, __u32, struct queued);

static __always_inline struct queued *slot_of_work(__u64 work) {
    __u32 index = mix(0, work) >> (64 - WORK_BITS);
    return bpf_map_lookup_elem(&queued_work, &index);
}

static __always_inline void note_work(__u64 work, __u64 client, __u64 file) {
    struct queued *slot = slot_of_work(work);
    // Most work is not for I/O, and must not displace that which is.
    if (work && slot && (client || file || slot->work == work))
        *slot = (struct queued){work, client, file};
}

// Fills in the client and the file of a kernel thread.
static __always_inline void describe_work(struct task_struct *task, struct errand *errand) {
    __u64 work = (__u64)work_of(task);
    struct queued *slot = work ? slot_of_work(work) : 0;
    if (slot && slot->work == work) {
        errand->client = slot->client;
        errand->file = slot->file;
    }
}

// The file of a thread's call, or the client and the file of its work.
static __always_inline void describe_thread(struct errand *errand) {
    struct task_struct *task = bpf_get_current_task_btf();
    if (task->flags & PF_KTHREAD) {
        describe_work(task, errand);
    } else if (!(task->flags & PF_IO_WORKER)) {
        __u64 file = file_of_call(call_of(call_number()), NAME_RATIONED);
        errand->file = file >= FILE_FIRST ? file : FILE_UNKNOWN;
    }
}

HOOK(workqueue_queue_work) {
    struct errand errand = {};
    struct interrupt *interrupt = cpu->state.hard.is_running ? &cpu->state.hard : &cpu->state.soft;
    if (interrupt->is_running) {
        if (interrupt->key.disk)
            errand = interrupt->key.errand;
    } else {
        describe_thread(&errand);
        if (errand.file && !errand.client)
            errand.owner = running_owner(cpu, 0);
    }
    note_work(word_at((void *)&arguments[2]), errand.client ?: errand.owner, errand.file);
}

// Whoever woke the flusher is not the owner of what it writes.
HOOK(writeback_single_inode_start) {
    __u64 work = (__u64)work_of(bpf_get_current_task_btf());
    struct inode *inode = (void *)word_at((void *)&arguments[0]);
    if (work)
        note_work(work, 0, first_name_of(inode) ? identify_inode((__u64)inode, 0, NAME_RATIONED) : FILE_UNKNOWN);
}

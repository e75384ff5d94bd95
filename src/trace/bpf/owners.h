// Whose work the running thread does. Sums and samples carry only numbers, and each number's name goes to user space
// once in an epoch, while its process or cgroup still exists.
#pragma once

#include "maps.h"

#define MAX_GENERATIONS 32
#define MAX_NAMESPACES 4
#define MAX_CGROUP_DEPTH 16
#define PATH_BYTES 512
#define CGROUP_NAME_BYTES 256
#define NAME_WORDS 4
#define ANNOUNCED_BITS 12
#define EPOCH_BITS 24
#define EPOCH_MASK ((1 << EPOCH_BITS) - 1)
#define WAYS 4

// Each way has the low bits of a number and of the epoch in which that was announced. With one way, two busy owners in
// the same bucket would announce themselves for every request.
struct announced {
    __u64 ways[WAYS];
};
MAP(announced, ARRAY, 1 << ANNOUNCED_BITS, __u32, struct announced);

struct owner_event {
    __u64 kind, id, pid, is_kernel, is_descendant, cgroup;
    __u64 name[NAME_WORDS];
};

struct cgroup_event {
    __u64 kind, id, is_descendant, length;
    // Innermost first, each ending in a zero.
    char names[PATH_BYTES + CGROUP_NAME_BYTES];
};

// Room in the ring for the announcement of `id`, unless that has been made.
static __always_inline void *announcement(struct cpu *cpu, __u64 id, const __u64 bytes) {
    __u32 index = id >> (64 - ANNOUNCED_BITS);
    struct announced *bucket = bpf_map_lookup_elem(&announced, &index);
    if (!bucket)
        return 0;
    __u64 tag = id << EPOCH_BITS | (control.epoch & EPOCH_MASK), *ways = bucket->ways;
    if (ways[0] == tag || ways[1] == tag || ways[2] == tag || ways[3] == tag)
        return 0;
    void *event = bpf_ringbuf_reserve(&events, bytes, 0);
    if (!event) {
        cpu->totals.lost_updates++;
        return 0;
    }
    // The oldest goes.
    for (int way = WAYS - 1; way > 0; way--)
        ways[way] = ways[way - 1];
    ways[0] = tag;
    return event;
}

// Zero for a process that iotoll's PID namespace does not hold.
static __always_inline __u64 visible_pid(struct task_struct *task) {
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    unsigned int deepest = BPF_CORE_READ(pid, level);
    for (unsigned int level = 0; level < MAX_NAMESPACES && level <= deepest; level++) {
        struct upid *number = (void *)pid->numbers + (__u64)level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline bool is_descendant(struct task_struct *task) {
    for (int generation = 0; settings.ancestor && generation < MAX_GENERATIONS; generation++) {
        __u64 pid = visible_pid(task);
        if (pid == settings.ancestor || pid == 0)
            return pid != 0;
        task = BPF_CORE_READ(task, real_parent);
    }
    return false;
}

#define CONTROLLER(set, id) \
    (bpf_core_enum_value_exists(enum cgroup_subsys_id, id) \
         ? (*(struct cgroup_subsys_state **)((void *)(set) + bpf_core_field_offset((set)->subsys) + \
                                             8 * bpf_core_enum_value(enum cgroup_subsys_id, id))) \
               ->cgroup \
         : (set)->dfl_cgrp)

// `other` if that is in the hierarchy that was asked for, or else if it lies deeper than `depth`.
static __always_inline struct cgroup *better(struct cgroup *best, struct cgroup *other, int depth) {
    if (settings.hierarchy != ANY_HIERARCHY)
        return other->root->hierarchy_id == settings.hierarchy ? other : best;
    return best->level <= depth && other->level > best->level ? other : best;
}

// On cgroup v1 a process is in several. The deeper of the unified and the blkio one names it, unless both are roots.
static __always_inline struct cgroup *cgroup_of_process(struct task_struct *task) {
    struct css_set *set = task->cgroups;
    struct cgroup *best = set->dfl_cgrp;
    if (!settings.has_cgroup_v1 || settings.hierarchy == 0)
        return best;
    best = better(best, CONTROLLER(set, io_cgrp_id), MAX_CGROUP_DEPTH);
    best = better(best, CONTROLLER(set, pids_cgrp_id), 0);
    best = better(best, CONTROLLER(set, cpu_cgrp_id), 0);
    best = better(best, CONTROLLER(set, cpuacct_cgrp_id), 0);
    return better(best, CONTROLLER(set, memory_cgrp_id), 0);
}

static __always_inline struct kthread *kthread_of(struct task_struct *task) {
    if (bpf_core_field_exists(task->worker_private))
        return BPF_CORE_READ(task, worker_private);
    return (void *)BPF_CORE_READ((struct task_struct___before_5_17 *)task, set_child_tid);
}

// Names a kernel thread, a kworker by its present work. Returns the cgroup that it works for, if the kernel knows one.
static __always_inline struct cgroup *describe_kthread(struct task_struct *task, struct bio *bio, __u64 *name) {
    struct kthread *kthread = kthread_of(task);
    struct cgroup_subsys_state *css = 0;
    if (bpf_core_field_exists(kthread->blkcg_css))
        css = BPF_CORE_READ(kthread, blkcg_css);
    if (task->flags & PF_WQ_WORKER) {
        struct worker *worker = BPF_CORE_READ(kthread, data);
        void *work = BPF_CORE_READ(worker, current_work);
        name[0] = *(const __u64 *)"kworker/";
        bpf_core_read_str(&name[1], (NAME_WORDS - 1) * sizeof(*name), &worker->desc);
        struct bdi_writeback *writeback = 0;
        if (bpf_core_field_exists(writeback->memcg_css) && work && name[1] << 16 == *(const __u64 *)"flush-\0" << 16) {
            writeback = work - bpf_core_field_offset(writeback->dwork);
            css = BPF_CORE_READ(writeback, memcg_css);
        }
    } else {
        bpf_core_read_str(name, sizeof(task->comm), &task->comm);
    }
    if (!css && bio && bpf_core_field_exists(bio->bi_blkg))
        css = &BPF_CORE_READ(bio, bi_blkg, blkcg)->css;
    struct cgroup *cgroup = BPF_CORE_READ(css, cgroup);
    // The root is what the kernel records when it knows no owner.
    return BPF_CORE_READ(cgroup, level) > 0 ? cgroup : 0;
}

static __always_inline void announce_cgroup(struct cpu *cpu, struct cgroup *cgroup, __u64 id) {
    struct cgroup_event *event = announcement(cpu, id, sizeof(*event));
    if (!event)
        return;
    event->kind = EVENT_CGROUP;
    event->id = id;
    event->length = 0;
    event->is_descendant = false;
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
            event->is_descendant = BPF_CORE_READ(cgroup, root, hierarchy_id) == settings.hierarchy;
        const char *name = BPF_CORE_READ(cgroup, kn, name);
        bool is_root = BPF_CORE_READ(cgroup, level) == 0;
        // Read back from the ring, so that the verifier need not follow every length. It is checked straight away, since
        // Linux 6.1 does not carry a bound over to a copy that was put on the stack.
        __u64 at = *(volatile __u64 *)&event->length;
        if (at <= PATH_BYTES && !is_root) {
            barrier_var(at);
            event->length = at + bpf_probe_read_kernel_str(&event->names[at], CGROUP_NAME_BYTES, name);
        }
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

// The number of the running thread's process, name and cgroup together. `bio` is one that it is submitting, or null.
static __always_inline __u64 current_owner(struct cpu *cpu, struct bio *bio) {
    struct task_struct *task = bpf_get_current_task_btf();
    bool is_kernel = task->flags & PF_KTHREAD;
    __u64 name[NAME_WORDS] = {}, cgroup_id = 0;
    if (is_kernel) {
        struct cgroup *cgroup = describe_kthread(task, bio, name);
        if (cgroup && settings.watches) {
            cgroup_id = mix(BPF_CORE_READ(cgroup, kn, id), (__u64)BPF_CORE_READ(cgroup, root, hierarchy_id) << 56);
            announce_cgroup(cpu, cgroup, cgroup_id);
        }
    } else {
        const __u64 *comm = (const __u64 *)task->group_leader->comm;
        name[0] = comm[0];
        name[1] = comm[1];
        if (settings.watches) {
            struct cgroup *cgroup = cgroup_of_process(task);
            cgroup_id = mix(cgroup->kn->id, (__u64)cgroup->root->hierarchy_id << 56);
            announce_cgroup(cpu, cgroup, cgroup_id);
        }
    }
    __u64 id = mix(cgroup_id, is_kernel ? 0 : task->tgid);
    for (int word = 0; word < NAME_WORDS; word++)
        id = mix(id, name[word]);

    struct owner_event *event = announcement(cpu, id, sizeof(*event));
    if (event) {
        *event = (struct owner_event){.kind = EVENT_OWNER, .id = id, .is_kernel = is_kernel, .cgroup = cgroup_id};
        __builtin_memcpy(event->name, name, sizeof(name));
        event->pid = visible_pid(task);
        event->is_descendant = !is_kernel && is_descendant(task);
        bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    }
    return id;
}

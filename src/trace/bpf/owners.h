// Whose work the running thread does.
#pragma once

#include "names.h"

#define MAX_GENERATIONS 32
#define MAX_NAMESPACES 4
#define MAX_CGROUP_DEPTH 16
#define NAME_WORDS 4
#define TITLE_BYTES 64
#define ANY_PROCESS (~0ULL)
#define NO_RATION (~0ULL)

struct owner_event {
    __u64 kind, id, pid, is_kernel, is_descendant, cgroup;
    // The process's name and then the thread's, or one long name of a kernel thread.
    __u64 name[NAME_WORDS];
    // The first word of its command line, which a process may have replaced.
    char title[TITLE_BYTES];
};

struct cgroup_event {
    __u64 kind, id, is_descendant;
    struct components path;
};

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

// Any process may take a hog's name, but only iotoll starts one in the idle class.
static __always_inline bool is_hog(struct cpu *cpu, struct task_struct *task) {
    if (*(__u64 *)task->comm != WORD("iotoll-hog") || task->policy != SCHED_IDLE)
        return false;
    if (cpu->state.hog != task->pid && visible_pid(task->real_parent) == settings.own_pid)
        cpu->state.hog = task->pid;
    return cpu->state.hog == task->pid;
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

// With `threadirqs` or PREEMPT_RT, each handler runs in a thread of its own.
static __always_inline bool is_irq_thread(struct task_struct *task) {
    return task->flags & PF_KTHREAD && *(__u32 *)task->comm == *(const __u32 *)"irq/";
}

// The work that a kworker is doing, or null. An interrupt's thread stands for its own work.
static __always_inline void *work_of(struct task_struct *task) {
    if (is_irq_thread(task))
        return BPF_CORE_READ(task, group_leader);
    if (!(task->flags & PF_WQ_WORKER))
        return 0;
    struct kthread *kthread = kthread_of(task);
    struct worker *worker = BPF_CORE_READ(kthread, data);
    return BPF_CORE_READ(worker, current_work);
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
        name[0] = WORD("kworker/");
        bpf_core_read_str(&name[1], (NAME_WORDS - 1) * sizeof(*name), &worker->desc);
        struct bdi_writeback *writeback = 0;
        if (bpf_core_field_exists(writeback->memcg_css) && work && name[1] << 16 == WORD("flush-\0") << 16) {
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

// This and the other functions that are not inlined take addresses as numbers, and so are verified only once.
__noinline __u64 identify_cgroup(__u64 address) {
    struct cgroup *cgroup = (void *)address;
    struct cpu *cpu = only_entry(&cpus);
    __u64 id = mix(id_of(EVENT_CGROUP, BPF_CORE_READ(cgroup, kn, id)), BPF_CORE_READ(cgroup, root, hierarchy_id));
    struct cgroup_event *event = cpu && !is_announced(id) ? announcement(cpu, id, sizeof(*event)) : 0;
    if (!event)
        return id;
    event->kind = EVENT_CGROUP;
    event->id = id;
    event->path.length = 0;
    event->is_descendant = false;
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
            event->is_descendant = BPF_CORE_READ(cgroup, root, hierarchy_id) == settings.hierarchy;
        if (BPF_CORE_READ(cgroup, level) > 0)
            add_component(&event->path, BPF_CORE_READ(cgroup, kn, name));
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    return id;
}

// The number of the running thread's process, names and cgroup together. `bio` is one that it is submitting, or zero.
// Past the ration, it is that of the process's name and cgroup alone.
__noinline __u64 identify_owner(__u64 bio, __u64 ration) {
    struct cpu *cpu = only_entry(&cpus);
    if (!cpu)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    bool is_kernel = task->flags & PF_KTHREAD;
    __u64 name[NAME_WORDS] = {}, cgroup_id = 0;
    struct cgroup *cgroup = 0;
    if (is_kernel) {
        cgroup = describe_kthread(task, (void *)bio, name);
    } else {
        __builtin_memcpy(&name[0], task->group_leader->comm, sizeof(task->comm));
        __builtin_memcpy(&name[2], task->comm, sizeof(task->comm));
        cgroup = (void *)word_at(&cgroup_of_process(task)->self.cgroup);
    }
    if (cgroup && settings.watches)
        cgroup_id = identify_cgroup((__u64)cgroup);

    __u64 program_id = mix(mix(id_of(EVENT_OWNER, cgroup_id), name[0]), name[1]);
    __u64 id = mix(mix(mix(program_id, name[2]), name[3]), is_kernel ? 0 : task->tgid);
    if (is_announced(id))
        return id;
    bool is_marked = !is_kernel && is_descendant(task);
    bool is_any_process = ration != NO_RATION && !is_kernel && !take_ration(&cpu->state.owners, ration);
    if (is_any_process) {
        id = mix(program_id, is_marked);
        if (is_announced(id))
            return id;
    }
    struct owner_event *event = announcement(cpu, id, sizeof(*event));
    if (!event)
        return id;
    *event = (struct owner_event){
        .kind = EVENT_OWNER, .id = id, .is_kernel = is_kernel, .is_descendant = is_marked, .cgroup = cgroup_id};
    __builtin_memcpy(event->name, name, sizeof(name));
    event->pid = is_any_process ? ANY_PROCESS : visible_pid(task);
    if (!is_kernel && task->mm)
        bpf_probe_read_user_str(event->title, sizeof(event->title), (void *)task->mm->arg_start);
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    return id;
}

// For the hooks, outside interrupts.
static __always_inline __u64 running_owner(struct cpu *cpu, __u64 bio) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct submitter now = {task->pid, (__u64)task->cgroups, *(__u64 *)task->comm, control.epoch};
    struct submitter *last = &cpu->state.submitter;
    bool is_same = now.thread == last->thread && now.cgroups == last->cgroups && now.name == last->name;
    if (!is_same || now.epoch != last->epoch || task->flags & PF_KTHREAD) {
        now.owner = identify_owner(bio, control.ration);
        *last = now;
    }
    return last->owner;
}

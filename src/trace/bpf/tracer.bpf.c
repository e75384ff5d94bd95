// The tracer: hooks on interrupts and requests, and this sampler of kernel stacks. Run `build` after a change.

#include "interrupts.h"

#define MAX_FRAMES 96
#define NO_SYSCALL (~0ULL)

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum sample_flag {
    IN_SOFTIRQ = 1,
    // A thread that io_uring added to the process.
    RING_WORKER = 2,
    // One of iotoll's own workers.
    LOAD_WORKER = 4,
    // What the first argument of the system call is, if it is a descriptor.
    ON_DISK = 8,
    NO_FILE = 16,
};

struct sample {
    struct sample_head {
        __u64 kind, owner, flags, syscall, device;
    } head;
    // Innermost first. User time has none.
    __u64 frames[MAX_FRAMES];
};
MAP(scratch, PERCPU_ARRAY, 1, __u32, struct sample);

// Only types that a map has are kept in the object's BTF, where a test compares them with user space's.
union any_event {
    struct owner_event owner;
    struct cgroup_event cgroup;
    struct disk_event disk;
};
MAP(event_layouts, ARRAY, 1, __u32, union any_event);

// A sample that falls due inside a handler is taken just after it, and would count the handler's time a second time.
// When it was due follows from the earliest that the samples come in their period.
static __always_inline bool was_due_in_handler(struct cpu *cpu, __u64 now_ns, __u64 period_ns) {
    __u64 due_ns = cpu->state.sample_due_ns < now_ns ? cpu->state.sample_due_ns : now_ns, late_ns = now_ns - due_ns;
    cpu->state.sample_due_ns = period_ns + (late_ns > period_ns / 2 ? now_ns : due_ns + late_ns / 64);
    return due_ns >= cpu->state.hard.entry_ns && due_ns <= cpu->state.hard_exit_ns;
}

static __always_inline void describe_syscall(struct task_struct *task, struct sample *sample) {
    struct pt_regs___x86 *x86 = (void *)bpf_task_pt_regs(task);
    struct pt_regs___arm64 *arm64 = (void *)x86;
    __u64 descriptor = 0;
    if (bpf_core_field_exists(x86->orig_ax)) {
        sample->head.syscall = BPF_CORE_READ(x86, orig_ax);
        descriptor = BPF_CORE_READ(x86, di);
    } else if (bpf_core_field_exists(arm64->syscallno)) {
        sample->head.syscall = BPF_CORE_READ(arm64, syscallno);
        descriptor = BPF_CORE_READ(arm64, orig_x0);
    }
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = 0;
    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel((void *)&file, sizeof(void *), (const void *)(BPF_CORE_READ(table, fd) + descriptor));
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    unsigned int type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    if (type == S_IFBLK) {
        sample->head.flags |= ON_DISK;
        sample->head.device = BPF_CORE_READ(inode, i_rdev);
    } else if (type == S_IFREG || type == S_IFDIR) {
        sample->head.flags |= BPF_CORE_READ(inode, i_sb, s_type, fs_flags) & FS_REQUIRES_DEV ? ON_DISK : 0;
        sample->head.device = BPF_CORE_READ(inode, i_sb, s_dev);
    } else if (file) {
        sample->head.flags |= NO_FILE;
    }
}

SEC("perf_event")
int take_sample(void *context) {
    __u64 now_ns = bpf_ktime_get_ns();
    struct cpu *cpu = only_entry(&cpus);
    struct sample *sample = only_entry(&scratch);
    if (!cpu || !sample || was_due_in_handler(cpu, now_ns, control.period_ns))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    bool in_softirq = cpu->state.soft.is_running;
    if (!in_softirq && (task->pid == 0 || is_hog(task)))
        return 0;
    long bytes = bpf_get_stack(context, sample->frames, sizeof(sample->frames), 0);
    if (bytes < 0 || bytes > sizeof(sample->frames)) {
        cpu->totals.lost_samples++;
        return 0;
    }
    if (settings.watches && bytes == 0)
        return 0;

    sample->head.kind = EVENT_SAMPLE;
    sample->head.flags = (in_softirq ? IN_SOFTIRQ : 0) | (task->flags & PF_IO_WORKER ? RING_WORKER : 0) |
                    (*(__u64 *)task->comm == *(const __u64 *)"iotoll-i" ? LOAD_WORKER : 0);
    sample->head.owner = in_softirq ? 0 : current_owner(cpu, 0);
    sample->head.syscall = NO_SYSCALL;
    sample->head.device = 0;
    if (settings.watches && !in_softirq && !(task->flags & (PF_KTHREAD | PF_IO_WORKER)))
        describe_syscall(task, sample);
    __u64 length = __builtin_offsetof(struct sample, frames) + bytes;
    if (length > sizeof(*sample) || bpf_ringbuf_output(&events, sample, length, BPF_RB_NO_WAKEUP))
        cpu->totals.lost_samples++;
    cpu->totals.samples_ns += bpf_ktime_get_ns() - now_ns;
    return 0;
}

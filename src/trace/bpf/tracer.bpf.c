// The tracer: hooks on interrupts, requests and calls, and this sampler of kernel stacks. Run `build` after a change.

#include "interrupts.h"
#include "touches.h"

#define MAX_FRAMES 96

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// A path as a call has it. Only user space knows the mounts that it crosses.
struct lookup {
    // The thread's root directory, and a number for the mounts that it sees.
    __u64 root, view;
    // A symbolic link that the kernel is following, and its text.
    __u64 link;
    char path[256], target[128];
};

struct sample_head {
    __u64 kind;
    // With a path, the file is the directory where that starts.
    struct errand errand;
    __u64 other_file;
    __s32 call;
    // 0, or one more than the number of the soft interrupt.
    __u8 softirq;
    // A thread that io_uring added to the process, and one with the name of iotoll's workers.
    __u8 is_ring_worker, is_load_worker;
    __u8 has_lookup;
    struct lookup lookup;
};

struct sample {
    struct sample_head head;
    // Innermost first. User time has none.
    __u64 frames[MAX_FRAMES];
};
MAP(scratch, PERCPU_ARRAY, 1, __u32, struct sample);

// Only types that a map has are kept in the object's BTF, where a test compares them with user space's.
union any_event {
    struct owner_event owner;
    struct cgroup_event cgroup;
    struct disk_event disk;
    struct file_event file;
    struct touch touch;
    struct interrupt_event interrupt;
};
MAP(event_layouts, ARRAY, 1, __u32, union any_event);

// A sample that falls due inside a handler is taken just after it, and would count the handler's time a second time.
// When it was due follows from the earliest that the samples come in their period.
static __always_inline bool was_due_in_handler(struct cpu *cpu, __u64 now_ns, __u64 period_ns) {
    __u64 due_ns = cpu->state.sample_due_ns < now_ns ? cpu->state.sample_due_ns : now_ns, late_ns = now_ns - due_ns;
    cpu->state.sample_due_ns = period_ns + (late_ns > period_ns / 2 ? now_ns : due_ns + late_ns / 64);
    return due_ns + control.entry_exit_ns >= cpu->state.hard.entry_ns && due_ns <= cpu->state.hard_exit_ns;
}

static __always_inline void describe_lookup(struct task_struct *task, struct call call, struct sample_head *head) {
    struct lookup *lookup = &head->lookup;
    const char *path = (const char *)argument(call.path);
    int directory = call.descriptor ? (int)argument(call.descriptor) : AT_FDCWD;
    long bytes = path ? bpf_probe_read_user_str(lookup->path, sizeof(lookup->path), path) : 1;
    if (bytes < 1)
        return;
    // With no path, the call is on its descriptor.
    if (bytes == 1 && directory != AT_FDCWD) {
        head->errand.file = identify_descriptor(directory, 0);
        return;
    }
    head->has_lookup = path != 0;
    if (lookup->path[0] != '/' && directory == AT_FDCWD)
        head->errand.file = identify_dentry(BPF_CORE_READ(task, fs, pwd.dentry));
    else if (lookup->path[0] != '/')
        head->errand.file = identify_descriptor(directory, NAME_ANY);
    lookup->root = identify_dentry(BPF_CORE_READ(task, fs, root.dentry));
    lookup->view = mix(lookup->root, (__u64)BPF_CORE_READ(task, fs, root.mnt));
    lookup->link = FILE_UNKNOWN;
    struct nameidata *walk = BPF_CORE_READ(task, nameidata);
    unsigned int depth = walk ? BPF_CORE_READ(walk, depth) : 0;
    if (depth) {
        struct saved *saved = (void *)BPF_CORE_READ(walk, stack) + (__u64)(depth - 1) * bpf_core_type_size(struct saved);
        struct dentry *link = BPF_CORE_READ(saved, link.dentry);
        struct inode *inode = BPF_CORE_READ(link, d_inode);
        if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFLNK &&
            bpf_probe_read_kernel_str(lookup->target, sizeof(lookup->target), BPF_CORE_READ(inode, i_link)) > 1)
            lookup->link = identify_dentry(link);
    }
}

static __always_inline void describe_call(struct task_struct *task, struct sample_head *head) {
    head->call = call_number();
    struct call call = call_of(head->call);
    if (call.path)
        describe_lookup(task, call, head);
    else
        head->errand.file = file_of_call(call, 0);
    if (call.other_descriptor)
        head->other_file = identify_descriptor(argument(call.other_descriptor), 0);
}

SEC("perf_event")
int take_sample(void *context) {
    __u64 now_ns = bpf_ktime_get_ns();
    struct cpu *cpu = only_entry(&cpus);
    struct sample *sample = only_entry(&scratch);
    if (!cpu || !sample)
        return 0;
    cpu->totals.ticks++;
    struct task_struct *task = bpf_get_current_task_btf();
    bool in_softirq = cpu->state.soft.is_running;
    if (was_due_in_handler(cpu, now_ns, control.period_ns) || (!in_softirq && (task->pid == 0 || is_hog(cpu, task))))
        return 0;
    // The hooks have the time of this soft interrupt.
    if (settings.watches && in_softirq && cpu->state.soft.mark_ns)
        return 0;
    long bytes = bpf_get_stack(context, sample->frames, sizeof(sample->frames), 0);
    if (bytes < 0 || bytes > sizeof(sample->frames)) {
        cpu->totals.lost_samples++;
        return 0;
    }

    struct sample_head *head = &sample->head;
    head->kind = EVENT_SAMPLE;
    head->errand = (struct errand){.owner = in_softirq ? 0 : identify_owner(0, NO_RATION)};
    head->other_file = FILE_UNKNOWN;
    head->call = NO_CALL;
    head->softirq = in_softirq ? cpu->state.soft_vector + 1 : 0;
    head->is_ring_worker = (task->flags & PF_IO_WORKER) != 0;
    head->is_load_worker = *(__u64 *)task->comm == WORD("iotoll-io");
    head->has_lookup = false;
    if (!in_softirq && task->flags & PF_KTHREAD)
        describe_work(task, &head->errand);
    else if (!in_softirq && bytes > 0 && !head->is_ring_worker)
        describe_call(task, head);
    __u64 length = sizeof(*head) + bytes;
    if (length > sizeof(*sample) || bpf_ringbuf_output(&events, sample, length, BPF_RB_NO_WAKEUP))
        cpu->totals.lost_samples++;
    cpu->totals.samples_ns += bpf_ktime_get_ns() - now_ns;
    return 0;
}

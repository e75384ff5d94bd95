// What the programs share with each other and with user space. `trace/layout.rs` has the same structs in Rust.
#pragma once

#include "kernel.h"

#define MAP(name, kind, entries, key_type, value_type) \
    struct { \
        __uint(type, BPF_MAP_TYPE_##kind); \
        __uint(max_entries, entries); \
        __type(key, key_type); \
        __type(value, value_type); \
    } name SEC(".maps")

#define ANY_HIERARCHY (~0ULL)

// Set before loading, so that the verifier drops the code that is not wanted.
const volatile struct settings {
    // Follow requests to their owners, and leave out user time and soft interrupts that are not the block layer's.
    __u64 watches;
    // The inode of iotoll's PID namespace, and a process there whose descendants are marked.
    __u64 pid_namespace, ancestor;
    // A cgroup whose descendants are marked, by its hierarchy and its inode.
    __u64 hierarchy, cgroup;
    __u64 has_cgroup_v1;
} settings = {};

// User space sets these through the map named .bss.
volatile struct control {
    __u64 period_ns;
    // When it changes, names are announced again, so that user space can forget those that are out of use.
    __u64 epoch;
} control = {};

struct account_key {
    __u64 owner, disk;
    // Keeps most CPUs off each other's cache lines.
    __u64 shard;
};
struct account {
    __u64 requests, read_bytes, written_bytes, hard_ns, soft_ns;
};
MAP(accounts, HASH, 16384, struct account_key, struct account);

struct line {
    __u64 count, hard_ns, soft_ns;
    // The part of `hard_ns` that is in accounts.
    __u64 billed_ns;
};
MAP(lines, HASH, 4096, __u32, struct line);

// A hard or a soft interrupt, with what it has completed for one account since `mark_ns`.
struct interrupt {
    __u64 is_running, entry_ns, mark_ns;
    struct account_key key;
    struct account pending;
};

struct totals {
    // The time of soft interrupts leaves out the hard ones inside them. The block layer's may complete nothing.
    __u64 hard_ns, soft_ns, unbilled_soft_ns;
    __u64 on_hogs_count, on_hogs_ns;
    // What the programs took, by their own clocks.
    __u64 hooks_ns, samples_ns;
    __u64 lost_samples, lost_updates;
};

struct state {
    __u64 untimed_hooks, sample_due_ns, hard_exit_ns, last_line;
    struct interrupt hard, soft;
    // Requests mostly come from the same thread and go to the same disk as the last one did.
    struct submitter {
        __u64 thread, cgroups, name, epoch, owner;
    } submitter;
    __u64 announced_disk, submitted_bio, completed_bio;
};

struct cpu {
    struct totals totals;
    struct state state;
};
MAP(cpus, PERCPU_ARRAY, 1, __u32, struct cpu);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 21);
} events SEC(".maps");

// The first word of each event.
enum event { EVENT_SAMPLE, EVENT_OWNER, EVENT_CGROUP, EVENT_DISK };

static __always_inline void *only_entry(void *map) {
    __u32 zero = 0;
    return bpf_map_lookup_elem(map, &zero);
}

// One run in so many times itself, and stands for the others. A prime is in step with no order of hooks.
#define TIMED_HOOKS 61
// A run that took longer was interrupted.
#define LONGEST_HOOK_NS 5000

// Defines the program for the tracepoint `name`. Its body follows, and has `cpu` and the tracepoint's `arguments`.
#define HOOK(name) \
    static __always_inline void on_##name(struct cpu *cpu, void **arguments); \
    SEC("tp_btf/" #name) int name(void **arguments) { \
        struct cpu *cpu = only_entry(&cpus); \
        if (!cpu) \
            return 0; \
        __u64 start_ns = ++cpu->state.untimed_hooks >= TIMED_HOOKS ? bpf_ktime_get_ns() : 0; \
        on_##name(cpu, arguments); \
        if (start_ns) { \
            __u64 ns = bpf_ktime_get_ns() - start_ns; \
            cpu->totals.hooks_ns += (ns < LONGEST_HOOK_NS ? ns : LONGEST_HOOK_NS) * TIMED_HOOKS; \
            cpu->state.untimed_hooks = 0; \
        } \
        return 0; \
    } \
    static __always_inline void on_##name(struct cpu *cpu, void **arguments)

static __always_inline __u64 mix(__u64 hash, __u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 29);
}

// Their threads are named "iotoll-hog/N".
static __always_inline bool is_hog(struct task_struct *task) {
    return *(__u64 *)task->comm == *(const __u64 *)"iotoll-h";
}

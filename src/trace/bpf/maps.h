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
#define CALLS 512

// What a call, a ring's request or a fault does.
enum deed {
    DEED_NONE,
    DEED_READ,
    DEED_WRITE,
    DEED_COPY,
    DEED_SYNC,
    DEED_OPEN,
    DEED_CLOSE,
    DEED_LOOK_UP,
    DEED_MAP,
    DEED_UNMAP,
    DEED_FAULT,
    DEED_SUBMIT,
    DEED_WAIT,
    DEED_EXIT,
    DEED_OTHER,
};

// Which arguments of a system call name its files. They count from 1, and 0 is none.
struct call {
    __u8 deed, descriptor, other_descriptor, path;
};

// Set before loading, so that the verifier drops the code that is not wanted.
const volatile struct settings {
    // Follow requests to their owners, and time no soft interrupts but the block layer's.
    __u64 watches;
    // The inode of iotoll's PID namespace, iotoll's process there, and one whose descendants are marked.
    __u64 pid_namespace, own_pid, ancestor;
    // A cgroup whose descendants are marked, by its hierarchy and its inode.
    __u64 hierarchy, cgroup;
    __u64 has_cgroup_v1;
    // The flags of a file whose calls go to its disk.
    __u64 direct_flags;
    struct call calls[CALLS];
} settings = {};

// User space sets these through the map named .bss.
volatile struct control {
    __u64 period_ns;
    // When it changes, names are announced again, so that user space can forget those that are out of use.
    __u64 epoch;
    // How many owners, and files, the hooks of one CPU may announce in an epoch.
    __u64 ration;
    // The number of the burst that is on, or 0.
    __u64 burst;
    __u64 logs_interrupts;
    // What an interrupt takes outside its handler, once that is known.
    __u64 entry_exit_ns;
} control = {};

// Whom a thread works for, and on what. `client` is the owner that handed a kernel thread its work.
struct errand {
    __u64 owner, client, file;
};

struct account_key {
    struct errand errand;
    __u64 disk;
    // Keeps most CPUs off each other's cache lines.
    __u64 shard;
};
struct account {
    __u64 requests, read_bytes, written_bytes, hard_ns, soft_ns, ended_processes;
    // Small reads that start where the last one of their errand ended.
    __u64 adjacent_reads;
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
    __u64 hooks_ns, samples_ns, bursts_ns;
    // How often the sampler's timer fired, and what the bursts met.
    __u64 ticks, calls, packets, storage_packets;
    __u64 lost_samples, lost_updates;
};

struct ration {
    __u64 epoch, used;
};

struct state {
    __u64 untimed_hooks, sample_due_ns, hard_exit_ns, last_line, soft_vector;
    struct interrupt hard, soft;
    // Requests mostly come from the same thread and go to the same disk as the last one did.
    struct submitter {
        __u64 thread, cgroups, name, epoch, owner;
    } submitter;
    struct ration owners, files;
    __u64 burst, calls_in_burst, last_call_taken, next_call_taken;
    __u64 announced_disk, submitted_bio, completed_bio, hog;
    // The thread that was switched out inside a soft interrupt, and when.
    __u64 preempted_thread, preempted_ns;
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

// The first word of each event. It also goes into the numbers of names, so that no two kinds share one.
enum event { EVENT_SAMPLE, EVENT_OWNER, EVENT_CGROUP, EVENT_DISK, EVENT_FILE, EVENT_TOUCH, EVENT_INTERRUPT };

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

static __always_inline __u64 id_of(enum event kind, __u64 word) {
    return mix(mix(0, kind), word);
}

// The verifier allows no arithmetic on a pointer, and lets no function take one, unless it is read like this.
static __always_inline __u64 word_at(const void *address) {
    __u64 word = 0;
    bpf_probe_read_kernel(&word, sizeof(word), address);
    return word;
}

// The first eight bytes of a name, to compare it by.
#define WORD(text) (*(const __u64 *)(text))

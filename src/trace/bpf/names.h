// Sums and samples carry only numbers. Each number's name goes to user space once in an epoch, while what it names
// still exists.
#pragma once

#include "maps.h"

#define ANNOUNCED_BITS 12
#define EPOCH_BITS 24
#define EPOCH_MASK ((1 << EPOCH_BITS) - 1)
#define WAYS 4
#define PATH_BYTES 512
#define COMPONENT_BYTES 256

// Each way has the low bits of a number and of the epoch in which that was announced. With one way, two busy owners in
// the same bucket would announce themselves for every request.
struct announced {
    __u64 ways[WAYS];
};
MAP(announced, ARRAY, 1 << ANNOUNCED_BITS, __u32, struct announced);

// The components of a path, innermost first, each ending in a zero.
struct components {
    __u64 length;
    char names[PATH_BYTES + COMPONENT_BYTES];
};

static __always_inline struct announced *bucket_of_name(__u64 id) {
    __u32 index = id >> (64 - ANNOUNCED_BITS);
    return bpf_map_lookup_elem(&announced, &index);
}

static __always_inline __u64 tag_of(__u64 id) {
    return id << EPOCH_BITS | (control.epoch & EPOCH_MASK);
}

static __always_inline bool is_announced(__u64 id) {
    struct announced *bucket = bucket_of_name(id);
    if (!bucket)
        return true;
    __u64 tag = tag_of(id), *ways = bucket->ways;
    return ways[0] == tag || ways[1] == tag || ways[2] == tag || ways[3] == tag;
}

// Room in the ring for the announcement of `id`.
static __always_inline void *announcement(struct cpu *cpu, __u64 id, const __u64 bytes) {
    struct announced *bucket = bucket_of_name(id);
    if (!bucket)
        return 0;
    void *event = bpf_ringbuf_reserve(&events, bytes, 0);
    if (!event) {
        cpu->totals.lost_updates++;
        return 0;
    }
    // The oldest goes.
    for (int way = WAYS - 1; way > 0; way--)
        bucket->ways[way] = bucket->ways[way - 1];
    bucket->ways[0] = tag_of(id);
    return event;
}

// Keeps the hooks cheap where names come and go by the thousand.
static __always_inline bool take_ration(struct ration *ration, __u64 most) {
    if (ration->epoch != control.epoch)
        *ration = (struct ration){.epoch = control.epoch};
    if (ration->used >= most)
        return false;
    ration->used++;
    return true;
}

// Returns false if the path is full.
static __always_inline bool add_component(struct components *path, const void *name) {
    // Read back from the ring, so that the verifier need not follow every length. It is checked straight away, since
    // Linux 6.1 does not carry a bound over to a copy that was put on the stack.
    __u64 at = *(volatile __u64 *)&path->length;
    if (at > PATH_BYTES)
        return false;
    barrier_var(at);
    long bytes = bpf_probe_read_kernel_str(&path->names[at], COMPONENT_BYTES, name);
    path->length = at + bytes;
    return bytes > 0;
}

// Follows each block request from its submitter to its completion.
#pragma once

#include "errands.h"

#define BUCKET_BITS 14
#define SHARDS 8

// By the address of a request's first bio. An array is far cheaper than a hash map. Where three requests in flight meet
// in one bucket, one of them loses its owner.
struct bucket {
    struct submission {
        __u64 bio;
        struct errand errand;
    } ways[2];
};
MAP(submissions, ARRAY, 1 << BUCKET_BITS, __u32, struct bucket);

#define SCAN_BITS 8
#define SMALL_READ_BYTES 16384
// The sector after the last small read, by a hash of its owner and file.
MAP(scans, ARRAY, 1 << SCAN_BITS, __u32, __u64);

struct disk_event {
    __u64 kind, id;
    char name[32];
};

// Quicker than `word_at`: the verifier also takes what is read back from a map for a number.
static __always_inline __u64 address_of(void *pointer, volatile __u64 *scratch) {
    *scratch = (__u64)pointer;
    return *scratch;
}

static __always_inline struct bucket *bucket_of(__u64 address) {
    __u32 index = mix(0, address) >> (64 - BUCKET_BITS);
    return bpf_map_lookup_elem(&submissions, &index);
}

static __always_inline void announce_disk(struct cpu *cpu, struct gendisk *disk, __u64 id) {
    __u64 tag = id + control.epoch;
    struct disk_event *event = cpu->state.announced_disk == tag || is_announced(id) ? 0 : announcement(cpu, id, sizeof(*event));
    cpu->state.announced_disk = tag;
    if (event) {
        *event = (struct disk_event){.kind = EVENT_DISK, .id = id};
        bpf_core_read_str(event->name, sizeof(event->name), &disk->disk_name);
        bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    }
}

static __always_inline void add_to_account(struct cpu *cpu, struct account_key *key, const struct account *more) {
    struct account *account = bpf_map_lookup_elem(&accounts, key);
    if (!account) {
        struct account empty = {};
        bpf_map_update_elem(&accounts, key, &empty, BPF_NOEXIST);
        account = bpf_map_lookup_elem(&accounts, key);
    }
    if (!account) {
        cpu->totals.lost_updates++;
        return;
    }
#define ADD(field) \
    if (more->field) \
    __sync_fetch_and_add(&account->field, more->field)
    ADD(requests);
    ADD(read_bytes);
    ADD(written_bytes);
    ADD(hard_ns);
    ADD(soft_ns);
    ADD(ended_processes);
    ADD(adjacent_reads);
}

// Bills the interrupt's time since its mark to what it completed. Returns false if it completed nothing.
static __always_inline bool settle(struct cpu *cpu, struct interrupt *interrupt, __u64 now_ns) {
    if (!settings.watches || !interrupt->key.disk)
        return false;
    *(interrupt == &cpu->state.hard ? &interrupt->pending.hard_ns : &interrupt->pending.soft_ns) = now_ns - interrupt->mark_ns;
    add_to_account(cpu, &interrupt->key, &interrupt->pending);
    interrupt->pending = (struct account){};
    interrupt->key.disk = 0;
    interrupt->mark_ns = now_ns;
    return true;
}

// A clock that stands still during hard interrupts.
static __always_inline __u64 soft_clock_ns(struct cpu *cpu) {
    volatile __u64 *hard_ns = &cpu->totals.hard_ns;
    __u64 before_ns = *hard_ns, now_ns = bpf_ktime_get_ns();
    return before_ns == *hard_ns ? now_ns - before_ns : bpf_ktime_get_ns() - *hard_ns;
}

// The work of completing a request follows its tracepoint, so an interrupt's time is cut where the account changes.
static __always_inline void complete_in(struct cpu *cpu, struct interrupt *interrupt, const struct account_key *key,
                                        const struct account *done) {
    const struct errand *last = &interrupt->key.errand, *next = &key->errand;
    bool is_same = last->owner == next->owner && last->client == next->client && last->file == next->file;
    if (!interrupt->mark_ns)
        interrupt->mark_ns = soft_clock_ns(cpu);
    else if (interrupt->key.disk && (interrupt->key.disk != key->disk || !is_same))
        settle(cpu, interrupt, interrupt == &cpu->state.hard ? bpf_ktime_get_ns() : soft_clock_ns(cpu));
    interrupt->key = *key;
    interrupt->pending.requests += done->requests;
    interrupt->pending.read_bytes += done->read_bytes;
    interrupt->pending.written_bytes += done->written_bytes;
    interrupt->pending.adjacent_reads += done->adjacent_reads;
}

static __always_inline bool continues_scan(const struct errand *errand, __u64 sector, __u32 bytes) {
    __u32 index = mix(errand->owner, errand->file) >> (64 - SCAN_BITS);
    __u64 *end = bpf_map_lookup_elem(&scans, &index);
    if (!end)
        return false;
    bool is_adjacent = *end == sector;
    *end = sector + bytes / 512;
    return is_adjacent;
}

static __always_inline void note_submission(struct cpu *cpu, struct bio *bio) {
    struct submission submission = {.bio = address_of(bio, &cpu->state.submitted_bio)};
    struct bucket *bucket = bucket_of(submission.bio);
    if (!bucket)
        return;
    struct errand *errand = &submission.errand;
    __u64 mapping = bio->bi_io_vec ? address_of(bio->bi_io_vec->bv_page->mapping, &cpu->state.submitted_bio) : 0;
    __u64 cached = identify_mapping((void *)mapping);
    // Inside an interrupt, the running thread has nothing to do with it.
    if (!cpu->state.hard.is_running && !cpu->state.soft.is_running) {
        errand->owner = running_owner(cpu, submission.bio);
        describe_thread(errand);
    }
    if (cached >= FILE_FIRST)
        errand->file = cached;
    if (!bucket->ways[0].bio || bucket->ways[0].bio == submission.bio)
        bucket->ways[0] = submission;
    else
        bucket->ways[1] = submission;
}

// This runs in the submitter, once for each request.
HOOK(block_getrq) {
    note_submission(cpu, arguments[0]);
}

// The bio becomes its request's first.
HOOK(block_bio_frontmerge) {
    note_submission(cpu, arguments[0]);
}

// Counts processes that are too short for any sample, by their program alone.
HOOK(sched_process_exit) {
    struct task_struct *task = bpf_get_current_task_btf();
    if (task->pid != task->tgid || task->flags & PF_KTHREAD)
        return;
    struct account_key key = {.errand.owner = identify_owner(0, 0)};
    add_to_account(cpu, &key, &(struct account){.ended_processes = 1});
}

HOOK(block_rq_complete) {
    struct request *request = arguments[0];
    __u32 bytes = (__u64)arguments[2], operation = request->cmd_flags & REQ_OP_MASK;
    struct gendisk *disk = request->q->disk;
    __u64 address = address_of(request->bio, &cpu->state.completed_bio);
    struct bucket *bucket = bucket_of(address);
    // A flush's time goes to the request that waited for it, which completes next.
    if (!bucket || !disk || !address || operation == REQ_OP_FLUSH)
        return;

    struct submission *submission = &bucket->ways[bucket->ways[0].bio != address];
    bool is_known = submission->bio == address, is_last = bytes >= request->__data_len;
    // A write that needs a flush completes twice, the second time with no bytes.
    if (!is_known && !bytes)
        return;
    struct account_key key = {.disk = id_of(EVENT_DISK, disk->diskseq), .shard = bpf_get_smp_processor_id() % SHARDS};
    if (is_known)
        key.errand = submission->errand;
    if (is_known && is_last)
        submission->bio = 0;

    announce_disk(cpu, disk, key.disk);
    struct account done = {
        .requests = is_last && operation <= REQ_OP_WRITE,
        .read_bytes = operation == REQ_OP_READ ? bytes : 0,
        .written_bytes = operation == REQ_OP_WRITE ? bytes : 0,
    };
    if (is_known && is_last && operation == REQ_OP_READ && bytes <= SMALL_READ_BYTES)
        done.adjacent_reads = continues_scan(&key.errand, request->__sector, bytes);
    if (cpu->state.hard.is_running) {
        complete_in(cpu, &cpu->state.hard, &key, &done);
        return;
    }
    // A threaded handler works for the owner of what it last completed.
    struct task_struct *task = bpf_get_current_task_btf();
    if (is_irq_thread(task))
        note_work((__u64)work_of(task), key.errand.client ?: key.errand.owner, key.errand.file);
    if (cpu->state.soft.is_running)
        complete_in(cpu, &cpu->state.soft, &key, &done);
    else
        add_to_account(cpu, &key, &done);
}

// Samples of calls, of rings' requests and of faults, each with its file. The hooks on calls and packets are too dear
// to stay on, so user space attaches them in bursts.
#pragma once

#include "calls.h"
#include "owners.h"

// The first so many calls of a burst on each CPU are all taken, and ever fewer of those after them.
#define ALL_CALLS 64

struct touch {
    __u64 kind, owner, file, other_file;
    // How many it stands for, and the bytes of one. A fault has no bytes, and gives the period of its samples there.
    __u64 weight, bytes;
    // The thread, and how many reads and writes it has ever made.
    __u64 thread, tally;
    __u32 cpu, burst;
    __u32 deed, is_ring;
};

static __always_inline void submit_touch(struct cpu *cpu, struct touch *touch) {
    touch->kind = EVENT_TOUCH;
    touch->owner = identify_owner(0, control.ration);
    struct task_struct *task = bpf_get_current_task_btf();
    touch->thread = task->pid;
    touch->tally = bpf_core_field_exists(task->ioac.syscr) ? task->ioac.syscr + task->ioac.syscw : 0;
    touch->cpu = bpf_get_smp_processor_id();
    touch->burst = cpu->state.burst;
    if (bpf_ringbuf_output(&events, touch, sizeof(*touch), BPF_RB_NO_WAKEUP))
        cpu->totals.lost_updates++;
}

// The calls since the last one that was taken, or zero for one that is passed over. That must be quick.
static __always_inline __u64 draw_weight(struct cpu *cpu) {
    if (cpu->state.burst != control.burst) {
        cpu->state.burst = control.burst;
        cpu->state.calls_in_burst = cpu->state.last_call_taken = cpu->state.next_call_taken = 0;
    }
    __u64 call = ++cpu->state.calls_in_burst;
    if (call < cpu->state.next_call_taken)
        return 0;
    __u64 weight = call - cpu->state.last_call_taken;
    cpu->state.last_call_taken = call;
    cpu->state.next_call_taken = call + 1 + bpf_get_prandom_u32() % (1 + 2 * (call / ALL_CALLS));
    return weight;
}

static __always_inline void describe_submission(struct touch *touch, long submitted) {
    struct iocb request;
    read_aio_request(&request, submitted);
    __u16 operation = request.aio_lio_opcode;
    touch->is_ring = true;
    touch->weight *= submitted;
    touch->file = identify_descriptor(request.aio_fildes, NAME_RATIONED);
    touch->bytes = operation <= IOCB_CMD_PWRITE ? request.aio_nbytes : 0;
    touch->deed = operation == IOCB_CMD_PREAD || operation == IOCB_CMD_PREADV     ? DEED_READ
                  : operation == IOCB_CMD_PWRITE || operation == IOCB_CMD_PWRITEV ? DEED_WRITE
                  : operation == IOCB_CMD_FSYNC || operation == IOCB_CMD_FDSYNC   ? DEED_SYNC
                                                                                  : DEED_OTHER;
}

SEC("tp_btf/sys_exit")
int sys_exit(long *arguments) {
    struct cpu *cpu = only_entry(&cpus);
    if (!cpu || !control.burst)
        return 0;
    cpu->totals.calls++;
    __u64 weight = draw_weight(cpu);
    if (!weight)
        return 0;
    struct call call = call_of(call_number());
    struct touch touch = {.deed = call.deed, .weight = weight};
    if (call.deed == DEED_NONE || call.deed == DEED_WAIT)
        return 0;

    __u64 start_ns = bpf_ktime_get_ns();
    long result = arguments[1];
    touch.bytes = result > 0 && call.deed <= DEED_COPY ? result : 0;
    if (call.deed == DEED_OPEN && !call.path)
        touch.file = FILE_NOT_STORAGE;
    else if (call.deed == DEED_OPEN)
        touch.file = result >= 0 ? identify_descriptor(result, NAME_RATIONED) : FILE_UNKNOWN;
    else if (call.deed == DEED_SUBMIT)
        describe_submission(&touch, result > 0 ? result : 0);
    else
        touch.file = file_of_call(call, NAME_RATIONED);
    if (call.other_descriptor)
        touch.other_file = identify_descriptor(argument(call.other_descriptor), NAME_RATIONED);
    // What is opened tells what is closed.
    if (touch.file != FILE_NOT_STORAGE || call.deed == DEED_OPEN || call.deed == DEED_COPY)
        submit_touch(cpu, &touch);
    cpu->totals.bursts_ns += bpf_ktime_get_ns() - start_ns;
    return 0;
}

// This runs in a thread of the ring's process, unless the ring is being torn down.
SEC("tp_btf/io_uring_complete")
int io_uring_complete(void **arguments) {
    struct cpu *cpu = only_entry(&cpus);
    if (!cpu || !control.burst)
        return 0;
    cpu->totals.calls++;
    struct touch touch = {.is_ring = true, .weight = draw_weight(cpu)};
    if (!touch.weight || cpu->state.hard.is_running || cpu->state.soft.is_running)
        return 0;

    __u64 start_ns = bpf_ktime_get_ns();
    struct io_kiocb *request = (void *)word_at((void *)&arguments[1]);
    __u8 operation = BPF_CORE_READ(request, opcode);
    int result = BPF_CORE_READ(request, cqe.res);
    bool reads = operation == IORING_OP_READV || operation == IORING_OP_READ_FIXED || operation == IORING_OP_READ;
    bool writes = operation == IORING_OP_WRITEV || operation == IORING_OP_WRITE_FIXED || operation == IORING_OP_WRITE;
    touch.deed = reads ? DEED_READ : writes ? DEED_WRITE : operation == IORING_OP_FSYNC ? DEED_SYNC : DEED_OTHER;
    touch.bytes = (reads || writes) && result > 0 ? result : 0;
    touch.file = identify_file((__u64)BPF_CORE_READ(request, file), NAME_RATIONED) ?: FILE_NOT_STORAGE;
    submit_touch(cpu, &touch);
    cpu->totals.bursts_ns += bpf_ktime_get_ns() - start_ns;
    return 0;
}

static long note_mapped_file(struct task_struct *task, struct vm_area_struct *area, __u64 *file) {
    *file = (__u64)BPF_CORE_READ(area, vm_file);
    return 0;
}

// Runs for one fault in many.
SEC("perf_event")
int take_fault(struct bpf_perf_event_data *context) {
    struct cpu *cpu = only_entry(&cpus);
    __u64 start_ns = bpf_ktime_get_ns(), file = 0;
    if (!cpu || bpf_find_vma(bpf_get_current_task_btf(), context->addr, note_mapped_file, &file, 0))
        return 0;
    struct touch touch = {.deed = DEED_FAULT, .weight = 1, .bytes = context->sample_period};
    touch.file = file ? identify_file(file, NAME_RATIONED) : FILE_UNKNOWN;
    submit_touch(cpu, &touch);
    cpu->totals.hooks_ns += bpf_ktime_get_ns() - start_ns;
    return 0;
}

// With the next, this gives storage's share of the packets.
HOOK(netif_receive_skb) {
    cpu->totals.packets++;
}

HOOK(tcp_probe) {
    struct sock *sock = (void *)word_at((void *)&arguments[0]);
    bool is_client = carries_storage(sock);
    cpu->totals.storage_packets += is_client || serves_storage(sock);
    __u16 port = BPF_CORE_READ(sock, __sk_common.skc_num);
    struct storage_port *known = is_client ? local_port(sock, port) : 0;
    if (known)
        *known = (struct storage_port){port, control.epoch};
}

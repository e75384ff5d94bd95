// The system call that the running thread is in, and the files that it names.
#pragma once

#include "files.h"

// Outside a call, the kernel's number is -1 too. A 32-bit program's calls have numbers of their own.
#define NO_CALL (-1)
#define FOREIGN_CALL (-2)

static __always_inline void *registers(void) {
    return (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

static __always_inline int call_number(void) {
    struct pt_regs___x86 *x86 = registers();
    struct pt_regs___arm64 *arm64 = (void *)x86;
    if (bpf_core_field_exists(x86->orig_ax))
        return bpf_get_current_task_btf()->thread_info.status & TS_COMPAT ? FOREIGN_CALL : (int)x86->orig_ax;
    if (bpf_core_field_exists(arm64->syscallno))
        return arm64->syscallno >= 0 && arm64->pstate & PSR_MODE32_BIT ? FOREIGN_CALL : arm64->syscallno;
    return NO_CALL;
}

static __always_inline struct call call_of(int number) {
    __u64 index = number;
    barrier_var(index);
    return index < CALLS ? settings.calls[index] : (struct call){};
}

// They count from 1.
__noinline __u64 argument(__u64 number) {
    struct pt_regs___x86 *x86 = registers();
    struct pt_regs___arm64 *arm64 = (void *)x86;
    if (bpf_core_field_exists(x86->orig_ax)) {
        if (number == 1)
            return x86->di;
        __u64 offset = number == 2   ? bpf_core_field_offset(x86->si)
                       : number == 3 ? bpf_core_field_offset(x86->dx)
                       : number == 4 ? bpf_core_field_offset(x86->r10)
                                     : bpf_core_field_offset(x86->r8);
        return word_at((void *)x86 + offset);
    }
    if (bpf_core_field_exists(arm64->orig_x0))
        return number == 1 ? arm64->orig_x0 : word_at((void *)arm64 + 8 * ((number - 1) & 7));
    return 0;
}

// One of the first `count` requests of an `io_submit`, at random.
static __always_inline void read_aio_request(struct iocb *request, __u32 count) {
    struct iocb **list = (void *)argument(3), *chosen = 0;
    bpf_probe_read_user((void *)&chosen, sizeof(void *), (void *)&list[bpf_get_prandom_u32() % (count ?: 1)]);
    if (bpf_probe_read_user(request, sizeof(*request), chosen))
        request->aio_fildes = ~0;
}

// The file of a call that has a descriptor and no path.
static __always_inline __u64 file_of_call(struct call call, __u64 naming) {
    if (call.deed == DEED_SUBMIT) {
        struct iocb request;
        read_aio_request(&request, argument(2));
        return identify_descriptor(request.aio_fildes, naming);
    }
    if (call.deed == DEED_MAP && argument(4) & MAP_ANONYMOUS)
        return FILE_NOT_STORAGE;
    return call.descriptor && !call.path ? identify_descriptor(argument(call.descriptor), naming) : FILE_UNKNOWN;
}

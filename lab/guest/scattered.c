// scattered FILE COUNT [commit]: so many direct reads of 4 KiB at random places, or as many writes with a sync each.
// The reads go in batches, since an emulated context switch would cost more than all the rest.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BLOCK = 4096, BATCH = 64 };
static _Alignas(BLOCK) char block[BLOCK];

static void read_batches(int file, off_t blocks, long count) {
    aio_context_t context = 0;
    if (syscall(SYS_io_setup, BATCH, &context))
        err(1, "io_setup");
    for (; count > 0; count -= BATCH) {
        struct iocb reads[BATCH], *list[BATCH];
        struct io_event events[BATCH];
        for (int at = 0; at < BATCH; at++) {
            reads[at] = (struct iocb){.aio_fildes = file, .aio_buf = (unsigned long)block, .aio_nbytes = BLOCK};
            reads[at].aio_offset = random() % blocks * BLOCK;
            list[at] = &reads[at];
        }
        if (syscall(SYS_io_submit, context, BATCH, list) != BATCH ||
            syscall(SYS_io_getevents, context, BATCH, BATCH, events, NULL) != BATCH)
            err(1, "cannot read");
    }
}

int main(int count, char **arguments) {
    int commits = count == 4;
    int file = count >= 3 ? open(arguments[1], commits ? O_WRONLY : O_RDONLY | O_DIRECT) : -1;
    if (file < 0)
        errx(2, "usage: scattered FILE COUNT [commit]");
    off_t blocks = lseek(file, 0, SEEK_END) / BLOCK;
    if (!commits)
        read_batches(file, blocks, atol(arguments[2]));
    for (long left = commits ? atol(arguments[2]) : 0; left > 0; left--)
        if (pwrite(file, block, BLOCK, random() % blocks * BLOCK) < 0 || fdatasync(file))
            err(1, "cannot commit");
}

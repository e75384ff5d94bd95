// paced FILE RATE SECONDS: so many direct reads of 4 KiB a second, at random places and at random times.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK = 4096, BURST = 10 };
static _Alignas(BLOCK) char block[BLOCK];

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    int file = count == 4 ? open(arguments[1], O_RDONLY | O_DIRECT) : -1;
    if (file < 0)
        errx(2, "usage: paced FILE RATE SECONDS");
    off_t blocks = lseek(file, 0, SEEK_END) / BLOCK;
    double rate = atof(arguments[2]), due_s = now_s(), end_s = due_s + atof(arguments[3]);
    srandom(rate);
    while (now_s() < end_s) {
        for (int at = 0; at < BURST; at++)
            if (pread(file, block, BLOCK, random() % blocks * BLOCK) != BLOCK)
                err(1, "cannot read");
        // A fixed pace could fall in step with the sampler.
        due_s += BURST / rate * (0.5 + (double)random() / RAND_MAX);
        double left_s = due_s - now_s();
        if (left_s > 0)
            usleep(left_s * 1e6);
    }
}

// preempt: takes three quarters of its CPU, in short turns and at a priority above that of interrupts' threads.
#include <err.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

static long long now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

int main(void) {
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 90}))
        err(1, "sched_setscheduler");
    for (;;) {
        usleep(2000);
        for (long long end_us = now_us() + 6000; now_us() < end_us;)
            continue;
    }
}

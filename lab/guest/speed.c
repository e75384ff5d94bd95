// speed WORK SECONDS: prints how often a second it did a synced write, a fork and exec, a round trip through pipes, or
// a step of a count.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int file, there[2], back[2];
static char block[4096];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int sync_write(void) { return write(file, block, sizeof block) > 0 && fdatasync(file) == 0; }

static int fork_exec(void) {
    pid_t pid;
    char *words[] = {"true", NULL};
    return posix_spawnp(&pid, "true", NULL, NULL, words, words + 1) == 0 && waitpid(pid, NULL, 0) == pid;
}

static int ping_pong(void) { return write(there[1], block, 1) == 1 && read(back[0], block, 1) == 1; }

static int count(void) {
    for (volatile int step = 0; step < 100000; step++) {}
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int (*step)(void) = strcmp(argv[1], "fork") ? count : fork_exec;
    if (!strcmp(argv[1], "sync")) {
        file = open("speed.log", O_WRONLY | O_CREAT | O_EXCL, 0600);
        if (file < 0 || unlink("speed.log")) return 1;
        step = sync_write;
    } else if (!strcmp(argv[1], "pipe")) {
        if (pipe(there) || pipe(back)) return 1;
        if (fork() == 0) {
            close(there[1]);
            while (read(there[0], block, 1) == 1 && write(back[1], block, 1) == 1) {}
            return 0;
        }
        step = ping_pong;
    }
    double start = now(), steps = 0;
    for (; now() - start < atof(argv[2]); steps++)
        if (!step()) return 1;
    printf("%f\n", steps / (now() - start));
    return 0;
}

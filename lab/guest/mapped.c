// mapped FILE random|scan|again: touches a file through a mapping, at scattered places, in order, or in many mappings.
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int file = count == 3 ? open(arguments[1], O_RDONLY) : -1;
    if (file < 0)
        errx(2, "usage: mapped FILE random|scan|again");
    off_t size = lseek(file, 0, SEEK_END);
    int is_random = !strcmp(arguments[2], "random"), rounds = is_random ? 4 : !strcmp(arguments[2], "again") ? 30 : 1;
    for (int round = 0; round < rounds; round++) {
        volatile char *bytes = mmap(0, size, PROT_READ, MAP_SHARED, file, 0);
        if (bytes == MAP_FAILED)
            err(1, "mmap");
        for (off_t at = 0; at < size; at += is_random ? 1 << 18 : 1 << 16)
            bytes[is_random ? random() % size : at];
        munmap((void *)bytes, size);
        if (is_random)
            posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    }
}

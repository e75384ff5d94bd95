// scanner DIRECTORY: an on-access scanner. It reads each file there before the kernel lets anyone open it.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/fanotify.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int group = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);
    if (count != 2 || fanotify_mark(group, FAN_MARK_ADD, FAN_OPEN_PERM | FAN_EVENT_ON_CHILD, AT_FDCWD, arguments[1]))
        err(1, "cannot watch the directory");
    puts("ready");
    fflush(stdout);
    struct fanotify_event_metadata event;
    while (read(group, &event, sizeof(event)) == sizeof(event)) {
        static char text[65536];
        ssize_t length = read(event.fd, text, sizeof(text));
        int is_bad = length > 0 && memmem(text, length, "malware", 7);
        struct fanotify_response response = {event.fd, is_bad ? FAN_DENY : FAN_ALLOW};
        if (write(group, &response, sizeof(response)) < 0)
            err(1, "cannot answer");
        close(event.fd);
    }
}

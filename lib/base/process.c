#include "base/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, by their numbers in proc(5). */
enum {
    STATE = 3,
    THREADS = 20,
    START_TIME = 22
};

static void read_text(const char *path, char *text, size_t most)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd >= 0 ? read(fd, text, most) : 0;
    text[size > 0 ? size : 0] = '\0';
    if (fd >= 0) {
        close(fd);
    }
}

void td_read_boot_id(char boot_id[TD_BOOT_ID_SIZE + 1])
{
    read_text("/proc/sys/kernel/random/boot_id", boot_id, TD_BOOT_ID_SIZE);
}

bool td_process_look(int32_t pid, td_process *process)
{
    char path[32], text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    read_text(path, text, sizeof text - 1);
    const char *fields[START_TIME + 1], *at = strrchr(text, ')'); /* a name may hold anything */
    for (int i = STATE; at && i <= START_TIME; i++) {
        at = strchr(at, ' ');
        fields[i] = at = at ? at + 1 : NULL;
    }
    if (!at) {
        return false;
    }
    /* The first thread is a zombie as soon as it ends, while others may go on. */
    process->ended = strchr("ZX", *fields[STATE]) && strtol(fields[THREADS], NULL, 10) <= 1;
    process->born = strtoull(fields[START_TIME], NULL, 10);
    return true;
}

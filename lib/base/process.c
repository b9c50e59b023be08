#include "base/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"

/* Fields of /proc/PID/stat, by their numbers in proc(5). */
enum {
    STATE = 3,
    THREADS = 20,
    START_TIME = 22
};

void td_read_boot_id(char boot_id[TD_BOOT_ID_SIZE + 1])
{
    td_read_short_file("/proc/sys/kernel/random/boot_id", boot_id, TD_BOOT_ID_SIZE + 1);
}

bool td_process_look(int32_t pid, td_process *process)
{
    char path[32], text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    td_read_short_file(path, text, sizeof text);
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

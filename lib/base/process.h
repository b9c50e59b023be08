/* What tells a process from all others that ever ran on this machine. */
#ifndef TD_BASE_PROCESS_H
#define TD_BASE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

#define TD_BOOT_ID_SIZE 36

/* Empty if the system does not tell. */
void td_read_boot_id(char boot_id[TD_BOOT_ID_SIZE + 1]);

typedef struct td_process {
    uint64_t born; /* in clock ticks since the boot */
    bool ended;    /* though its parent has yet to hear of it */
} td_process;

/* False if there is no such process, or it may not be seen. */
bool td_process_look(int32_t pid, td_process *process);

#endif

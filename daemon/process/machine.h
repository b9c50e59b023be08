/* What this process may use of the machine. */
#ifndef TD_DAEMON_MACHINE_H
#define TD_DAEMON_MACHINE_H

#include <stddef.h>

/* The machine's memory, or the cgroup's limit if that is less. */
size_t td_machine_memory(void);

size_t td_machine_cpu_count(void);

/* Raises the limit on open descriptors as far as it goes, and returns it. */
size_t td_machine_raise_descriptor_limit(void);

#endif

/* The memory limit that control groups, of either version, put on this process. */
#ifndef TD_DAEMON_CGROUP_H
#define TD_DAEMON_CGROUP_H

#include <stddef.h>

/* The least limit of its own group and those above it, or SIZE_MAX. `self` is /proc/self. */
size_t td_cgroup_memory_limit(const char *self);

#endif

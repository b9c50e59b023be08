/* What the environment and the kernel say. */
#ifndef TD_BASE_SYSTEM_H
#define TD_BASE_SYSTEM_H

#include <stddef.h>

/* NULL if the variable is unset or empty. */
const char *td_getenv(const char *name);

/* Reads a short file, such as one in /proc, as a C string. It is empty if that fails. */
void td_read_short_file(const char *path, char *text, size_t room);

/* How many mappings a process may have. */
size_t td_max_map_count(void);

#endif

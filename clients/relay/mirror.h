/* Does to a copy what was done to its source: renames, rewinds and a higher cap. Each entry tells
 * the buffer's identity and its losses, so the notes can tell what is new, and a repeat does no
 * harm. */
#ifndef TD_RELAY_MIRROR_H
#define TD_RELAY_MIRROR_H

#include "relay/sink.h"

/* A buffer of a host's, by its name here. */
typedef struct original {
    const char *host, *name;
    size_t run_size; /* 0 unless it is a metric */
    td_str identity;
} original;

/* Empty if no buffer with this identity has come. */
const char *mirror_host_of(const notes *kept, td_str identity);

/* If the buffer came under another name before, renames its copy, and the copy's run. A name that
 * is taken is left as it is. */
td_code mirror_rename(sink *self, const original *buffer, bool *renamed, td_error *err);

/* Before an entry's rows. Follows a cap that has risen, and carries out its new losses if any rows
 * of the host's are here. */
td_code mirror_changes(sink *self, const original *buffer, const td_item *entry, bool has_rows,
                       td_error *err);

#endif

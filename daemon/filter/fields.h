/* What a field's name stands for in a run. */
#ifndef TD_DAEMON_FILTER_FIELDS_H
#define TD_DAEMON_FILTER_FIELDS_H

#include <msgpack.h>

#include "daemon/filter/language.h"
#include "store/runs.h"

/* nil if the run has no such thing. The value borrows from the store and the arena. It may be
 * postponed (store/errand.h). */
td_code td_field_read(td_store *store, const td_run_info *run, const td_field *field,
                      td_arena *arena, msgpack_object *value, td_error *err);

/* Every field of the first run, then of the second, and so on. */
td_code td_fields_read(td_store *store, const td_run_info *runs, size_t count, td_fields fields,
                       td_arena *arena, msgpack_object **values, td_error *err);

#endif

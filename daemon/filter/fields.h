/* What a field's name stands for in a run. */
#ifndef TD_DAEMON_FILTER_FIELDS_H
#define TD_DAEMON_FILTER_FIELDS_H

#include <msgpack.h>

#include "daemon/filter/language.h"
#include "store/runs.h"

/* A value for each field, which is nil if the run has no such thing. They borrow from the store and
 * the arena. Both of these may be postponed (store/errand.h). */
td_code td_fields_read(td_store *store, const td_run_info *run, td_fields fields, td_arena *arena,
                       msgpack_object **values, td_error *err);

/* Whether the run meets every term. */
td_code td_terms_test(td_store *store, const td_run_info *run, td_terms terms, td_arena *arena,
                      bool *passes, td_error *err);

#endif

/* A store with its own budget, and short ways to write to it. */
#ifndef TD_TEST_STORE_FIXTURE_H
#define TD_TEST_STORE_FIXTURE_H

#include "store/errand.h"
#include "store/read.h"
#include "store/runs.h"
#include "store/snapshot.h"
#include "support/suite.h"

typedef struct fixture {
    td_budget root, budget;
    td_store *store;
    td_arena arena;
    td_change change;
    double now;
} fixture;

extern td_error err;

/* Persistent, with the default limits and descriptors to spare. */
td_store_config usual_config(void);
void open_store(fixture *f, td_store_config config);

/* Also checks that every byte went back to the budget. */
void close_store(fixture *f);

/* A new change, a second later, in an emptied arena. */
td_change *begin(fixture *f);

/* Applies the change if preparing it gave TD_OK, and passes the code on. */
td_code finish(fixture *f, td_code prepared);

td_entry *entry_of(fixture *f, const char *name);
td_info info_of(fixture *f, const char *name);

td_code create_open(fixture *f, const char *name, td_create_options options);
td_code extend(fixture *f, const char *name, const td_value *rows);
td_code append_number(fixture *f, const char *name, double number);
td_code drain(fixture *f, const char *name, int64_t count);
td_code delete_entry(fixture *f, const char *name);

/* `step` is NULL for the default one. */
td_code log_number(fixture *f, const char *run, const char *key, double number, const int64_t *step,
                   int32_t worker);

/* All the entry's rows, wherever they lie. They last until `stop_reading`, which follows even a
 * failure. */
typedef struct reading {
    td_arena arena;
    td_hold hold;
    td_fetch *fetch;
    td_view view;
} reading;

td_code start_reading(reading *r, td_entry *entry);
void stop_reading(reading *r);

/* Follows a call that gave `code`. Runs any errands, and returns whether to make the call again. */
bool run_errands(td_store *store, td_code code);

/* All that a restart should keep, as text to free. With `everything`, also what it should not. */
char *describe_store(td_store *store, bool everything);

/* With their metrics, after any errands that those take. */
td_code list_runs(td_store *store, td_arena *arena, td_run_info **runs, size_t *count);

#endif

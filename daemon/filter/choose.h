/* The runs that a call of `runs` asks for. */
#ifndef TD_DAEMON_FILTER_CHOOSE_H
#define TD_DAEMON_FILTER_CHOOSE_H

#include "daemon/filter/fields.h"

/* With an order, the page starts after the place in it of the run that `after` names. */
typedef struct td_run_choice {
    td_page page;
    td_terms where;
    td_fields order;
} td_run_choice;

/* They have no metrics yet. It may be postponed (store/errand.h). */
td_code td_choose_runs(td_store *store, const td_run_choice *choice, td_arena *arena,
                       td_run_info **runs, size_t *count, td_error *err);

#endif

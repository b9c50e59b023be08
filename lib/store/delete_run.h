/* Deleting a large run in steps. Its effect is journalled first, and is whole, but the run stays
 * in the catalog, *doomed*, while its metrics are freed one by one. Meanwhile every change to it is
 * postponed, and the caller keeps its readers waiting. One run is doomed at a time. */
#ifndef TD_STORE_DELETE_RUN_H
#define TD_STORE_DELETE_RUN_H

#include "store/write.h"

/* As td_prepare_delete_run, but applying it takes only the first step. */
td_code td_prepare_delete_run_in_steps(td_change *change, td_str run, td_error *err);

/* Its name, which is absent if there is none. */
td_str td_store_doomed_run(const td_store *store);

/* Frees about a millisecond's worth of it, and returns whether any is left. */
bool td_store_free_doomed(td_store *store);

#endif

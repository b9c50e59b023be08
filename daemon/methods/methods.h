/* Every method's functions. protocol/methods.c says which arguments and options each takes. */
#ifndef TD_DAEMON_METHODS_H
#define TD_DAEMON_METHODS_H

#include "daemon/calls/call.h"

extern const td_handlers td_method_handlers[TD_METHOD_COUNT];

/* buffers.c */
td_handler td_write_create, td_write_append, td_write_extend, td_write_set_shape,
    td_write_set_attrs, td_write_set_max_rows, td_write_delete;
td_handler td_answer_outcome, td_answer_existed, td_answer_info, td_answer_attrs, td_answer_shape,
    td_answer_list;

/* rows.c, gather.c, sample.c and pin.c */
td_handler td_answer_values, td_answer_drain, td_write_drain, td_answer_gather, td_answer_sample,
    td_answer_pin, td_answer_unpin;

/* priorities.c */
td_handler td_write_set_priorities, td_answer_priorities;

/* follow.c */
td_handler td_answer_tail, td_answer_changes;

/* flow.c and claim.c */
td_handler td_write_append_in_turn, td_write_extend_in_turn, td_answer_sample_in_turn,
    td_answer_claim, td_write_confirm, td_answer_confirm, td_answer_unclaim;

/* statistics.c */
td_handler td_answer_reduce, td_answer_histogram, td_answer_series;

/* accumulators.c */
td_handler td_write_accumulate, td_answer_take, td_write_take;

/* collectives.c */
td_handler td_answer_allreduce, td_answer_barrier, td_answer_broadcast, td_answer_allgather;

/* metrics.c */
td_handler td_write_log, td_write_log_rows, td_write_set_run, td_answer_run_attrs, td_write_rewind,
    td_write_delete_run, td_answer_delete_run;

/* runs.c */
td_handler td_answer_runs;

/* holders.c and rename.c */
td_handler td_write_new_run, td_write_hold, td_write_release, td_write_rename, td_write_rename_run;

/* At a start: looks for holders that have gone, now and for as long as any run is held. */
void td_holders_watch(td_server *server);

/* For a directory whose daemon is gone: all who held a run went with it, at that time. */
void td_holders_give_up(td_server *server, double when);

/* expiry.c */
td_handler td_write_set_ttl, td_write_set_run_ttl;

/* At a start: deletes what has outlived its ttl, now and from now on. */
void td_expiry_watch(td_server *server);
void td_expiry_on_ttl(void *context, double due);

/* For delete and delete_run: whether the option `until` keeps what they name. */
bool td_call_spares(td_call *call, bool is_run);

/* reports.c */
td_handler td_answer_clients, td_answer_slow;

/* session.c */
td_handler td_answer_hello, td_answer_flush, td_answer_stats, td_answer_shutdown, td_answer_cancel,
    td_answer_open_feed, td_answer_feed, td_answer_doorbell, td_answer_open_scratch,
    td_answer_open_mailbox, td_answer_open_trays, td_answer_retire;

/* backup.c */
td_handler td_answer_open_backup, td_answer_list_backup, td_answer_read_backup,
    td_answer_hash_backup;

/* parcels.c */
td_handler td_answer_open_parcel, td_answer_seal_parcel, td_answer_close_parcel;

#endif

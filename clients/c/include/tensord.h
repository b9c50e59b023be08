/* libtensord: the C client of tensord. docs/c.md is its manual, and docs/protocol.md gives each
 * method's options and errors.
 *
 * A function that can fail returns a code and fills `err`, which is never NULL. A result is stored
 * only on success, a handle among results is the caller's to release, and a result that is not
 * wanted may be NULL. Arguments are borrowed for the call alone.
 *
 * A client may be used from any number of threads, and after fork. The library prints nothing but
 * one line when it starts a daemon, installs no signal handler, and never raises SIGPIPE. */
#ifndef TENSORD_H
#define TENSORD_H

#include <tensord/args.h>
#include <tensord/reply.h>
#include <tensord/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "1.0.0". */
TD_API const char *td_version(void);

/* ---- Clients ---- */

typedef struct td_client td_client;

/* `address` is a socket's path, tcp://HOST:PORT or tls://HOST:PORT. NULL means TENSORD_ADDRESS,
 * else the default socket, and only there is a missing daemon started. The options are:
 *   token      text; else TENSORD_TOKEN
 *   retry      seconds for which a lost daemon is retried (30)
 *   deadline   seconds of the daemon's silence after which a call fails (none)
 *   autostart  false forbids starting a daemon, as TENSORD_AUTOSTART=0 does
 *
 * A daemon that holds a wait or works on a query is not silent. A deadline that runs out is
 * TD_ERR_CONNECTION, and so, at once, is having no daemon to reach. */
TD_API td_code td_client_connect(const char *address, const td_arg *options, td_client **client,
                                 td_error *err);

/* Flushes, disconnects, and ends other threads' waits. It reports what td_client_flush would, and
 * what a `take` or `drain` removed after its deadline that no call has fetched. Later calls fail
 * with TD_ERR_CONNECTION, except to fetch that. The handle must still be released. */
TD_API td_code td_client_close(td_client *client, td_error *err);

/* Both take NULL. The last release closes the client, but has no way to report a failure. */
TD_API td_client *td_client_retain(td_client *client);
TD_API void td_client_release(td_client *client);

TD_API const char *td_client_address(const td_client *client);

/* Any method. `args` and `options` may be NULL.
 *
 * This and every function below ride out a restart of the daemon, and each write counts once. If
 * the reply to `take`, `drain` or a collective is lost, or the daemon stays away, the error is
 * TD_ERR_CONNECTION, and if the outcome is unknown it says so, and its datum "outcome" is
 * "unknown". */
TD_API td_code td_client_call(td_client *client, const char *method, const td_arg *args,
                              const td_arg *options, td_reply **reply, td_error *err);

/* ---- Buffers ---- */

/* A NULL spec leaves everything to the first row. */
TD_API td_code td_client_create(td_client *client, const char *name, const td_row_spec *spec,
                                const td_arg *options, td_reply **info, td_error *err);
TD_API td_code td_client_append(td_client *client, const char *name, const td_tensor *row,
                                const td_arg *options, int64_t *size, td_error *err);

/* Rows past the daemon's max_message go in pages. Each page is atomic, and a failure says how many
 * rows went in. */
TD_API td_code td_client_extend(td_client *client, const char *name, const td_tensor *rows,
                                const td_arg *options, int64_t *size, td_error *err);

/* A large result is mapped from a local daemon, and paged from any other. It never changes. */
TD_API td_code td_client_values(td_client *client, const char *name, const td_arg *options,
                                td_tensor **rows, td_error *err);
TD_API td_code td_client_shape(td_client *client, const char *name, const td_arg *options,
                               td_reply **shape, td_error *err);
TD_API td_code td_client_set_shape(td_client *client, const char *name, int rank,
                                   const int64_t *dims, const td_arg *options, td_reply **shape,
                                   td_error *err);
TD_API td_code td_client_info(td_client *client, const char *name, const td_arg *options,
                              td_reply **info, td_error *err);
TD_API td_code td_client_set_attrs(td_client *client, const char *name, const td_arg *changes,
                                   const td_arg *options, td_reply **attrs, td_error *err);

/* A `max_rows` of 0 lifts the cap. */
TD_API td_code td_client_set_max_rows(td_client *client, const char *name, int64_t max_rows,
                                      const td_arg *options, int64_t *removed, td_error *err);

/* It is deleted so many seconds after its last write. 0 lifts that. */
TD_API td_code td_client_set_ttl(td_client *client, const char *name, double seconds,
                                 const td_arg *options, td_error *err);

/* One page: pass its last name as the option `after` for the next. */
TD_API td_code td_client_list(td_client *client, const td_arg *options, td_reply **infos,
                              td_error *err);
TD_API td_code td_client_drain(td_client *client, const char *name, const td_arg *options,
                               td_tensor **rows, td_error *err);
TD_API td_code td_client_delete(td_client *client, const char *name, const td_arg *options,
                                bool *existed, td_error *err);

/* Atomic, and copies no rows. A metric stays in its run. */
TD_API td_code td_client_rename(td_client *client, const char *name, const char *new_name,
                                const td_arg *options, td_error *err);

/* Keeps the rows held now, whatever is written later, until td_client_unpin or the client's close.
 * `view` is required, and is a map of `view`, `id`, `spec`, `size`, `total` and `bytes`. Pass the
 * number `view` as that option of td_client_values or td_client_gather. */
TD_API td_code td_client_pin(td_client *client, const char *name, const td_arg *options,
                             td_reply **view, td_error *err);
TD_API td_code td_client_unpin(td_client *client, int64_t view, const td_arg *options,
                               bool *existed, td_error *err);

/* Borrows the oldest unclaimed rows. Both results are required, and `reply` is a map of `rows`,
 * `positions` and `deliveries`. The claim holds one of the client's connections until it is passed
 * to one of the next two, even if it is void by then. */
TD_API td_code td_client_claim(td_client *client, const char *name, const td_arg *options,
                               int64_t *claim, td_reply **reply, td_error *err);

/* Its rows are never offered again. TD_ERR_NOT_FOUND says that the claim was void, and they are. */
TD_API td_code td_client_confirm(td_client *client, const char *name, int64_t claim,
                                 const td_arg *options, int64_t *count, td_error *err);

/* Makes it void, so that its rows go to the next claim. */
TD_API td_code td_client_unclaim(td_client *client, const char *name, int64_t claim,
                                 const td_arg *options, bool *was_open, td_error *err);

/* ---- Queries ---- */

TD_API td_code td_client_gather(td_client *client, const char *name, const int64_t *indices,
                                size_t count, const td_arg *options, td_tensor **rows,
                                td_error *err);

/* A record of `positions`, `probabilities` and `rows`; with the option `window`, `mask`; and the
 * scalars `size`, `min_probability` and `id`. */
TD_API td_code td_client_sample(td_client *client, const char *name, int64_t count,
                                const td_arg *options, td_tensor **sample, td_error *err);
TD_API td_code td_client_set_priorities(td_client *client, const char *name,
                                        const int64_t *positions, const double *priorities,
                                        size_t count, const td_arg *options, td_error *err);
TD_API td_code td_client_priorities(td_client *client, const char *name, const int64_t *positions,
                                    size_t count, const td_arg *options, td_tensor **priorities,
                                    td_error *err);
TD_API td_code td_client_reduce(td_client *client, const char *name, const char *op,
                                const td_arg *options, td_tensor **result, td_error *err);

/* A record of `counts` and `edges`. */
TD_API td_code td_client_histogram(td_client *client, const char *name, const td_arg *options,
                                   td_tensor **histogram, td_error *err);

/* A map of `id`, `first`, `next` and `rows`. */
TD_API td_code td_client_tail(td_client *client, const char *name, int64_t position,
                              const td_arg *options, td_reply **reply, td_error *err);

/* `cursor` is NULL at first, and then the item `cursor` of the last reply. */
TD_API td_code td_client_changes(td_client *client, const td_item *cursor, const td_arg *options,
                                 td_reply **reply, td_error *err);

/* ---- Accumulators ---- */

TD_API td_code td_client_accumulate(td_client *client, const char *name, const td_tensor *value,
                                    const td_arg *options, int64_t *count, td_error *err);
TD_API td_code td_client_take(td_client *client, const char *name, const td_arg *options,
                              int64_t *count, td_tensor **value, td_error *err);

/* ---- Collectives ---- */

TD_API td_code td_client_allreduce(td_client *client, const char *name, const td_tensor *value,
                                   int64_t parties, const td_arg *options, td_tensor **result,
                                   td_error *err);
TD_API td_code td_client_barrier(td_client *client, const char *name, int64_t parties,
                                 const td_arg *options, td_error *err);
/* `value` is NULL in all parties but one. */
TD_API td_code td_client_broadcast(td_client *client, const char *name, const td_tensor *value,
                                   int64_t parties, const td_arg *options, td_tensor **result,
                                   td_error *err);
TD_API td_code td_client_allgather(td_client *client, const char *name, const td_tensor *rows,
                                   int64_t parties, const td_arg *options, td_tensor **result,
                                   td_error *err);

/* ---- Metrics ---- */

TD_API td_code td_client_log(td_client *client, const char *run, const td_arg *values,
                             const td_arg *options, td_error *err);
TD_API td_code td_client_log_rows(td_client *client, const char *run, const char *key,
                                  const td_tensor *rows, const td_arg *options, int64_t *size,
                                  td_error *err);

/* A record of `x`, `mean`, `min`, `max`, `count` and `nonfinite`. */
TD_API td_code td_client_series(td_client *client, const char *name, const td_arg *options,
                                td_tensor **series, td_error *err);
TD_API td_code td_client_set_run(td_client *client, const char *run, const td_arg *changes,
                                 const td_arg *options, td_reply **attrs, td_error *err);

/* One page, as td_client_list gives. */
TD_API td_code td_client_runs(td_client *client, const td_arg *options, td_reply **runs,
                              td_error *err);
TD_API td_code td_client_rewind(td_client *client, const char *run, int64_t step,
                                const td_arg *options, int64_t *removed, td_error *err);
TD_API td_code td_client_delete_run(td_client *client, const char *run, const td_arg *options,
                                    bool *existed, td_error *err);

/* As td_client_set_ttl, but a run stays for as long as it is held. */
TD_API td_code td_client_set_run_ttl(td_client *client, const char *run, double seconds,
                                     const td_arg *options, td_error *err);

/* A held run is refused. */
TD_API td_code td_client_rename_run(td_client *client, const char *run, const char *new_name,
                                    const td_arg *options, td_error *err);

/* This process's hold on a run, which is `running` while it has one. A forked child has none. If
 * the process exits first, the run is `finished`, or `failed` with a status other than 0. If it
 * dies, the run is `crashed`. */
typedef struct td_holder td_holder;

/* The options are `worker`, `launch`, `attr` and `lease`. Where the daemon cannot watch this
 * process, as over TCP, a thread tells it that the process lives. */
TD_API td_code td_client_hold(td_client *client, const char *run, const td_arg *options,
                              td_holder **holder, td_error *err);

/* Flushes the client, ends the hold and frees the holder, even if it fails. The run has failed if
 * either text is given, or a no-wait write was refused. It takes NULL. */
TD_API td_code td_holder_finish(td_holder *holder, const char *error_type, const char *message,
                                td_error *err);

/* ---- The server ---- */

TD_API td_code td_client_hello(td_client *client, const td_arg *options, td_reply **reply,
                               td_error *err);

/* Waits until every no-wait write is applied, and reports the first that was refused. */
TD_API td_code td_client_flush(td_client *client, const td_arg *options, td_error *err);
TD_API td_code td_client_stats(td_client *client, const td_arg *options, td_reply **stats,
                               td_error *err);

/* A list of the connections, and a map of the latest slow `calls` and long `turns`. */
TD_API td_code td_client_clients(td_client *client, const td_arg *options, td_reply **clients,
                                 td_error *err);
TD_API td_code td_client_slow(td_client *client, const td_arg *options, td_reply **slow,
                              td_error *err);
TD_API td_code td_client_shutdown(td_client *client, const td_arg *options, td_error *err);

/* ---- No-wait writes ----
 *
 * These copy their arguments and return, and wait only when the daemon has fallen a whole ring
 * behind or is lost. On a local socket a write arrives even if the process is killed next. Every
 * later call on the client sees it.
 *
 * The daemon's refusal is reported by a later no-wait write, flush or close, with its own code and
 * a message that starts "a no-wait write was refused". The write that reports it has itself been
 * made. After any other failure it has not, unless the message says that its outcome is unknown. */

TD_API td_code td_client_call_nowait(td_client *client, const char *method, const td_arg *args,
                                     const td_arg *options, td_error *err);
TD_API td_code td_client_append_nowait(td_client *client, const char *name, const td_tensor *row,
                                       const td_arg *options, td_error *err);
TD_API td_code td_client_extend_nowait(td_client *client, const char *name, const td_tensor *rows,
                                       const td_arg *options, td_error *err);
TD_API td_code td_client_accumulate_nowait(td_client *client, const char *name,
                                           const td_tensor *value, const td_arg *options,
                                           td_error *err);
TD_API td_code td_client_log_nowait(td_client *client, const char *run, const td_arg *values,
                                    const td_arg *options, td_error *err);

/* ---- Writes in a loop ----
 *
 * The fastest way to write: what stays the same is encoded once. These handles retain their
 * client, and may be used from any number of threads. Retain and release take NULL. */

/* Appends dense rows of one dtype and shape to one buffer. The option is `create`. */
typedef struct td_appender td_appender;

TD_API td_code td_appender_new(td_client *client, const char *name, td_dtype dtype, int rank,
                               const int64_t *dims, const td_arg *options, td_appender **appender,
                               td_error *err);

/* `row` has the row's elements, row-major. */
TD_API td_code td_appender_append(td_appender *appender, const void *row, int64_t *size,
                                  td_error *err);
TD_API td_code td_appender_append_nowait(td_appender *appender, const void *row, td_error *err);
TD_API td_appender *td_appender_retain(td_appender *appender);
TD_API void td_appender_release(td_appender *appender);

/* Logs the same scalar keys of one run. The options are `worker`, `max_rows` and `persist`. */
typedef struct td_logger td_logger;

/* As a step: one past this worker's last. */
#define TD_NEXT_STEP INT64_MIN

TD_API td_code td_logger_new(td_client *client, const char *run, const char *const *keys,
                             size_t count, const td_arg *options, td_logger **logger,
                             td_error *err);

/* `values` has a number for each key. */
TD_API td_code td_logger_log_nowait(td_logger *logger, int64_t step, const double *values,
                                    td_error *err);
TD_API td_logger *td_logger_retain(td_logger *logger);
TD_API void td_logger_release(td_logger *logger);

#ifdef __cplusplus
}
#endif

#endif

/* libtensord below its public functions, for this project's own clients, which link the room
 * td_client. Nothing here is exported.
 *
 *     td_draft *draft = td_draft_new(client, "append", 2);      never blocks
 *     td_pack_str(td_draft_packer(draft), name);
 *     td_pack_value(td_draft_packer(draft), &row, false);
 *     code = td_draft_call_int(draft, &size, &err);             blocks, and ends the draft
 */
#ifndef TD_CLIENT_RAW_H
#define TD_CLIENT_RAW_H

#include <poll.h>
#include <tensord.h>

#include "protocol/methods.h"
#include "protocol/pack.h"
#include "protocol/ring.h"
#include "protocol/unpack.h"

/* ---- Clients ---- */

/* The strings are copied, and each may be NULL. */
typedef struct td_client_config {
    const char *address, *token; /* as td_client_connect takes them */
    double retry;                /* seconds; TD_DEFAULT_RETRY is the usual */
    double deadline;             /* seconds of silence that end a call, if `has_deadline` */
    bool has_deadline;
    bool no_autostart;
    bool start_anywhere;        /* start a missing daemon on any Unix socket, whatever else says */
    const char *daemon_program; /* the path that auto-start tries first */
    /* Called on a waiting thread after a signal, and about every 100 ms. If it returns true, the
     * call fails with TD_ERR_INTERRUPTED; a write is then dropped, or applied before any
     * later call. */
    bool (*interrupted)(void *context);
    void *context;
} td_client_config;

#define TD_DEFAULT_RETRY 30.0

/* Never blocks: the first call connects. */
td_code td_client_new(const td_client_config *config, td_client **client, td_error *err);

/* Connects now, and starts the daemon if that is allowed. td_client_connect is these two. */
td_code td_client_reach(td_client *client, td_error *err);

/* Fails, once, for what an interrupted `take` or `drain` removed and no call has fetched, as
 * td_client_close does. It waits only briefly for an answer that is still to come. */
td_code td_client_report_kept(td_client *client, td_error *err);

/* td_holder_finish with no flush. Unless `patient`, it does not wait for a daemon that is away. */
td_code td_holder_leave(td_holder *holder, const char *type, const char *message, bool patient,
                        td_error *err);

/* Hands back the answer to a `take` or `drain` that could not be passed on, for the next one.
 * That to a `claim` is made void. */
void td_client_keep(td_client *client, const td_method *method, td_str name, bool plain,
                    td_reply *reply);

/* ---- Event loops ---- */

/* Suspends the call, while the thread does other work, until one of `watched` is ready or `seconds`
 * have passed. `for_others` says that the answer hangs on other calls. If it returns false, the
 * call fails with TD_ERR_INTERRUPTED. */
typedef bool td_pause(const struct pollfd *watched, size_t count, double seconds, bool for_others);

/* Until it is given NULL, this thread's calls pause wherever they would have blocked. A paused call
 * is as one on another thread, and nothing else reads its stack. */
void td_cooperate(td_pause *pause);

/* ---- Requests ---- */

/* A request that is being written. One thread has it, until one of the four functions that end it,
 * which do so whether or not they succeed. The client must outlive it. */
typedef struct td_draft td_draft;

/* The caller packs `param_count` params next, the options among them. `method` is copied. Returns
 * NULL if memory has run out. */
td_draft *td_draft_new(td_client *client, const char *method, size_t param_count);

/* Do not finish this packer, and leave its hook alone. td_pack_value does not copy numeric data of
 * TD_LEND_LEAST bytes or more, so that must stay as it is until the draft ends. */
td_packer *td_draft_packer(td_draft *draft);

#define TD_LEND_LEAST (16 * TD_KIB)

/* Packs a tensor's `data`, or a bare bin, in the same way. */
void td_draft_pack_data(td_draft *draft, const void *data, size_t size);

/* Sends it after all earlier no-wait writes, and waits for the result. It knows the methods:
 * `extend` and `log_rows` past max_message go in pages, as do the results of `values`, `gather`,
 * `tail` and `drain`; collectives use scratch memory; and `flush` reports refused no-wait writes.
 * `reply` may be NULL. */
td_code td_draft_call(td_draft *draft, td_reply **reply, td_error *err);

/* The same with no allocation, where the result is an integer, a boolean or nil (0). */
td_code td_draft_call_int(td_draft *draft, int64_t *result, td_error *err);

/* Ends it unsent. Takes NULL. */
void td_draft_cancel(td_draft *draft);

/* ---- No-wait writes ---- */

typedef enum td_patience {
    /* Never blocks, and never calls the hook. */
    TD_NEVER_WAIT,
    /* Connects, and waits for a daemon that is working, but not for a lost one or a full disk. */
    TD_WAIT_BRIEFLY,
    /* As the public functions do. */
    TD_WAIT,
} td_patience;

/* Under the first two, a write that would have to wait fails with this, and is not made. Try again
 * with more patience, or drop it. Other errors are as <tensord.h> says of no-wait writes. */
#define TD_WOULD_WAIT TD_ERR_TIMEOUT

/* Sends a draft as a no-wait write. This ends the draft, unless it is TD_NEVER_WAIT that gives
 * TD_WOULD_WAIT: then the caller posts it again or cancels it. */
td_code td_draft_post(td_draft *draft, td_patience patience, td_error *err);

/* A record of type 2, 3 or 4, with its key packed as protocol/ring.h says. The caller answers for
 * the two being well formed and agreeing. Any size is taken, and any daemon: what cannot go as a
 * record goes as a request. */
td_code td_client_post_record(td_client *client, td_record_type type, td_str key, const void *body,
                              size_t body_size, td_patience patience, td_error *err);

/* Waits for the verdicts on all no-wait writes so far, and reports their refusals. */
td_code td_client_await_verdicts(td_client *client, td_patience patience, td_error *err);

/* ---- Replies ---- */

/* The result. The `data` of each tensor in it is a bin, aligned for its dtype, however it came (but
 * from 4 GiB up it is an ext that only td_reply_value reads). That memory is private and writable,
 * and lasts until the reply is released. */
const msgpack_object *td_reply_object(const td_reply *reply);

/* The number in an answer to `claim`. */
int64_t td_reply_claim(const td_reply *reply);

/* Reads a value from a part of the result. Numeric data stays in the reply; all else that `value`
 * needs is put in `arena`, or borrowed from the reply. */
td_code td_reply_value(const td_reply *reply, const msgpack_object *object, td_arena *arena,
                       td_value *value, td_error *err);

#endif

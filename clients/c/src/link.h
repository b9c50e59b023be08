/* One connection to the daemon, with at most one request in flight, used by one thread at a time.
 * Any failure to send or receive is TD_ERR_CONNECTION, which no daemon answers with. */
#ifndef TD_CLIENT_LINK_H
#define TD_CLIENT_LINK_H

#include <sys/uio.h>

#include "base/list.h"
#include "client/memfd.h"
#include "client/spin.h"
#include "client/wait.h"
#include "protocol/message.h"
#include "protocol/sharing.h"
#include "protocol/tls.h"

typedef enum td_feature {
    TD_FEATURE_RESUME = 1,
    TD_FEATURE_FEED = 2,
    TD_FEATURE_RING = 4,
    TD_FEATURE_MAPPED = 8,
    TD_FEATURE_SCRATCH = 16,
    TD_FEATURE_MAILBOX = 32,
    TD_FEATURE_CANCEL = 64,
    TD_FEATURE_DEFINE = 128,
    TD_FEATURE_ERRORS = 256,
    TD_FEATURE_VIEWS = 512,
    TD_FEATURE_TRAYS = 1 << 20,
    TD_FEATURE_SCRATCH_ROWS = 1 << 21,
    TD_FEATURE_FIELDS = 1 << 16,
    TD_FEATURE_PARCELS = 1 << 22,
    TD_FEATURE_FLOW = 1 << 14,
} td_feature;

/* As a size that a message may have. */
#define TD_UNLIMITED (SIZE_MAX / 4)

/* A response of this size or more is handed to its reply, and not copied. */
#define TD_LARGE_RESPONSE (64 * TD_KIB)

/* The response that is being received. */
typedef struct td_link_inbox {
    td_bytes bytes;
    size_t start; /* of the message in `bytes` */
    bool placed;  /* `start` is chosen */
    td_scanner scanner;
    int descriptors[TD_DESCRIPTORS_MAX];
    size_t descriptor_count;
    bool descriptors_lost;
} td_link_inbox;

/* The results that came in no tray since trays were last opened. See trays.c. */
typedef struct td_tray_demand {
    unsigned misses, patience;
    size_t size; /* of the largest */
} td_tray_demand;

typedef struct td_link {
    td_list node;
    td_client *client;
    int fd;           /* -1 while it is closed */
    td_tls *tls;      /* NULL on a plain socket */
    uint64_t writer;  /* 0 for the feed's link, whose requests are no writes */
    uint32_t last_id; /* of this writer */
    unsigned features;
    int64_t claim;    /* that it made last; see TD_POOL_CLAIMS */
    char version[24]; /* the daemon's */
    bool mapping;     /* the daemon may send descriptors */
    bool has_parcel;  /* that is to be closed once its write has been answered */
    double connected_at;
    td_reply_spin spin;
    td_memfd scratch, mailbox;
    struct td_shared_trays *trays;
    td_tray_demand tray_demand;
    size_t max_memory;                         /* the daemon's */
    uint64_t request_count, large_write_count; /* on this connection */
    td_bytes own_message;                      /* one that the library sends for itself */
    td_link_inbox inbox;
    td_arena arena; /* holds td_link_result's tree */
} td_link;

void td_link_init(td_link *link, td_client *client);
void td_link_become_new_writer(td_link *link);

/* Leaves it ready to connect again. */
void td_link_close(td_link *link);

/* The same in a forked child, which has the client's lock. The state of TLS is left where it lies,
 * since another thread may have been changing it. */
void td_link_close_locked(td_link *link);

/* Tells the daemon to forget this link's writers, and closes it. */
void td_link_retire(td_link *link);
void td_link_free(td_link *link);

/* Connects a closed link and says hello. It starts a daemon, or retries a lost one, if it may. */
td_code td_link_connect(td_link *link, td_wait *wait, td_error *err);

/* Closes a link whose connection failed with `err`. Succeeds if it is worth connecting again. */
td_code td_link_lost(td_link *link, td_wait *wait, td_error *err);

/* Whether the daemon has closed the connection. */
bool td_link_hung_up(const td_link *link);

td_code td_link_hello(td_link *link, bool mapping, td_wait *wait, td_error *err);

/* Sends one whole message, and `descriptor` unless that is -1. It uses up `pieces`. */
td_code td_link_send(td_link *link, struct iovec *pieces, size_t count, int descriptor,
                     td_wait *wait, td_error *err);

/* Sends a notification with no params, if that takes no waiting. False if the daemon is lost. */
bool td_link_nudge(td_link *link, const char *method);

/* Asks to withdraw a request's wait, without waiting. If false, no more can be sent. */
bool td_link_cancel(td_link *link, uint32_t id);

/* Empties the inbox for the next response. */
void td_link_expect(td_link *link);

/* Receives until the inbox has a whole message. After a wait that failed, it can carry on. */
td_code td_link_receive(td_link *link, td_wait *wait, td_error *err);

/* Takes in what has come, which may not be the whole message. Never blocks. */
td_code td_link_receive_now(td_link *link, td_error *err);

/* The result of the response at `data`, or the daemon's refusal. */
td_code td_response_read(const char *data, const td_scanner *scanner, uint32_t id, td_arena *arena,
                         msgpack_object *result, td_error *err);

/* The same for the inbox. The result lasts until td_link_expect. */
td_code td_link_result(td_link *link, uint32_t id, msgpack_object *result, td_error *err);

/* The library's own requests have this id, so that they never disturb the numbering of writes. */
#define TD_OWN_ID 0

/* Starts one of them, whose params the caller packs. The next two send it, and the last also waits.
 */
void td_own_request_start(td_link *link, td_packer *packer, const char *method, size_t param_count);
td_code td_own_request_send(td_link *link, td_packer *packer, int descriptor, td_wait *wait,
                            td_error *err);
td_code td_own_request_call(td_link *link, td_packer *packer, int descriptor, td_wait *wait,
                            msgpack_object *result, td_error *err);

/* Replaces `memory` with new shared memory that `method` hands to the daemon. It is left empty if
 * either side cannot have it, which is no failure. */
td_code td_link_share(td_link *link, const char *method, td_memfd *memory, size_t size,
                      td_wait *wait, td_error *err);

/* Whether a failure is the daemon's answer, after which the link is still good. */
static inline bool td_is_refusal(td_code code, const td_wait *wait)
{
    return code != TD_OK && code < TD_ERR_CONNECTION && code != TD_ERR_PROTOCOL &&
           !(wait->brief && code == TD_WOULD_WAIT);
}

/* Whether a wait was ended by a clean stop, after which the link is no good. */
static inline bool td_is_stopping(td_code code, const td_error *err)
{
    return code == TD_ERR_TIMEOUT && td_error_number(err, "stopping") == 1;
}

#endif

/* The one description of each method, which the daemon and every client read. */
#ifndef TD_PROTOCOL_METHODS_H
#define TD_PROTOCOL_METHODS_H

#include "protocol/options.h"

/* A name is looked for in this order, so the most frequent come first. */
typedef enum td_method_id {
    TD_METHOD_APPEND,
    TD_METHOD_LOG,
    TD_METHOD_ACCUMULATE,
    TD_METHOD_EXTEND,
    TD_METHOD_CREATE,
    TD_METHOD_VALUES,
    TD_METHOD_SHAPE,
    TD_METHOD_SET_SHAPE,
    TD_METHOD_INFO,
    TD_METHOD_SET_ATTRS,
    TD_METHOD_LIST,
    TD_METHOD_DRAIN,
    TD_METHOD_CLAIM,
    TD_METHOD_CONFIRM,
    TD_METHOD_UNCLAIM,
    TD_METHOD_DELETE,
    TD_METHOD_GATHER,
    TD_METHOD_SAMPLE,
    TD_METHOD_SET_PRIORITIES,
    TD_METHOD_PRIORITIES,
    TD_METHOD_SET_MAX_ROWS,
    TD_METHOD_SET_TTL,
    TD_METHOD_REDUCE,
    TD_METHOD_HISTOGRAM,
    TD_METHOD_TAIL,
    TD_METHOD_CHANGES,
    TD_METHOD_TAKE,
    TD_METHOD_ALLREDUCE,
    TD_METHOD_BARRIER,
    TD_METHOD_BROADCAST,
    TD_METHOD_ALLGATHER,
    TD_METHOD_LOG_ROWS,
    TD_METHOD_SERIES,
    TD_METHOD_SET_RUN,
    TD_METHOD_RUNS,
    TD_METHOD_REWIND,
    TD_METHOD_DELETE_RUN,
    TD_METHOD_SET_RUN_TTL,
    TD_METHOD_NEW_RUN,
    TD_METHOD_HOLD,
    TD_METHOD_RELEASE,
    TD_METHOD_RENAME,
    TD_METHOD_RENAME_RUN,
    TD_METHOD_PIN,
    TD_METHOD_UNPIN,
    TD_METHOD_HELLO,
    TD_METHOD_FLUSH,
    TD_METHOD_STATS,
    TD_METHOD_CLIENTS,
    TD_METHOD_SLOW,
    TD_METHOD_SHUTDOWN,
    TD_METHOD_CANCEL,
    TD_METHOD_OPEN_FEED,
    TD_METHOD_FEED,
    TD_METHOD_DOORBELL,
    TD_METHOD_OPEN_SCRATCH,
    TD_METHOD_OPEN_MAILBOX,
    TD_METHOD_OPEN_TRAYS,
    TD_METHOD_OPEN_PARCEL,
    TD_METHOD_SEAL_PARCEL,
    TD_METHOD_CLOSE_PARCEL,
    TD_METHOD_RETIRE,
    TD_METHOD_OPEN_BACKUP,
    TD_METHOD_LIST_BACKUP,
    TD_METHOD_READ_BACKUP,
    TD_METHOD_HASH_BACKUP,
    TD_METHOD_COUNT,
} td_method_id;

/* What a caller must have been granted, where the daemon has grants. */
typedef enum td_need {
    TD_NEEDS_ADMIN_OF_ALL, /* it concerns the whole daemon, or shows any name */
    TD_NEEDS_ADMIN,        /* these three: on its first argument, and on the new name of a rename */
    TD_NEEDS_WRITE,
    TD_NEEDS_READ,
    TD_SHOWS_READABLE, /* it leaves out what its caller may not read */
    TD_NEEDS_NOTHING,  /* it concerns only its own connection */
} td_need;

/* Whether a request whose answer was lost may be sent again. */
typedef enum td_resend {
    TD_RESEND_NEVER,
    TD_RESEND_FREELY,   /* it changes no data */
    TD_RESEND_NUMBERED, /* a write that counts once under its writer and id; a feed may carry it */
} td_resend;

/* Only the method tells where a result has values, since attrs may look like anything. */
typedef enum td_result_form {
    TD_GIVES_OBJECT, /* bare MessagePack */
    TD_GIVES_NIL,
    TD_GIVES_FLAG,
    TD_GIVES_COUNT,
    TD_GIVES_VALUE,
    TD_GIVES_VALUES, /* a map, in which each member that is a map is a value */
} td_result_form;

typedef enum td_method_flag {
    TD_CHANGES_DATA = 1,
    TD_ONLY_REMOVES = 2,     /* so it goes ahead when room is short */
    TD_CONSUMES = 4,         /* it removes what it answers with, so the answer must be safe first */
    TD_STORES_ROWS = 8,      /* once they are stored, nothing reads the rows in its message */
    TD_WAITS = 16,           /* it has the option `timeout`, and later requests may overtake it */
    TD_PAGED_READ = 32,      /* it gives stored rows, which clients map or else read in pages */
    TD_PAGED_WRITE = 64,     /* its last argument is rows, which clients may send in pages */
    TD_MAY_WAIT = 1 << 12,   /* as TD_WAITS, but only where a buffer's settings or an option ask */
    TD_ENDS_CLAIM = 1 << 13, /* its second argument is a claim */
    TD_COLLECTIVE = 1 << 16, /* its caller is one party of the round that it names */
} td_method_flag;

/* The seconds for which a holder that cannot be watched may be silent. */
#define TD_DEFAULT_LEASE 45

#define TD_ARGUMENTS_MAX 3
#define TD_METHOD_OPTIONS_MAX 15

typedef struct td_method {
    td_str name;
    td_method_id id;
    td_need needs;
    td_resend resend;
    td_result_form result;
    unsigned flags;
    struct {
        const char *name;
        td_parameter_type type;
    } arguments[TD_ARGUMENTS_MAX];
    td_option options[TD_METHOD_OPTIONS_MAX + 1];
} td_method;

extern const td_method td_methods[TD_METHOD_COUNT];

/* NULL if there is none. */
const td_method *td_method_find(td_str name);

/* For a client, whose daemon may be newer: a method that is not known is never sent again, and its
 * id is TD_METHOD_COUNT. */
const td_method *td_method_find_or_guess(td_str name);

static inline size_t td_method_argument_count(const td_method *method)
{
    size_t count = 0;
    while (count < TD_ARGUMENTS_MAX && method->arguments[count].name) {
        count++;
    }
    return count;
}

static inline bool td_method_takes_parcels(const td_method *method)
{
    return method->flags & TD_STORES_ROWS || method->id == TD_METHOD_ACCUMULATE;
}

/* As a notification, its result would be lost. */
static inline bool td_method_needs_response(const td_method *method)
{
    return method->flags & (TD_WAITS | TD_CONSUMES);
}

#endif

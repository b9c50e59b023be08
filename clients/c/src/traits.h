/* What the client must know of each method, to send it safely. */
#ifndef TD_CLIENT_TRAITS_H
#define TD_CLIENT_TRAITS_H

#include "base/str.h"

typedef enum td_trait {
    TD_READS = 1,        /* changes nothing, so it may be sent again to any daemon */
    TD_ONCE = 2,         /* is never sent again */
    TD_WAITS = 4,        /* has the option `timeout` */
    TD_MAPS = 8,         /* gives rows, which are mapped or else paged */
    TD_NEEDS_REPLY = 16, /* makes no sense as a no-wait write */
} td_trait;

/* The methods that get some treatment of their own. */
typedef enum td_verb {
    TD_VERB_OTHER,
    TD_VERB_CREATE,
    TD_VERB_EXTEND, /* log_rows too: the rows are the last argument */
    TD_VERB_VALUES,
    TD_VERB_GATHER,
    TD_VERB_TAIL,
    TD_VERB_DRAIN,
    TD_VERB_ALLREDUCE,
    TD_VERB_FLUSH,
    TD_VERB_SHUTDOWN,
} td_verb;

typedef struct td_traits {
    td_str method;
    td_verb verb;
    unsigned flags;
    size_t argument_count; /* known only where the verb or TD_WAITS calls for it */
} td_traits;

/* A method that is not known counts as an ordinary write. */
const td_traits *td_traits_of(td_str method);

#endif

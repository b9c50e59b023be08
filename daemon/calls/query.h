/* A result that holds tensors. Small ones are computed and packed at once, and large ones on the
 * pool, so a query must not point into the request's message or into the store, but for a hold. */
#ifndef TD_DAEMON_QUERY_H
#define TD_DAEMON_QUERY_H

#include "daemon/calls/call.h"
#include "query/reduce.h"

/* A method's own struct starts with this. */
typedef struct td_query td_query;
struct td_query {
    td_arena *arena;
    size_t max_size;
    bool plain;
    td_str name; /* for error messages */

    td_source *source; /* the rows that it holds */
    td_fetch *fetch;   /* for reading them */

    /* Optional. It comes first: at once if the rows are in memory, and otherwise on a thread that
     * may wait for the disk. It may set all that follows. */
    td_code (*load)(td_query *query, td_error *err);

    /* `result` is set already, unless one of these two gives it. */
    td_code (*compute)(td_query *query, td_error *err);
    td_reduction *reduction;
    size_t cost; /* about how many bytes they read and write */
    td_value result;

    /* Optional, for a result that is a map with the tensors inside it. */
    void (*pack)(td_packer *packer, const td_query *query);
};

/* `size` zeroed bytes in the call's arena, or NULL. The call's first argument is a name. */
void *td_query_new(td_call *call, size_t size);

/* Holds the entry's rows at these positions, cut down to the option `fields`. `picks` is how many
 * of them it will look at. */
td_code td_query_hold(td_call *call, td_query *query, td_entry *entry, int64_t first, int64_t end,
                      int64_t picks, td_error *err);

/* A `load` whose result is all the rows held. */
td_code td_query_load_rows(td_query *query, td_error *err);

/* Whether rows at rest may go to this client as descriptors of their files. */
bool td_query_may_share_files(td_call *call, const td_query *query);

td_code td_query_answer(td_call *call, td_query *query, td_error *err);

/* A `pack` for a result that is a record: its members become the keys of a bare map. */
void td_query_pack_members(td_packer *packer, const td_query *query);

/* The same, in a map with `more` keys, which the caller packs next. */
void td_query_pack_members_and(td_packer *packer, const td_query *query, size_t more);

#endif

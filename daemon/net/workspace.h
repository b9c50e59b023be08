/* The memory of one call. A small call's is reused at once. A large result keeps its workspace
 * until it has been sent, so that its data goes from where it lies, or as descriptors, with no
 * copy. */
#ifndef TD_DAEMON_WORKSPACE_H
#define TD_DAEMON_WORKSPACE_H

#include <sys/uio.h>

#include "base/list.h"
#include "daemon/net/pinned.h"
#include "daemon/net/slab.h"
#include "daemon/net/trays.h"
#include "protocol/pack.h"
#include "protocol/sharing.h"
#include "store/errand.h"

typedef struct td_workspace {
    td_arena arena;
    td_store *store;
    td_hold hold;       /* on the rows that the call reads */
    td_fetch *fetch;    /* if it may need the disk */
    td_errand *errand;  /* that holds the rows instead */
    td_pinned_use view; /* or the view that does */
    td_slab *slabs;     /* newest first */
    size_t descriptor_ceiling;
    td_tray tray;

    td_bytes bytes;               /* the packed response, but for its uncopied data */
    struct td_uncopied *uncopied; /* newest first */
    struct td_share *shares;      /* in the order that they are packed */
    int *descriptors;
    size_t descriptor_count;
    bool owns_descriptor;

    /* For the outbox. */
    td_list link;
    size_t position, size;
    struct iovec *pieces;
    size_t piece_count;
} td_workspace;

td_workspace *td_workspace_new(td_budget *budget);
void td_workspace_free(td_workspace *workspace);

/* Readies it for the next call. */
void td_workspace_reset(td_workspace *workspace);

/* Has this call's large results computed in slabs, whose descriptors are below the ceiling. */
void td_workspace_use_slabs(td_workspace *workspace, size_t descriptor_ceiling);

/* Has its result computed in one of these trays, if one is free. They may be NULL. */
void td_workspace_use_tray(td_workspace *workspace, td_trays *trays);

/* Has a packer of the caller's own put data in the tray. */
void td_workspace_pack_to_tray(td_workspace *workspace, td_packer *packer);

/* On the loop: finds which of the value's data can go as at most `most` descriptors. */
void td_workspace_share(td_workspace *workspace, const td_value *value, size_t most, bool bundles);

/* Has its response carry this one, which the caller may close at any time. */
td_code td_workspace_send_descriptor(td_workspace *workspace, int fd, td_error *err);

/* The same, but it takes over the descriptor. False for -1, or if memory has run out. */
bool td_workspace_take_descriptor(td_workspace *workspace, int fd);

/* On any thread. Large data that is packed must live as long as the workspace. */
void td_workspace_start_packing(td_workspace *workspace, td_packer *packer, size_t max_size);
td_code td_workspace_finish_packing(td_workspace *workspace, td_packer *packer, td_error *err);

#endif

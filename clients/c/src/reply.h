#ifndef TD_CLIENT_REPLY_H
#define TD_CLIENT_REPLY_H

#include "client/trays.h"

/* Data that lies outside the reply's message. */
typedef struct td_region {
    struct td_region *next;
    td_str data;
    void *mapping; /* NULL unless it is mapped */
    size_t mapping_size, piece_count;
} td_region;

struct td_reply {
    atomic_size_t references;
    msgpack_object result;
    const char *device;
    td_bytes message; /* unless it was small enough to be copied to `memory` */
    td_arena arena;   /* starts in `memory` */
    td_region *regions;
    td_lent_tray tray;
    size_t size_in_tray, size_elsewhere; /* of its tensors' data */
    void (*release)(void *context);      /* of what a composed reply borrows */
    void *context;
    alignas(TD_ARENA_ALIGNMENT) char memory[];
};

/* The daemon has held values to its own limits. */
extern const td_limits td_open_limits;

/* Makes a reply of the response in the link's inbox, or gives the daemon's refusal. `ext_types` has
 * a bit for TD_EXT_SCRATCH or TD_EXT_TRAY if the request can be answered that way. */
td_code td_reply_receive(td_link *link, uint32_t id, unsigned ext_types, td_reply **reply,
                         td_error *err);

/* Makes a reply of what `pack` packs. Large numeric data is borrowed until release(context), which
 * is called even if this fails. */
td_code td_reply_compose(const td_client *client, void (*pack)(td_packer *packer, void *context),
                         void (*release)(void *context), void *context, td_reply **reply,
                         td_error *err);

/* Where the bytes behind each ext may be. Any member may be NULL. */
typedef struct td_sources {
    const td_link_inbox *inbox;
    size_t descriptors_used;
    td_str bundle; /* once it has been met */
    const td_memfd *scratch;
    struct td_shared_trays *trays;
    bool borrowed; /* an ext of type TD_EXT_BORROWED holds a td_str */
} td_sources;

#define TD_EXT_BORROWED 101

/* Turns the data of every tensor in the result into an aligned bin that the reply owns. */
td_code td_reply_resolve(td_reply *reply, td_sources *sources, td_error *err);

#endif

/* A request in the making. Large data is not copied into it: a placeholder stands for each piece of
 * it, so the draft is still MessagePack, and can be read back to be paged or sent again. */
#ifndef TD_CLIENT_DRAFT_H
#define TD_CLIENT_DRAFT_H

#include "client/link.h"
#include "protocol/methods.h"

typedef struct td_borrowed {
    size_t at; /* of its placeholder */
    const void *data;
    size_t size;
} td_borrowed;

struct td_draft {
    td_list node;
    td_client *client;
    const td_method *method;
    td_packer packer;
    td_bytes bytes;
    td_bytes borrowed;    /* td_borrowed */
    size_t borrowed_size; /* their bytes in all */
    td_bytes room;        /* for whoever sends it */
};

void td_draft_free_spares(td_client *client);

static inline const td_borrowed *td_draft_borrowed(const td_draft *draft, size_t *count)
{
    *count = TD_ITEM_COUNT(draft->borrowed, td_borrowed);
    return TD_ITEMS(draft->borrowed, td_borrowed);
}

/* As a request, with its borrowed data in bins. */
size_t td_draft_size(const td_draft *draft);

/* The shared memory that a draft's borrowed data has been copied to. {0} is none. */
typedef struct td_staging {
    int8_t ext_type;
    size_t start; /* of the first data, in that memory */
} td_staging;

/* Where td_draft_pieces expects borrowed data in scratch memory, if the one before it ends at
 * `end`. */
static inline size_t td_scratch_offset(size_t end)
{
    return td_round_up(end, 64);
}

/* The room that all of it takes there, or in a parcel. */
size_t td_draft_staged_size(const td_draft *draft);

/* The request as pieces to send, which last until the draft is next used. */
td_code td_draft_pieces(td_draft *draft, uint32_t id, td_staging staging, struct iovec **pieces,
                        size_t *count, td_error *err);

/* The draft as a notification in one piece, which lasts as long. */
td_code td_draft_notification(td_draft *draft, td_str *message, td_error *err);

/* A draft that has been read back. It borrows from the draft. */
typedef struct td_reading {
    const td_draft *draft;
    td_arena arena;
    const msgpack_object *arguments;
    const msgpack_object *options; /* NULL if there are none */
} td_reading;

/* For a method with an argument count. Free the arena afterwards, whether or not this succeeds. */
td_code td_draft_read(const td_draft *draft, td_reading *reading, td_error *err);

/* NULL if it is absent or nil. */
const msgpack_object *td_reading_option(const td_reading *reading, const char *key);

td_code td_reading_value(td_reading *reading, const msgpack_object *object, td_form form,
                         td_value *value, td_error *err);

/* Packs a part of a reading into another draft, which borrows the same data. */
void td_draft_repack(td_draft *draft, const td_reading *reading, const msgpack_object *object);

/* Packs the reading's options but those in `without`, which ends with NULL. The caller then packs
 * `added` more. */
void td_draft_repack_options(td_draft *draft, const td_reading *reading, const char *const *without,
                             size_t added);

/* Private to the two files of drafts. */
#define TD_PLACEHOLDER_TYPE 100
#define TD_PLACEHOLDER_HEADER 2
#define TD_PLACEHOLDER_SIZE (TD_PLACEHOLDER_HEADER + sizeof(uint32_t))

#endif

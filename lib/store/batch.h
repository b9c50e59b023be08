/* What spilling and tidying share. */
#ifndef TD_STORE_BATCH_H
#define TD_STORE_BATCH_H

#include "store/hold.h"
#include "store/spill.h"
#include "store/state.h"

typedef struct td_spill_item td_spill_item;
typedef td_code td_item_writer(td_spill_item *item, td_pack_file *pack, td_error *err);

struct td_spill_item {
    td_spill_item *next;
    td_str name;
    uint64_t key, id; /* by which its entry is known again */
    td_hold hold;
    td_item_writer *write;
    bool turns_over;

    /* What was written, if `written`. */
    bool written;
    td_bytes chunks;
    td_last_row last;
    td_streams *streams;
    td_disk_file **files; /* of the streams, kept until the batch ends */
};

struct td_spill {
    td_store *store;
    td_arena arena;
    td_spill_item *first;
    size_t count, size;
    bool unloads;
    uint64_t pack_id, pack_size;
    td_disk_file *pack;
    td_error error;
};

/* Makes the batch if there is none yet. The item holds the rows from `first` up to `end`, with all
 * that is at rest of them. NULL when memory has run out. */
td_spill_item *td_batch_add(td_spill **spill, td_entry *entry, int64_t first, int64_t end,
                            td_item_writer *write);

bool td_batch_is_full(const td_spill *spill, size_t size);

/* Ends a begin call: a batch that is short of memory goes ahead with the items that it has. */
td_code td_batch_started(td_spill **spill, bool lacked_memory, td_error *err);

#endif

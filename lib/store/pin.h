/* A pin keeps stored bytes in place and unchanged, whatever happens to their entry. */
#ifndef TD_STORE_PIN_H
#define TD_STORE_PIN_H

#include "base/shared_file.h"
#include "store/rowset.h"

typedef struct td_pin td_pin;

/* Pins only the blocks that hold these bytes: one part for each column, each a slice of
 * td_rowset_parts (with its leading bound), or with data NULL. NULL when memory has run out. */
td_pin *td_pin_parts(td_block_pool *pool, const td_rowset *set, const td_part *parts,
                     td_arena *arena);

/* The same, of all the rows held. */
td_pin *td_pin_rows(td_block_pool *pool, const td_rowset *set, td_arena *arena);

/* Called by the store's thread, before the pin's arena is freed. NULL is harmless. */
void td_pin_release(td_pin *pin);

/* Finds pinned bytes in files that a client can map side by side: every extent but the first
 * starts at offset 0, and every one but the last ends on a page. Returns how many there are, or 0
 * if the bytes are not this pin's, not all in such files, or in more than `most`. A client keeps
 * whole files alive, so it is also 0 if those could ever hold more than 4 times `size`. */
size_t td_pin_share(td_pin *pin, const void *data, size_t size, td_extent *extents, size_t most);

/* The same for the whole of a bundle, if the pin has one, and `wanted` bytes are enough of it. */
bool td_pin_share_bundle(td_pin *pin, size_t wanted, td_str *bytes, int *fd);

#endif

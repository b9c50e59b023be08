/* An entry's record of its rows at rest, which holds a reference to each file that it names. */
#ifndef TD_STORE_RESTING_H
#define TD_STORE_RESTING_H

#include "store/state.h"

/* Fewer bytes than this take less memory than the record of their rest would. */
#define TD_LEAST_SPILLED TD_KIB

typedef struct td_chunk_list {
    const td_chunk *items;
    size_t count;
} td_chunk_list;

/* Both return NULL when memory has run out. The lists are joined, and are not all empty. */
td_resting *td_resting_of_chunks(td_store *store, const td_chunk_list *lists, size_t count,
                                 td_last_row last);
td_resting *td_resting_of_streams(td_store *store, const td_streams *streams);

/* NULL is harmless. */
void td_resting_free(td_store *store, td_resting *resting);

/* Takes over `resting`, which may be NULL, in place of the entry's. */
void td_entry_set_resting(td_entry *entry, td_resting *resting);

/* Lets go of what only rows that have gone needed. */
void td_entry_trim_resting(td_entry *entry);

/* Drops from memory the rows that are at rest. */
void td_entry_unload(td_entry *entry);

/* The bytes of its rows in memory that are not at rest. */
size_t td_entry_unwritten_size(const td_entry *entry);

/* Of what a snapshot says of its files. */
size_t td_resting_record_size(const td_resting *resting);

/* Whether these chunks could take the place of the entry's at the same positions, or follow them.
 */
bool td_chunks_fit(const td_entry *entry, td_chunk_list chunks);
bool td_streams_fit(const td_entry *entry, const td_streams *streams);

#endif

/* The life of an entry. */
#ifndef TD_STORE_ENTRY_H
#define TD_STORE_ENTRY_H

#include "store/hold.h"
#include "store/state.h"

/* Takes the name, but stays unseen until it is published. A metric's run is at least prepared.
 * NULL when memory has run out. */
td_entry *td_entry_create(td_store *store, const td_definition *definition, uint64_t key,
                          uint64_t owner);
void td_entry_publish(td_entry *entry, double time);

/* Frees one that is unpublished, or whose store is closing. */
void td_entry_free(td_entry *entry);

/* Frees its name, if that came from a rename. */
void td_entry_free_later_name(td_entry *entry);

void td_entry_delete(td_entry *entry, double time);

/* After a change that `changes` reports. `gone` means that it has a new id. */
void td_entry_touch(td_entry *entry, double time, bool gone);

/* After any other. */
void td_entry_reweigh(td_entry *entry);

/* After one that only those who wait for the entry need to hear of. */
void td_entry_stir(const td_entry *entry);

/* Those of the rows that it holds. False when memory has run out. */
bool td_entry_copy_loans(const td_entry *entry, td_arena *arena, td_loans *copy);

/* Offers every lent row again. */
void td_entry_void_claims(td_entry *entry);

/* After rows were taken from among its others. `moved` gives each position's new one. */
void td_entry_move_loans(td_entry *entry, int64_t (*moved)(const void *context, int64_t position),
                         const void *context);

/* Takes NULL. */
void td_ledger_free(td_store *store, td_ledger *ledger);

/* All its rows, as a source that borrows from it until the next change. */
td_code td_entry_source(const td_entry *entry, td_arena *arena, td_source *source, td_error *err);

/* About the bytes of the rows that are only at rest. */
size_t td_entry_unloaded_size(const td_entry *entry);

/* As td_entry_hold. `with_rest` also keeps what is at rest of rows that are in memory. */
td_code td_entry_hold_rest(td_entry *entry, int64_t first, int64_t end, bool with_rest,
                           td_arena *arena, td_hold *hold, td_error *err);

/* A spec for an entry to keep, and the size to free it by. NULL when memory has run out. */
const td_spec *td_spec_keep(td_store *store, td_kind kind, const td_spec *spec, size_t *size);
void td_spec_release(td_store *store, const td_spec *spec, size_t size);

#endif

/* Checks of what a journal gives back, which is as untrusted as anything from a client. */
#ifndef TD_STORE_VERIFY_H
#define TD_STORE_VERIFY_H

#include "store/state.h"

/* Each is true if staging and applying the effect would keep the store sound. None takes memory,
 * whose lack would pass for damage, so a spec still needs td_named_check_spec. */
bool td_verify_definition(td_store *store, const td_definition *definition);
bool td_verify_spec(const td_entry *entry, const td_spec *spec);
bool td_verify_rows(const td_entry *entry, const td_value *rows, int64_t count);
bool td_verify_attrs(td_attrs attrs);
bool td_verify_priorities(const td_entry *entry, const td_priorities_effect *priorities);
bool td_verify_chunks(const td_entry *entry, const td_chunks_effect *chunks);
bool td_verify_streams(const td_entry *entry, const td_streams *streams);
bool td_verify_remove(const td_entry *entry, const td_remove_effect *remove);
bool td_verify_fold(const td_entry *entry, const td_fold_effect *fold);
bool td_verify_refusals(const td_refusals *refusals);

#endif

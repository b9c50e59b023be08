/* What windows need to know of an entry: its episodes, and for each of the last few windows that
 * were drawn under TD_EDGE_SKIP, the rows that have it whole. All of it follows from the rows, so
 * it is not stored, and costs writers nothing: the next read that needs it brings it up to date.
 * Where that takes long or needs the disk, the read is postponed (store/errand.h). */
#ifndef TD_STORE_WINDOWS_H
#define TD_STORE_WINDOWS_H

#include "query/sample.h"
#include "query/window.h"
#include "store/effect.h"
#include "store/hold.h"

typedef struct td_windows td_windows;

/* NULL if a row's neighbours are the adjacent rows. Good until the next change. */
td_code td_entry_episodes(td_entry *entry, td_arena *arena, const td_episodes **episodes,
                          td_error *err);

/* As td_entry_sample, from the rows that the window's edge allows. */
td_code td_entry_sample_windows(td_entry *entry, td_window window, const td_sample_options *options,
                                size_t max_size, td_arena *arena, td_draws *draws, td_error *err);

/* Adds the rows of `source` that follow those that it has. With no `member`, all are one episode.
 */
td_code td_episodes_read(td_episodes *episodes, td_source source, td_str member, td_fetch *fetch,
                         td_arena *arena, td_error *err);

size_t td_windows_size(const td_windows *windows);

/* For an entry that has `windows`: after priorities were set, after a drain, and at its end. */
void td_windows_reweigh(td_entry *entry, const td_priorities_effect *set);
void td_windows_shrink(td_entry *entry);
void td_windows_free(td_entry *entry);

#endif

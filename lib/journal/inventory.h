/* The files that a running daemon counts on. A descriptor goes on working when its file has been
 * removed, so only a look at the directory's path tells whether the next start would find them. */
#ifndef TD_JOURNAL_INVENTORY_H
#define TD_JOURNAL_INVENTORY_H

#include "base/bytes.h"
#include "journal/outfile.h"

/* The files before the open journal. {0} is empty. */
typedef struct td_inventory {
    td_bytes records;
} td_inventory;

/* Takes stock of a directory that has just been recovered. */
td_code td_inventory_take(td_inventory *inventory, const td_outfile *journal, td_error *err);
void td_inventory_free(td_inventory *inventory);

/* Of a file that is written no more. A finished snapshot replaces all others. */
void td_inventory_add(td_inventory *inventory, const td_outfile *file);
void td_inventory_replace(td_inventory *inventory, const td_outfile *snapshot);

/* Fails with `io` if the journal or a file before it was removed, replaced or cut. */
td_code td_inventory_check(const td_inventory *inventory, const td_outfile *journal, td_error *err);

/* Fails with `io` if td_inventory_reclaim would find the path unusable, or taken. */
td_code td_inventory_check_path(const td_inventory *inventory, const td_outfile *journal,
                                td_error *err);

/* Opens and locks whatever is at the directory's path by now, or makes it anew. It fails rather
 * than take a directory whose data another daemon may have written, since a compaction would remove
 * that. No other thread may be using the directory's descriptor. */
td_code td_inventory_reclaim(const td_inventory *inventory, const td_outfile *journal,
                             td_directory *directory, td_error *err);

#endif

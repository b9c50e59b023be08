/* Gives back the pages of a segment that its column has done with, while the rest is in use. */
#ifndef TD_STORE_TRIM_H
#define TD_STORE_TRIM_H

#include "store/block.h"

/* Does nothing while the pages are pinned, so it is called again when a pin goes. A file that
 * clients have seen cannot lose pages: a copy of the rest takes its place, if that is quick or
 * memory is short. */
void td_pages_trim(td_block_pool *pool, td_pages *pages);

#endif

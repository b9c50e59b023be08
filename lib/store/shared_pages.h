/* What the daemon does with a shared file before a client is given it. */
#ifndef TD_STORE_SHARED_PAGES_H
#define TD_STORE_SHARED_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#include "base/shared_file.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* in Linux 5.14, but only in glibc 2.35 */
#endif

/* Makes a hole in the file that is mapped there, unless it is sealed. */
void td_shared_pages_free(char *start, size_t size);

/* Address space for whole pages, which starts on a huge one. NULL if there is none. */
char *td_reserve_for_huge_pages(size_t size);

/* Makes the aligned span at `start` one huge page, which is quicker to fill, to map in a client and
 * to free. It fails before Linux 6.1, and when memory is fragmented. With pages of 64 KiB a huge
 * one would be 512 MiB, and the span is only 32 pages, so it just takes those. */
bool td_take_huge_page(char *start);

#endif

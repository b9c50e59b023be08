#include "store/shared_pages.h"

#include <fcntl.h>

#include "base/macros.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* in Linux 6.1, but only in glibc 2.37 */
#endif

void td_shared_pages_free(char *start, size_t size)
{
    madvise(start, size, MADV_REMOVE);
}

/* Only MADV_COLLAPSE works whatever the system's setting for shared memory, and it needs one page
 * to be there. */
bool td_take_huge_page(char *start)
{
    return madvise(start, 1, MADV_POPULATE_WRITE) == 0 &&
           madvise(start, TD_HUGE_PAGE, MADV_COLLAPSE) == 0;
}

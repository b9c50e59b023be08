#include "store/shared_pages.h"

#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

#include "base/macros.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* in Linux 6.1, but only in glibc 2.37 */
#endif

#define LARGE_PAGE (64 * TD_KIB)

void td_shared_pages_free(char *start, size_t size)
{
    madvise(start, size, MADV_REMOVE);
}

char *td_reserve_for_huge_pages(size_t size)
{
    char *space = mmap(NULL, size + TD_HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED) {
        return NULL;
    }
    size_t lead = -(uintptr_t)space % TD_HUGE_PAGE;
    if (lead > 0) {
        munmap(space, lead);
    }
    munmap(space + lead + size, TD_HUGE_PAGE - lead);
    return space + lead;
}

/* Only MADV_COLLAPSE works whatever the system's setting for shared memory, and it needs one page
 * to be there. */
bool td_take_huge_page(char *start)
{
    if ((size_t)getpagesize() >= LARGE_PAGE) {
        return madvise(start, TD_HUGE_PAGE, MADV_POPULATE_WRITE) == 0;
    }
    return madvise(start, 1, MADV_POPULATE_WRITE) == 0 &&
           madvise(start, TD_HUGE_PAGE, MADV_COLLAPSE) == 0;
}

#include "daemon/net/slab.h"

#include <unistd.h>

#include "base/macros.h"
#include "store/shared_pages.h"

/* A huge page must be aligned in memory, which the kernel does not see to. */
static char *map_aligned(int fd, size_t size)
{
    char *data = td_reserve_for_huge_pages(size);
    if (data &&
        mmap(data, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(data, size);
        return NULL;
    }
    return data;
}

td_slab *td_slab_open(td_budget *budget, size_t size, size_t descriptor_ceiling)
{
    size = td_round_up(size, TD_HUGE_PAGE);
    td_slab *slab = td_alloc(budget, sizeof *slab);
    if (!slab || !td_budget_charge(budget, size)) {
        td_free(budget, slab, sizeof *slab);
        return NULL;
    }
    *slab = (td_slab){.size = size, .fd = td_shared_file_open("tensord", size)};
    if (slab->fd >= 0 && (size_t)slab->fd < descriptor_ceiling) {
        slab->data = map_aligned(slab->fd, size);
    }
    if (!slab->data) {
        td_slab_free(budget, slab);
        return NULL;
    }
    return slab;
}

td_slab *td_slab_new(td_budget *budget, size_t size, size_t descriptor_ceiling)
{
    td_slab *slab = td_slab_open(budget, size, descriptor_ceiling);
    if (slab && !td_take_huge_page(slab->data)) {
        td_slab_free(budget, slab);
        return NULL;
    }
    return slab;
}

/* A page ahead, since the next part may start in this one's last page before this one is done. */
void td_slab_prepare(const td_slab *slab, size_t part, size_t part_count)
{
    size_t pages = slab->size / TD_HUGE_PAGE;
    size_t start = part ? 2 + pages * part / part_count : 1;
    size_t stop = TD_MIN(2 + pages * (part + 1) / part_count, pages);
    for (size_t page = start; page < stop; page++) {
        td_take_huge_page(slab->data + page * TD_HUGE_PAGE);
    }
}

void td_slab_free(td_budget *budget, td_slab *slab)
{
    if (slab->data) {
        munmap(slab->data, slab->size);
    }
    if (slab->fd >= 0) {
        close(slab->fd);
    }
    td_budget_refund(budget, slab->size);
    td_free(budget, slab, sizeof *slab);
}

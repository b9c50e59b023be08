#include "store/bundle.h"

#include "store/shared_pages.h"

#define LEAST_BUNDLE TD_MIB
#define ALIGNMENT 64

static size_t column_size(const td_rowset *set, const td_part *parts, size_t index)
{
    size_t size = parts[index].size;
    return size + (size && set->forms.items[index].bounds ? TD_BOUND : 0);
}

bool td_bundle_reserve(td_block_pool *pool, td_rowset *set, const td_part *parts)
{
    size_t size = 0;
    for (size_t i = 0; i < set->forms.count; i++) {
        size += td_round_up(column_size(set, parts, i), ALIGNMENT);
    }
    size = td_round_up(size, pool->page_size);
    if (set->forms.count < 2 || size < LEAST_BUNDLE || pool->descriptors_left == 0 ||
        !td_pages_charge(pool, size)) {
        return false;
    }
    char *address = td_reserve_for_huge_pages(size);
    td_segment *bundle = address ? td_segment_create(pool, address, size) : NULL;
    if (!bundle) {
        if (address) {
            munmap(address, size);
        }
        td_pages_refund(pool, size);
        return false;
    }
    bundle->pages->charged = size;
    bundle->pages->is_bundle = true;
    set->next_bundle = &bundle->block;
    return true;
}

void td_bundle_install(td_block_pool *pool, td_rowset *set, const td_part *parts)
{
    td_block *bundle = set->next_bundle;
    char *next = ((td_segment *)bundle)->address;
    for (size_t i = 0; i < set->forms.count; i++) {
        size_t size = column_size(set, parts, i);
        td_column_free(pool, &set->columns[i]);
        if (size > 0) {
            set->columns[i] = (td_column){.data = next, .room = size, .block = bundle};
            bundle->references++;
            next += td_round_up(size, ALIGNMENT);
        }
    }
    set->live = 0;
    set->next_bundle = NULL;
    td_block_release(pool, bundle);
}

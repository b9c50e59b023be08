#include "cli/sorting.h"

#include <stdlib.h>

#include "protocol/message.h"

typedef struct item {
    double rank;
    size_t start, size; /* in `packed` */
} item;

/* Infos are kept packed, since parsed ones take several times as much memory. */
typedef struct sorting {
    const char *key;
    bool reversed;
    td_bytes packed, items;
} sorting;

/* The lowest comes first. The daemon lists by name. */
static double rank_of(const sorting *self, const msgpack_object *info)
{
    return strcmp(self->key, "name") == 0     ? (double)self->items.size
           : strcmp(self->key, "age") == 0    ? -get_number(info, "updated")
           : strcmp(self->key, "rows") == 0   ? get_number(info, "size")
           : strcmp(self->key, "memory") == 0 ? memory_of(info)
           : strcmp(self->key, "disk") == 0   ? (double)get_integer(info, "disk")
                                              : get_number(info, "bytes");
}

static bool keep(void *context, const msgpack_object *info)
{
    sorting *self = context;
    item kept = {(self->reversed ? -1 : 1) * rank_of(self, info), self->packed.size, 0};
    td_packer packer;
    td_packer_start(&packer, &self->packed, SIZE_MAX / 2);
    td_pack_object(&packer, info);
    kept.size = self->packed.size - kept.start;
    bool added = !td_packer_failed(&packer) && td_bytes_append(&self->items, &kept, sizeof kept);
    check_memory(added);
    return true;
}

static int by_rank(const void *left, const void *right)
{
    const item *a = left, *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
                              : (a->start > b->start) - (a->start < b->start);
}

td_code for_each_sorted(session *self, visitor *visit, void *context, td_error *err)
{
    const char *key = json_object_get_string(self->args->options[OPT_SORT]);
    sorting all = {.key = key + (*key == '-'), .reversed = *key == '-'};
    td_code code = for_each(self, "list", self->args->words[0], keep, &all, err);
    item *items = (item *)all.items.data;
    size_t count = all.items.size / sizeof *items;
    if (count > 0) {
        qsort(items, count, sizeof *items, by_rank);
    }
    for (size_t i = 0; code == TD_OK && i < count && (int64_t)i < most_shown(self); i++) {
        msgpack_object info;
        td_arena_reset(&self->arena);
        code = td_object_read(all.packed.data + items[i].start, items[i].size, &self->arena, &info,
                              err);
        if (code == TD_OK && !visit(context, &info)) {
            break;
        }
    }
    td_bytes_free(&all.packed);
    td_bytes_free(&all.items);
    return code;
}

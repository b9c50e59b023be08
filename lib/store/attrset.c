#include "store/attrset.h"

#include "store/rewound.h"

#include <stdlib.h>

static size_t packed_size(td_attrs attrs)
{
    size_t size = sizeof(td_attrset) + attrs.count * sizeof(td_attr);
    for (size_t i = 0; i < attrs.count; i++) {
        size += attrs.items[i].key.size + attrs.items[i].value.size;
    }
    return size;
}

static td_str pack_text(td_str text, char **next)
{
    td_str copy = {*next, text.size};
    if (text.size > 0) {
        memcpy(*next, text.data, text.size);
        *next += text.size;
    }
    return copy;
}

/* NULL stays NULL. */
static td_attrset *pack(td_attrs attrs, td_attrset *set)
{
    if (set) {
        char *next = (char *)&set->items[attrs.count];
        for (size_t i = 0; i < attrs.count; i++) {
            set->items[i].kind = attrs.items[i].kind;
            set->items[i].key = pack_text(attrs.items[i].key, &next);
            set->items[i].value = pack_text(attrs.items[i].value, &next);
        }
        set->count = attrs.count;
        set->size = (size_t)(next - (char *)set);
    }
    return set;
}

bool td_attrset_create(td_budget *budget, td_attrs attrs, td_attrset **set)
{
    *set = attrs.count ? pack(attrs, td_alloc(budget, packed_size(attrs))) : NULL;
    return *set || attrs.count == 0;
}

void td_attrset_free(td_budget *budget, td_attrset *set)
{
    td_free(budget, set, td_attrset_size(set));
}

bool td_attrs_copy(td_attrs attrs, td_arena *arena, td_attrs *copy)
{
    td_attrset *set = attrs.count ? pack(attrs, td_arena_alloc(arena, packed_size(attrs))) : NULL;
    *copy = td_attrset_view(set);
    return set || attrs.count == 0;
}

/* Sizes as MessagePack has them. */
static size_t text_size(td_str text)
{
    return text.size + (text.size < 32 ? 1 : text.size < 256 ? 2 : text.size < 65536 ? 3 : 5);
}

static size_t encoded_size(td_attrs attrs)
{
    size_t size = attrs.count < 16 ? 1 : attrs.count < 65536 ? 3 : 5;
    /* What the store itself has noted takes none of the user's room. */
    size_t own = attrs.count && td_str_is(attrs.items->key, TD_REWOUND_KEY);
    for (size_t i = own; i < attrs.count; i++) {
        const td_attr *attr = &attrs.items[i];
        size += text_size(attr->key);
        size += attr->kind == TD_ATTR_TEXT ? text_size(attr->value) : attr->value.size;
    }
    return size;
}

static int by_key_then_place(const void *left, const void *right)
{
    const td_attr *a = *(td_attr *const *)left, *b = *(td_attr *const *)right;
    int order = td_str_compare(a->key, b->key);
    return order ? order : (a > b) - (a < b);
}

/* Each key's last value goes to its first place. Returns how many attrs are left. */
static size_t collapse(td_attr *items, td_attr **sorted, size_t count)
{
    qsort(sorted, count, sizeof *sorted, by_key_then_place);
    for (size_t i = count; i-- > 1;) {
        if (td_str_equal(sorted[i]->key, sorted[i - 1]->key)) {
            *sorted[i - 1] = *sorted[i];
            sorted[i]->kind = TD_ATTR_REMOVE;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (items[i].kind != TD_ATTR_REMOVE) {
            items[kept++] = items[i];
        }
    }
    return kept;
}

td_code td_attrs_merge(td_attrs held, td_attrs update, size_t max_attrs, td_arena *arena,
                       td_attrs *merged, td_error *err)
{
    *merged = held;
    if (update.count == 0) {
        return TD_OK;
    }
    size_t count = held.count + update.count;
    td_attr *items = TD_ARENA_NEW(arena, td_attr, count);
    td_attr **sorted = TD_ARENA_NEW(arena, td_attr *, count);
    if (!items || !sorted) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        items[i] = i < held.count ? held.items[i] : update.items[i - held.count];
        sorted[i] = &items[i];
        if (i >= held.count && !td_utf8_valid(items[i].key)) {
            return td_fail(err, TD_ERR_INVALID, "the attr key \"%.*s\" is not UTF-8",
                           TD_STR_ARG(items[i].key));
        }
    }
    *merged = (td_attrs){items, collapse(items, sorted, count)};
    size_t size = encoded_size(*merged);
    if (size > max_attrs) {
        return td_fail_limit(err, "max_attrs", max_attrs, size,
                             "expected attrs of at most %zu bytes (max_attrs), got %zu", max_attrs,
                             size);
    }
    return TD_OK;
}

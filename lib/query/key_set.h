/* A set of 64-bit keys whose greatest size is known from the start. */
#ifndef TD_QUERY_KEY_SET_H
#define TD_QUERY_KEY_SET_H

#include "base/arena.h"
#include "base/random.h"

typedef struct td_key_set {
    int64_t *slots; /* 0 is an empty one */
    size_t slot_count;
    bool has_zero;
} td_key_set;

/* False when memory has run out. */
static inline bool td_key_set_init(td_key_set *set, size_t most, td_arena *arena)
{
    *set = (td_key_set){.slot_count = 2 * most + 1};
    set->slots = td_arena_zeroed(arena, set->slot_count, sizeof(int64_t));
    return set->slots != NULL;
}

/* Whether the key is new. */
static inline bool td_key_set_add(td_key_set *set, int64_t key)
{
    if (key == 0) {
        bool is_new = !set->has_zero;
        set->has_zero = true;
        return is_new;
    }
    /* The address salts the hash, so that no fixed list of keys collides. */
    td_random hash = {(uint64_t)key ^ (uintptr_t)set->slots};
    size_t slot = td_random_below(&hash, set->slot_count);
    while (set->slots[slot] != 0) {
        if (set->slots[slot] == key) {
            return false;
        }
        slot = slot + 1 == set->slot_count ? 0 : slot + 1;
    }
    set->slots[slot] = key;
    return true;
}

#endif

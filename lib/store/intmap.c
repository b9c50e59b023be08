#include "store/intmap.h"

#include "base/random.h"

/* The key's slot, or the free one where it belongs. The address is the seed, so clients cannot
 * choose keys that collide. */
static td_intmap_slot *probe(const td_intmap *map, int64_t key)
{
    td_random hash = {(uint64_t)key ^ (uintptr_t)map->slots};
    for (size_t i = td_random_next(&hash);; i++) {
        td_intmap_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->claimed || slot->key == key) {
            return slot;
        }
    }
}

td_intmap_slot *td_intmap_find(const td_intmap *map, int64_t key)
{
    td_intmap_slot *slot = map->count ? probe(map, key) : NULL;
    return slot && slot->claimed ? slot : NULL;
}

static bool grow(td_intmap *map, td_budget *budget)
{
    size_t capacity = map->capacity ? 2 * map->capacity : 2;
    td_intmap grown = {td_alloc_zeroed(budget, capacity * sizeof(td_intmap_slot)), capacity,
                       map->count};
    if (!grown.slots) {
        return false;
    }
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].claimed) {
            *probe(&grown, map->slots[i].key) = map->slots[i];
        }
    }
    td_intmap_free(map, budget);
    *map = grown;
    return true;
}

td_intmap_slot *td_intmap_claim(td_intmap *map, td_budget *budget, int64_t key)
{
    td_intmap_slot *slot = td_intmap_find(map, key);
    if (slot || (2 * map->count >= map->capacity && !grow(map, budget))) {
        return slot;
    }
    slot = probe(map, key);
    *slot = (td_intmap_slot){.key = key, .claimed = true};
    map->count++;
    return slot;
}

void td_intmap_free(td_intmap *map, td_budget *budget)
{
    td_free(budget, map->slots, map->capacity * sizeof(td_intmap_slot));
    *map = (td_intmap){0};
}

/* A map between integers. A slot is claimed, which may fail, and later given a value, which cannot.
 * Slots are never given back. */
#ifndef TD_STORE_INTMAP_H
#define TD_STORE_INTMAP_H

#include <stdint.h>

#include "base/memory.h"

typedef struct td_intmap_slot {
    int64_t key, value;
    bool claimed, has_value;
} td_intmap_slot;

/* {0} is empty. */
typedef struct td_intmap {
    td_intmap_slot *slots;
    size_t capacity, count;
} td_intmap;

/* NULL if it was never claimed. A slot stays in place until the next claim. */
td_intmap_slot *td_intmap_find(const td_intmap *map, int64_t key);

/* Finds or adds a slot. NULL when memory has run out. */
td_intmap_slot *td_intmap_claim(td_intmap *map, td_budget *budget, int64_t key);

void td_intmap_free(td_intmap *map, td_budget *budget);

#endif

/* Attrs: a map from text to values that the store keeps but does not read. */
#ifndef TD_STORE_ATTRS_H
#define TD_STORE_ATTRS_H

#include "base/str.h"

typedef enum td_attr_kind {
    TD_ATTR_REMOVE = 0, /* in an update only */
    TD_ATTR_TEXT = 1,   /* UTF-8, as the store writes for a metric's run and key */
    TD_ATTR_ENCODED = 2 /* one value in the wire's encoding */
} td_attr_kind;

typedef struct td_attr {
    td_str key, value;
    td_attr_kind kind;
} td_attr;

/* A view. In an update, the last of a repeated key counts, and NULL `items` means absent. */
typedef struct td_attrs {
    const td_attr *items;
    size_t count;
} td_attrs;

#endif

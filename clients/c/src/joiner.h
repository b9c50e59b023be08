/* Joins pages of rows into one value. */
#ifndef TD_CLIENT_JOINER_H
#define TD_CLIENT_JOINER_H

#include "base/bytes.h"
#include "tensor/value.h"

/* Zeroed, it is empty. */
typedef struct td_joiner {
    td_value rows; /* all so far, once a page has been added */
    td_arena arena;
    struct td_joined_column *columns;
    size_t column_count;
} td_joiner;

/* Copies a page. One whose form is not that of the first is a `range` error. */
td_code td_joiner_add(td_joiner *joiner, const td_value *page, td_error *err);

void td_joiner_free(td_joiner *joiner);

#endif

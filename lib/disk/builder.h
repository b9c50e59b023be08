/* Joins rows from several places into one set of parts, in an arena. */
#ifndef TD_DISK_BUILDER_H
#define TD_DISK_BUILDER_H

#include "tensor/parts.h"

typedef struct td_builder {
    td_column_forms forms;
    td_arena *arena;
    td_part *parts;
    size_t *capacities;
} td_builder;

/* `sizes` has what each column is expected to reach. Past that, one grows by copying. */
bool td_builder_start(td_builder *builder, td_column_forms forms, const size_t *sizes,
                      td_arena *arena);

/* Adds `size` bytes to a column, for the caller to fill. Of bounds, the one before them is the
 * column's last. NULL when memory has run out. */
char *td_builder_extend(td_builder *builder, size_t column, size_t size);

bool td_builder_add(td_builder *builder, const td_part *parts);

#endif

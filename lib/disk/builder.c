#include "disk/builder.h"

static size_t lead_of(const td_builder *builder, size_t column)
{
    return builder->forms.items[column].bounds ? TD_BOUND : 0;
}

bool td_builder_start(td_builder *builder, td_column_forms forms, const size_t *sizes,
                      td_arena *arena)
{
    *builder = (td_builder){forms, arena, TD_ARENA_NEW(arena, td_part, forms.count),
                            td_arena_copy(arena, sizes, forms.count * sizeof *sizes)};
    if (!builder->parts || !builder->capacities) {
        return false;
    }
    for (size_t i = 0; i < forms.count; i++) {
        size_t lead = lead_of(builder, i);
        char *data = lead ? td_arena_alloc(arena, lead + sizes[i])
                          : td_arena_alloc_result(arena, sizes[i], TD_FILLED_NOW);
        if (!data) {
            return false;
        }
        builder->parts[i] = (td_part){memset(data, 0, lead), 0};
    }
    return true;
}

char *td_builder_extend(td_builder *builder, size_t column, size_t size)
{
    td_part *part = &builder->parts[column];
    size_t lead = lead_of(builder, column);
    if (size > builder->capacities[column] - part->size) {
        size_t capacity = TD_MAX(part->size + size, 2 * part->size);
        char *data = td_arena_alloc(builder->arena, lead + capacity);
        if (!data) {
            return NULL;
        }
        part->data = memcpy(data, part->data, lead + part->size);
        builder->capacities[column] = capacity;
    }
    part->size += size;
    return (char *)part->data + lead + part->size - size;
}

bool td_builder_add(td_builder *builder, const td_part *parts)
{
    for (size_t i = 0; i < builder->forms.count; i++) {
        char *target = td_builder_extend(builder, i, parts[i].size);
        if (!target) {
            return false;
        }
        if (builder->forms.items[i].bounds) {
            td_bounds_continue((int64_t *)target, ((int64_t *)target)[-1], parts[i]);
        } else if (parts[i].size > 0) {
            memcpy(target, parts[i].data, parts[i].size);
        }
    }
    return true;
}

#include "disk/source.h"

#include "disk/stream.h"
#include "query/result.h"
#include "tensor/conform.h"
#include "tensor/members.h"

td_code td_source_narrow(td_source *source, int64_t first, int64_t end, td_arena *arena,
                         td_error *err)
{
    td_part *memory = TD_ARENA_NEW(arena, td_part, source->forms.count);
    if (!memory) {
        return td_fail_memory(err);
    }
    int64_t start = TD_MAX(first - source->memory_first, 0),
            stop = TD_MAX(end - source->memory_first, 0);
    td_parts_slice(source->forms, source->memory, start, stop, memory);
    source->memory = memory;
    source->memory_first = TD_MIN(source->memory_first + start, end);
    source->first = first;
    source->end = end;

    td_rest *rest = &source->rest;
    if (rest->chunks) {
        size_t from = td_rest_find_chunk(rest, first);
        size_t to =
            first < end ? TD_MIN(td_rest_find_chunk(rest, end - 1) + 1, rest->chunk_count) : from;
        rest->chunks += from;
        rest->chunk_count = to - from;
    }
    int64_t leaves = (int64_t)source->digest_count;
    int64_t before = TD_MIN(
        TD_MAX(source->memory_first - source->digests_first + TD_LEAF_ROWS - 1, 0) / TD_LEAF_ROWS,
        leaves);
    int64_t through = TD_MIN(TD_MAX(end - source->digests_first, 0) / TD_LEAF_ROWS, leaves);
    source->digests = before ? source->digests + before : source->digests;
    source->digests_first += before * TD_LEAF_ROWS;
    source->digest_count = (size_t)TD_MAX(through - before, 0);
    return TD_OK;
}

/* Where each member's columns start, and then their count. NULL when memory has run out. */
static size_t *column_starts(const td_source *source, td_arena *arena)
{
    const td_spec *spec = source->spec;
    size_t *starts = td_arena_zeroed(arena, spec->count + 1, sizeof *starts);
    for (size_t i = 0; starts && source->forms.count && i < spec->count; i++) {
        starts[i + 1] = starts[i] + td_column_count(&spec->members[i]);
    }
    return starts;
}

static td_code keep_members(td_source *source, const size_t *indices, size_t count, td_arena *arena,
                            td_error *err)
{
    const size_t *starts = column_starts(source, arena);
    td_column_form *forms = TD_ARENA_NEW(arena, td_column_form, source->forms.count);
    td_part *memory = TD_ARENA_NEW(arena, td_part, source->forms.count);
    if (!starts || !forms || !memory) {
        return td_fail_memory(err);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t column = starts[indices[i]]; column < starts[indices[i] + 1]; column++) {
            forms[kept] = source->forms.items[column];
            memory[kept++] = source->memory[column];
        }
    }
    source->forms = (td_column_forms){kept, forms};
    source->memory = memory;
    source->kind = TD_BUFFER_ROWS;
    return TD_OK;
}

td_code td_source_select(td_source *source, td_member_keys fields, td_arena *arena, td_error *err)
{
    if (!fields.keys) {
        return TD_OK;
    }
    const td_spec *all = source->spec;
    const size_t *indices = NULL;
    TD_TRY(td_members_choose(TD_MEMBERS(all), fields, arena, &indices, err));
    td_spec *specs = TD_ARENA_NEW(arena, td_spec, fields.count + 1);
    td_str *names = TD_ARENA_NEW(arena, td_str, fields.count);
    if (!specs || !names) {
        return td_fail_memory(err);
    }
    bool named = all->structure == TD_RECORD;
    for (size_t i = 0; i < fields.count; i++) {
        specs[i + 1] = all->members[indices[i]];
        names[i] = named ? all->names[indices[i]] : (td_str){0};
    }
    specs[0] = (td_spec){.structure = all->structure,
                         .count = fields.count,
                         .members = specs + 1,
                         .names = named ? names : NULL};
    TD_TRY(keep_members(source, indices, fields.count, arena, err));
    source->spec = specs;
    return TD_OK;
}

td_code td_source_find_field(td_source *source, td_member_keys path, td_arena *arena, td_error *err)
{
    for (size_t i = 0; i < path.count; i++) {
        size_t index = 0;
        TD_TRY(td_members_find(TD_MEMBERS(source->spec), path.keys[i], &index, err));
        TD_TRY(keep_members(source, &index, 1, arena, err));
        source->spec = &source->spec->members[index];
    }
    return TD_OK;
}

size_t td_source_size(const td_source *source)
{
    size_t resting =
        td_source_needs_disk(source)
            ? td_rest_estimate(&source->rest, source->spec, source->memory_first - source->first)
            : 0;
    return td_parts_size(source->memory, source->forms.count) + resting;
}

td_code td_fetch_check_size(const td_fetch *fetch, size_t size, td_error *err)
{
    return td_result_check_size(size, fetch->max_size, "ask for fewer rows", err);
}

/* With no builder, it adds up the sizes of the leaves. Returns the position of the first. */
static td_code visit_leaves(const td_source *source, td_fetch *fetch, int64_t end, size_t *sizes,
                            td_builder *builder, int64_t *first, td_error *err)
{
    const td_rest *rest = &source->rest;
    *first = INT64_MAX;
    for (size_t i = td_rest_find_chunk(rest, source->first);
         i < rest->chunk_count && rest->chunks[i].first < end; i++) {
        td_chunk_head head;
        TD_TRY(td_chunk_read_head(fetch, &rest->chunks[i], &head, err));
        for (size_t leaf = td_head_find_leaf(&head, source->first);
             leaf < head.leaf_count && head.firsts[leaf] < end; leaf++) {
            *first = TD_MIN(*first, head.firsts[leaf]);
            TD_TRY(builder ? td_leaf_read(fetch, &head, leaf, builder, err)
                           : td_leaf_measure(fetch, &head, leaf, source->forms, sizes, err));
        }
        TD_TRY(td_fetch_check_wanted(fetch, err));
    }
    return TD_OK;
}

/* Whole leaves are decoded where they belong, and what they have too much of is sliced off. */
static td_code read_chunks(const td_source *source, td_fetch *fetch, const td_part *newer,
                           td_part *parts, td_error *err)
{
    size_t count = source->forms.count;
    size_t *sizes = TD_ARENA_NEW(fetch->arena, size_t, count), total = 0;
    if (!sizes) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        sizes[i] = newer[i].size;
    }
    int64_t end = TD_MIN(source->end, source->rest.end), first = 0;
    TD_TRY(visit_leaves(source, fetch, end, sizes, NULL, &first, err));
    for (size_t i = 0; i < count; i++) {
        total = td_size_add(total, sizes[i]);
    }
    if (total > 2 * TD_LEAF_SIZE && source->end - source->first > 1) {
        TD_TRY(td_fetch_check_size(fetch, total - 2 * TD_LEAF_SIZE, err));
    }
    td_builder builder;
    if (!td_builder_start(&builder, source->forms, sizes, fetch->arena)) {
        return td_fail_memory(err);
    }
    TD_TRY(visit_leaves(source, fetch, end, NULL, &builder, &first, err));
    td_builder_add(&builder, newer);
    td_parts_slice(source->forms, builder.parts, source->first - first, source->end - first, parts);
    return TD_OK;
}

td_code td_source_read_parts(const td_source *source, td_fetch *fetch, td_arena *arena,
                             const td_part **parts, td_error *err)
{
    if (!td_source_needs_disk(source)) {
        *parts = source->memory;
        return TD_OK;
    }
    td_source newer = *source;
    TD_TRY(
        td_source_narrow(&newer, TD_MIN(source->rest.end, source->end), source->end, arena, err));
    td_part *read = TD_ARENA_NEW(arena, td_part, source->forms.count);
    if (!(*parts = read)) {
        return td_fail_memory(err);
    }
    return source->rest.streams ? td_streams_read(source, fetch, newer.memory, read, err)
                                : read_chunks(source, fetch, newer.memory, read, err);
}

td_code td_source_read(const td_source *source, td_fetch *fetch, td_arena *arena, td_value *rows,
                       td_error *err)
{
    if (source->forms.count == 0) {
        return td_rows_empty(source->spec, arena, rows, err);
    }
    const td_part *parts = NULL;
    TD_TRY(td_source_read_parts(source, fetch, arena, &parts, err));
    return td_parts_value(parts, source->spec, source->end - source->first, arena, rows)
               ? TD_OK
               : td_fail_memory(err);
}

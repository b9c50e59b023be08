#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "fixture.h"
#include "store/state.h"

#define MOST_WORKERS 8

static void describe_bounds(FILE *out, td_splits bounds)
{
    for (int64_t i = 0; i <= bounds.count; i++) {
        fprintf(out, ",%" PRId64, bounds.at[i] - bounds.at[0]);
    }
}

static void describe_value(FILE *out, const td_value *value)
{
    for (size_t i = 0; i < value->count; i++) {
        describe_value(out, &value->members[i]);
    }
    const td_array *array = &value->array;
    if (value->structure != TD_ARRAY) {
        return;
    }
    fprintf(out, " %s%s:%" PRIx64, td_dtype_name(array->dtype),
            td_shape_format(&(td_shape){array->rank, array->dims, NULL}).text,
            (uint64_t)XXH3_64bits(array->data, td_array_data_size(array)));
    for (int i = 0; i < array->split_count; i++) {
        describe_bounds(out, array->splits[i]);
    }
    if (td_dtype_is_text(array->dtype)) {
        describe_bounds(out, (td_splits){array->offsets, array->count});
    }
}

static void describe_attrs(FILE *out, td_attrs attrs)
{
    for (size_t i = 0; i < attrs.count; i++) {
        fprintf(out, " %.*s=%.*s", TD_STR_ARG(attrs.items[i].key),
                TD_STR_ARG(attrs.items[i].value));
    }
}

static void describe_contents(FILE *out, td_entry *entry, td_arena *arena)
{
    reading r = {0};
    if (entry->kind != TD_KIND_ACCUMULATOR) {
        assert_ok(start_reading(&r, entry));
    } else {
        assert_ok(td_entry_fold_result(entry, arena, &r.view.rows, &err));
    }
    describe_value(out, &r.view.rows);
    stop_reading(&r);
    if (entry->priorities) {
        fprintf(out, " highest %g", entry->priorities->highest);
        for (int64_t row = 0; row < entry->size; row++) {
            fprintf(out, ",%g", *td_sumtree_leaf(entry->priorities, entry->first + row));
        }
    }
    for (int worker = 0; entry->metric && worker < MOST_WORKERS; worker++) {
        const td_intmap_slot *slot = td_intmap_find(&entry->metric->steps, worker);
        if (slot && slot->has_value) {
            fprintf(out, " worker %d at %" PRId64, worker, slot->value);
        }
    }
}

static void describe_entry(FILE *out, td_entry *entry, bool everything, td_arena *arena)
{
    td_info info;
    td_entry_info(entry, &info);
    fprintf(out, "%.*s: %s %d %" PRId64 " %d %g", TD_STR_ARG(info.name), td_kind_name(info.kind),
            info.op, info.max_rows, info.persist, info.created);
    describe_attrs(out, info.attrs);
    td_value empty;
    assert_ok(td_rows_empty(info.spec, arena, &empty, &err));
    describe_value(out, &empty);
    if (everything || info.persist) {
        fprintf(out, " id %s, %" PRId64 " of %" PRId64 " in %" PRId64 " at %g", info.id, info.size,
                info.total, info.capacity, info.updated);
        describe_contents(out, entry, arena);
    }
    fputc('\n', out);
}

static void describe_writers(FILE *out, td_store *store)
{
    for (uint64_t id = 1; id < MOST_WORKERS; id++) {
        td_writer *writer = NULL;
        assert_ok(td_writer_attach(store, id, &writer, &err));
        const td_writer_state *state = td_writer_state_of(writer);
        fprintf(out, "writer: %" PRIu64 " %" PRId64 " %" PRIu64 " %d\n", state->last,
                state->outcome, state->refusals.count, state->refusals.code);
        td_writer_detach(store, writer);
    }
}

char *describe_store(td_store *store, bool everything)
{
    char *text = NULL;
    size_t size = 0, count = 0;
    FILE *out = open_memstream(&text, &size);
    td_arena arena = {0};
    const td_page all = {.limit = INT64_MAX};
    td_entry **entries = NULL;
    assert_ok(td_store_list(store, &all, &arena, &entries, &count, &err));
    for (size_t i = 0; i < count; i++) {
        if (everything || td_entry_is_journalled(entries[i])) {
            describe_entry(out, entries[i], everything, &arena);
        }
    }
    td_run_info *runs = NULL;
    assert_ok(list_runs(store, &arena, &runs, &count));
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "run %.*s: %zu metrics, %g to %g", TD_STR_ARG(runs[i].name),
                runs[i].metric_count, runs[i].created, runs[i].updated);
        describe_attrs(out, runs[i].attrs);
        fputc('\n', out);
    }
    describe_writers(out, store);
    td_arena_free(&arena);
    fclose(out);
    return text;
}

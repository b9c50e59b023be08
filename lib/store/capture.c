#include "store/capture.h"

#include "store/entry.h"
#include "store/stage.h"

/* An effect's `reserved` is the hold on its rows. */
struct td_capture {
    td_arena arena;
    td_change effects;
};

td_capture *td_capture_create(td_budget *budget)
{
    td_capture *capture = td_alloc(budget, sizeof *capture);
    if (capture) {
        *capture = (td_capture){{.budget = budget}, {.arena = &capture->arena}};
    }
    return capture;
}

const td_effect *td_capture_effects(const td_capture *capture)
{
    return capture->effects.first;
}

void td_capture_release(td_capture *capture)
{
    if (capture) {
        for (const td_effect *effect = capture->effects.first; effect; effect = effect->next) {
            if (effect->reserved) {
                td_hold_release(effect->reserved);
            }
        }
        td_arena_free(&capture->arena);
        td_free(capture->arena.budget, capture, sizeof *capture);
    }
}

static td_effect *add(td_capture *capture, td_effect_type type, uint64_t key, double time)
{
    capture->effects.now = time;
    td_effect *effect = td_stage(&capture->effects, type, NULL, true);
    if (effect) {
        effect->key = key;
    }
    return effect;
}

static bool copy_text(td_capture *capture, td_str text, td_str *copy)
{
    *copy = (td_str){td_arena_copy(&capture->arena, text.data, text.size), text.size};
    return copy->data != NULL;
}

bool td_capture_next_key(td_capture *capture, uint64_t key)
{
    return add(capture, TD_EFFECT_NEXT_KEY, key, 0) != NULL;
}

bool td_capture_run(td_capture *capture, const td_run *run)
{
    td_effect *effect = add(capture, TD_EFFECT_RUN, 0, run->updated);
    if (!effect) {
        return false;
    }
    effect->run.created = run->created;
    return copy_text(capture, td_run_name(run), &effect->run.name) &&
           td_attrs_copy(td_attrset_view(run->attrs), &capture->arena, &effect->run.attrs);
}

bool td_capture_writer(td_capture *capture, const td_writer *writer)
{
    if (td_writer_is_blank(writer)) {
        return true;
    }
    td_effect *effect = add(capture, TD_EFFECT_WRITER, 0, writer->used);
    if (!effect) {
        return false;
    }
    effect->writer = writer->state;
    const char **message = &effect->writer.refusals.message;
    return !*message || (*message = td_arena_copy(&capture->arena, *message, strlen(*message) + 1));
}

static bool capture_definition(td_capture *capture, const td_entry *entry)
{
    td_effect *effect = add(capture, TD_EFFECT_CREATE, entry->key, entry->updated);
    td_definition *definition = TD_ARENA_NEW(&capture->arena, td_definition, 1);
    if (!effect || !definition) {
        return false;
    }
    effect->create = definition;
    *definition = (td_definition){
        .kind = entry->kind,
        .id = entry->id,
        .spec = entry->spec_size ? td_spec_copy(entry->spec, &capture->arena) : entry->spec,
        .capacity = entry->capacity,
        .max_rows = entry->max_rows,
        .op = entry->op,
        .persist = entry->persist,
        .persist_if_small = entry->persist_if_small,
        .run_size = entry->metric ? td_run_name(entry->metric->run).size : 0,
        .first = entry->persist ? entry->first : 0,
        .created = entry->created,
    };
    return definition->spec && copy_text(capture, td_entry_name(entry), &definition->name) &&
           td_attrs_copy(td_attrset_view(entry->attrs), &capture->arena, &definition->attrs);
}

static bool capture_rest(td_capture *capture, const td_entry *entry)
{
    const td_rest *rest = &entry->resting->rest;
    td_effect *effect = add(capture, rest->streams ? TD_EFFECT_STREAMS : TD_EFFECT_CHUNKS,
                            entry->key, entry->updated);
    if (effect && rest->streams) {
        return (effect->streams = td_arena_copy(&capture->arena, rest->streams,
                                                td_streams_size(rest->streams))) != NULL;
    }
    const td_chunk *chunks =
        effect ? td_arena_copy(&capture->arena, rest->chunks, rest->chunk_count * sizeof *chunks)
               : NULL;
    if (chunks) {
        effect->chunks = (td_chunks_effect){chunks, rest->chunk_count, entry->resting->last};
    }
    return chunks != NULL;
}

/* Those that are not at rest. */
static bool capture_rows(td_capture *capture, td_entry *entry)
{
    int64_t first = td_entry_rest_end(entry), end = td_entry_end(entry);
    td_effect *effect = add(capture, TD_EFFECT_APPEND, entry->key, entry->updated);
    td_hold *hold = TD_ARENA_NEW(&capture->arena, td_hold, 1);
    td_value *rows = TD_ARENA_NEW(&capture->arena, td_value, 1);
    td_error ignored;
    if (!effect || !hold || !rows ||
        td_entry_hold(entry, first, end, &capture->arena, hold, &ignored) != TD_OK) {
        return false;
    }
    effect->append = (td_append_effect){rows, end - first};
    effect->reserved = hold;
    return td_source_read(&hold->source, NULL, &capture->arena, rows, &ignored) == TD_OK;
}

static bool capture_fold(td_capture *capture, const td_entry *entry)
{
    td_effect *effect = add(capture, TD_EFFECT_FOLD, entry->key, entry->updated);
    const void *state = td_arena_copy(&capture->arena, entry->state, entry->state_size);
    if (!effect || !state) {
        return false;
    }
    effect->fold = (td_fold_effect){entry->size, state, 0, entry->state_size};
    return true;
}

static bool capture_priorities(td_capture *capture, const td_entry *entry)
{
    td_effect *effect = add(capture, TD_EFFECT_PRIORITIES, entry->key, entry->updated);
    double *values = TD_ARENA_NEW(&capture->arena, double, (size_t)entry->size);
    if (!effect || !values) {
        return false;
    }
    for (int64_t row = 0; row < entry->size; row++) {
        values[row] = *td_sumtree_leaf(entry->priorities, entry->first + row);
    }
    effect->priorities = (td_priorities_effect){NULL, entry->first, values, (size_t)entry->size,
                                                entry->priorities->highest};
    return true;
}

static bool capture_steps(td_capture *capture, const td_entry *entry)
{
    const td_intmap *map = &entry->metric->steps;
    td_effect *effect = add(capture, TD_EFFECT_STEPS, entry->key, entry->updated);
    int32_t *workers = TD_ARENA_NEW(&capture->arena, int32_t, map->count);
    int64_t *steps = TD_ARENA_NEW(&capture->arena, int64_t, map->count);
    if (!effect || !workers || !steps) {
        return false;
    }
    size_t count = 0;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].has_value) {
            workers[count] = (int32_t)map->slots[i].key;
            steps[count++] = map->slots[i].value;
        }
    }
    effect->steps = (td_steps_effect){workers, steps, count};
    return true;
}

static bool capture_contents(td_capture *capture, td_entry *entry)
{
    if (entry->kind == TD_KIND_ACCUMULATOR) {
        return entry->size == 0 || capture_fold(capture, entry);
    }
    return (!entry->resting || capture_rest(capture, entry)) &&
           (td_entry_rest_end(entry) == td_entry_end(entry) || capture_rows(capture, entry)) &&
           (!entry->priorities || capture_priorities(capture, entry)) &&
           (!entry->metric || capture_steps(capture, entry));
}

bool td_capture_entry(td_capture *capture, td_entry *entry)
{
    return !td_entry_is_journalled(entry) ||
           (capture_definition(capture, entry) &&
            (!entry->persist || capture_contents(capture, entry)));
}

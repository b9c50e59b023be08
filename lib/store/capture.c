#include "store/capture.h"

#include "store/entry.h"
#include "store/life_state.h"
#include "store/read.h"
#include "store/stage.h"

/* An effect's `reserved` is the hold on its rows. */
struct td_capture {
    td_budget share;
    td_arena arena;
    td_change effects;
    size_t pinned;
};

td_capture *td_capture_create(td_budget *budget)
{
    td_capture *capture = td_alloc(budget, sizeof *capture);
    if (capture) {
        *capture = (td_capture){.share = {.limit = SIZE_MAX, .parent = budget},
                                .arena.budget = &capture->share,
                                .effects.arena = &capture->arena};
    }
    return capture;
}

size_t td_capture_size(const td_capture *capture)
{
    return capture ? capture->share.used : 0;
}

size_t td_capture_kept_size(const td_capture *capture)
{
    return capture ? capture->share.used + capture->pinned : 0;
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
        td_free(capture->share.parent, capture, sizeof *capture);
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

static bool capture_life(td_capture *capture, const td_run *run)
{
    td_effect *effect = add(capture, TD_EFFECT_LIFE, 0, run->updated);
    return effect && (effect->life = td_life_capture(run, &capture->arena));
}

static bool capture_ttl(td_capture *capture, const td_run *run, td_str name)
{
    td_effect *effect = add(capture, TD_EFFECT_RUN_TTL, 0, run->updated);
    if (effect) {
        effect->ttl = (td_ttl_effect){name, td_expiry_ttl(run->expiry)};
    }
    return effect != NULL;
}

bool td_capture_run(td_capture *capture, const td_run *run)
{
    td_effect *effect = add(capture, TD_EFFECT_RUN, 0, run->updated);
    if (!effect) {
        return false;
    }
    effect->run.created = run->created;
    return copy_text(capture, td_run_name(run), &effect->run.name) &&
           td_attrs_copy(td_attrset_view(run->attrs), &capture->arena, &effect->run.attrs) &&
           (!run->life || capture_life(capture, run)) &&
           (!run->expiry || capture_ttl(capture, run, effect->run.name));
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
    if (entry->settings) {
        void *memory = td_arena_array(&capture->arena, 1, td_settings_size(entry->settings));
        if (!memory) {
            return false;
        }
        definition->settings = td_settings_keep(entry->settings, memory);
    }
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
    capture->pinned += entry->unwritten_bytes;
    return td_source_read(&hold->source, NULL, &capture->arena, rows, &ignored) == TD_OK;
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

static bool capture_loans(td_capture *capture, const td_entry *entry)
{
    td_effect *effect = add(capture, TD_EFFECT_LOANS, entry->key, entry->updated);
    return effect && td_entry_copy_loans(entry, &capture->arena, &effect->loans);
}

static bool capture_drawn(td_capture *capture, const td_entry *entry)
{
    td_effect *effect = add(capture, TD_EFFECT_DRAWN, entry->key, entry->updated);
    if (effect) {
        effect->drawn = entry->drawn;
    }
    return effect != NULL;
}

static bool capture_contents(td_capture *capture, td_entry *entry)
{
    return (!entry->resting || capture_rest(capture, entry)) &&
           (td_entry_rest_end(entry) == td_entry_end(entry) || capture_rows(capture, entry)) &&
           (!entry->ledger || capture_loans(capture, entry)) &&
           (!entry->drawn || capture_drawn(capture, entry)) &&
           (!entry->metric || capture_steps(capture, entry));
}

bool td_capture_entry(td_capture *capture, td_entry *entry)
{
    return !td_entry_is_journalled(entry) ||
           (capture_definition(capture, entry) &&
            (!entry->persist || entry->kind == TD_KIND_ACCUMULATOR ||
             capture_contents(capture, entry)));
}

static bool is_state(const td_bulk *bulk)
{
    return bulk->entry->kind == TD_KIND_ACCUMULATOR;
}

static bool is_sketch(const td_bulk *bulk)
{
    return bulk->entry->op == TD_OP_QUANTILES;
}

static size_t unit_of(const td_bulk *bulk)
{
    return is_sketch(bulk) ? sizeof(td_bucket) : is_state(bulk) ? 1 : sizeof(double);
}

td_bulk td_bulk_of(td_entry *entry)
{
    bool persists = td_entry_is_journalled(entry) && entry->persist;
    if (persists && entry->priorities) {
        return (td_bulk){entry, entry->first, td_entry_end(entry),
                         .highest = entry->priorities->highest, .updated = entry->updated};
    }
    if (persists && entry->kind == TD_KIND_ACCUMULATOR && entry->size > 0) {
        const td_sketch *sketch = td_entry_sketch(entry);
        return (td_bulk){entry, 0, (int64_t)(sketch ? sketch->count : entry->state_size),
                         .count = entry->size, .updated = entry->updated};
    }
    return (td_bulk){0};
}

size_t td_bulk_size(const td_bulk *bulk, int64_t end)
{
    return end > bulk->next ? (size_t)(TD_MIN(end, bulk->end) - bulk->next) * unit_of(bulk) : 0;
}

static int64_t end_of_priorities(const td_priorities_effect *set, int64_t held_end)
{
    int64_t end = !set->positions && set->first < held_end ? set->first + (int64_t)set->count : 0;
    for (size_t i = 0; set->positions && i < set->count; i++) {
        end = set->positions[i] < held_end ? TD_MAX(end, set->positions[i] + 1) : end;
    }
    return end;
}

size_t td_bulk_size_at_risk(const td_bulk *bulk, const td_effect *effect)
{
    const td_entry *entry = bulk->entry;
    switch (effect->type) {
    case TD_EFFECT_APPEND:
        return entry->max_rows ? td_bulk_size(bulk, td_entry_end(entry) + effect->append.count -
                                                        entry->max_rows)
                               : 0;
    case TD_EFFECT_DRAIN:
        return td_bulk_size(bulk, entry->first + effect->drain_count);
    case TD_EFFECT_PRIORITIES:
        return td_bulk_size(bulk, end_of_priorities(&effect->priorities, bulk->end));
    case TD_EFFECT_SPEC:
    case TD_EFFECT_ATTRS:
    case TD_EFFECT_REWOUND:
    case TD_EFFECT_MAX_ROWS:
    case TD_EFFECT_TTL:
    case TD_EFFECT_RENAME:
    case TD_EFFECT_LOANS:
    case TD_EFFECT_DRAWN:
    case TD_EFFECT_TAKE: /* leaves the state for the next contribution to clear */
    case TD_EFFECT_CHUNKS:
    case TD_EFFECT_STREAMS:
        return 0;
    default:
        return td_bulk_size(bulk, bulk->end);
    }
}

static td_sketch_effect copy_buckets(const td_bulk *bulk, td_bucket *copy, size_t count)
{
    const td_sketch *held = bulk->entry->state; /* which a take since has left as it was */
    td_sketch part = {held->least, held->greatest, copy, count, 0};
    for (size_t i = 0; i < count; i++) {
        copy[i] = held->buckets[(size_t)bulk->next + i];
        part.total += copy[i].count;
    }
    return (td_sketch_effect){bulk->next == 0 ? bulk->count : 0, part};
}

static bool capture_part(td_capture *capture, td_bulk *bulk, size_t count)
{
    const td_entry *entry = bulk->entry;
    td_effect_type type = is_sketch(bulk)  ? TD_EFFECT_SKETCH
                          : is_state(bulk) ? TD_EFFECT_FOLD
                                           : TD_EFFECT_PRIORITIES;
    td_effect *effect = add(capture, type, entry->key, bulk->updated);
    void *copy = td_arena_array(&capture->arena, count, unit_of(bulk));
    if (!effect || !copy) {
        return false;
    }
    if (is_sketch(bulk)) {
        effect->sketch = copy_buckets(bulk, copy, count);
    } else if (is_state(bulk)) {
        memcpy(copy, (const char *)td_entry_fold(entry).state + bulk->next, count);
        effect->fold = (td_fold_effect){bulk->count, copy, (size_t)bulk->next, count};
    } else {
        double *values = copy;
        for (size_t i = 0; i < count; i++) {
            values[i] = *td_sumtree_leaf(entry->priorities, bulk->next + (int64_t)i);
        }
        effect->priorities = (td_priorities_effect){NULL, bulk->next, values, count, bulk->highest};
    }
    bulk->next += (int64_t)count;
    return true;
}

/* Even with no rows there is one part, which has the highest priority. */
bool td_capture_bulk(td_capture *capture, td_bulk *bulk, size_t size)
{
    size_t unit = unit_of(bulk), left = TD_MIN(size, td_bulk_size(bulk, bulk->end)) / unit;
    do {
        size_t count = TD_MIN(left, TD_SLICE_SIZE / unit);
        if (!capture_part(capture, bulk, count)) {
            return false;
        }
        left -= count;
    } while (left > 0);
    return true;
}

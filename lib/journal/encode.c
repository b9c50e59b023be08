#include "journal/encode.h"

/* A type of effect that is left out below fails every build. */
#pragma GCC diagnostic error "-Wswitch"

static inline void put_number(td_encoder *out, uint64_t number)
{
    if (TD_LIKELY(number < 0x80 && out->extent.copied < out->bytes.capacity)) {
        out->bytes.data[out->extent.copied++] = (char)number;
        return;
    }
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7) {
        bytes[size++] = (uint8_t)(number | 0x80);
    }
    bytes[size++] = (uint8_t)number;
    td_encode_bytes(out, bytes, size);
}

/* An id, a double, or a number that may be negative. */
static inline void put_word(td_encoder *out, const void *word)
{
    if (TD_LIKELY(out->bytes.capacity - out->extent.copied >= sizeof(uint64_t))) {
        memcpy(out->bytes.data + out->extent.copied, word, sizeof(uint64_t));
        out->extent.copied += sizeof(uint64_t);
    } else {
        td_encode_bytes(out, word, sizeof(uint64_t));
    }
}

static void put_text(td_encoder *out, td_str text)
{
    put_number(out, text.size);
    td_encode_bytes(out, text.data, text.size);
}

static void put_dims(td_encoder *out, const int64_t *dims, int count)
{
    for (int i = 0; i < count; i++) {
        put_number(out, (uint64_t)dims[i] + 1);
    }
}

static void put_setting(td_encoder *out, unsigned tag, const td_setting *setting)
{
    put_number(out, tag);
    put_text(out, setting->text);
    put_text(out,
             (td_str){(const char *)&setting->number, setting->text.data ? 0 : sizeof(double)});
}

static void put_attrs(td_encoder *out, td_attrs attrs, const td_settings *settings)
{
    put_number(out, attrs.count + td_settings_count(settings));
    for (size_t i = 0; settings && i < TD_SETTING_COUNT; i++) {
        if (settings->all[i].given) {
            put_setting(out, td_setting_rules[i].tag, &settings->all[i]);
        }
    }
    for (size_t i = 0; i < attrs.count; i++) {
        put_number(out, attrs.items[i].kind);
        put_text(out, attrs.items[i].key);
        put_text(out, attrs.items[i].value);
    }
}

static void put_array_spec(td_encoder *out, const td_spec *spec)
{
    const td_shape *shape = &spec->shape;
    put_number(out, spec->dtype);
    put_number(out, (spec->dtype_guessed ? TD_SPEC_GUESSED : 0) |
                        (shape->names ? TD_SPEC_HAS_NAMES : 0) |
                        (spec->layout ? TD_SPEC_HAS_LAYOUT : 0));
    put_number(out, (uint64_t)shape->rank + 1);
    put_dims(out, shape->dims, shape->rank);
    for (int i = 0; shape->names && i < shape->rank; i++) {
        put_number(out, shape->names[i].data != NULL);
        if (shape->names[i].data) {
            put_text(out, shape->names[i]);
        }
    }
    if (spec->layout && shape->rank > 0) {
        td_encode_bytes(out, spec->layout, (size_t)shape->rank);
    }
}

static void put_spec(td_encoder *out, const td_spec *spec)
{
    put_number(out, spec->structure);
    if (spec->structure == TD_ARRAY) {
        put_array_spec(out, spec);
        return;
    }
    put_number(out, spec->count);
    for (size_t i = 0; i < spec->count; i++) {
        if (spec->structure == TD_RECORD) {
            put_text(out, spec->names[i]);
        }
        put_spec(out, &spec->members[i]);
    }
}

static void put_bounds(td_encoder *out, const int64_t *bounds, int64_t count)
{
    td_encode_bytes(out, bounds, ((size_t)count + 1) * sizeof *bounds);
}

/* Rows say their own dtype and shape, so that a repair can save them without their definition. */
static inline void put_array(td_encoder *out, const td_array *array)
{
    put_number(out, array->dtype);
    put_number(out, (uint64_t)array->rank | (array->layout ? TD_RANK_HAS_LAYOUT : 0));
    put_dims(out, array->dims + 1, array->rank - 1);
    if (array->layout) {
        td_encode_bytes(out, array->layout, (size_t)array->rank);
    }
    for (int i = 0; i < array->split_count; i++) {
        put_bounds(out, array->splits[i].at, array->splits[i].count);
    }
    if (td_dtype_is_text(array->dtype)) {
        put_bounds(out, array->offsets, array->count);
    }
    td_encode_bytes(out, array->data, td_array_data_size(array));
}

static void put_rows(td_encoder *out, const td_value *rows)
{
    if (rows->structure == TD_ARRAY) {
        put_array(out, &rows->array);
        return;
    }
    put_number(out, TD_MEMBERS_TAG);
    put_number(out, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        put_rows(out, &rows->members[i]);
    }
}

static void put_definition(td_encoder *out, const td_definition *definition)
{
    put_text(out, definition->name);
    put_number(out, definition->kind);
    put_word(out, &definition->id);
    put_number(out, (uint64_t)definition->capacity);
    put_number(out, (uint64_t)definition->max_rows);
    put_number(out, definition->op);
    put_number(out, definition->persist + 2U * definition->persist_if_small);
    put_number(out, definition->run_size);
    put_number(out, (uint64_t)definition->first);
    put_word(out, &definition->created);
    put_spec(out, definition->spec);
    put_attrs(out, definition->attrs, definition->settings);
}

static void put_priorities(td_encoder *out, const td_priorities_effect *priorities)
{
    put_number(out, priorities->count);
    put_word(out, &priorities->highest);
    put_number(out, priorities->positions != NULL);
    if (priorities->positions) {
        td_encode_bytes(out, priorities->positions, priorities->count * sizeof(int64_t));
    } else {
        put_number(out, (uint64_t)priorities->first);
    }
    td_encode_bytes(out, priorities->values, priorities->count * sizeof(double));
}

static void put_loans(td_encoder *out, td_loans loans)
{
    put_number(out, loans.count);
    for (size_t i = 0; i < loans.count; i++) {
        td_loan loan = loans.items[i];
        put_number(out, (uint64_t)(loan.start - (i ? loans.items[i - 1].stop : 0)));
        put_number(out, (uint64_t)(loan.stop - loan.start));
        put_number(out, (uint64_t)(loan.deliveries - TD_CONFIRMED));
    }
}

static void put_rewind(td_encoder *out, const td_rewind_effect *rewind)
{
    put_word(out, &rewind->step);
    put_number(out, rewind->has_worker);
    put_number(out, rewind->has_worker ? (uint32_t)rewind->worker : 0);
    put_word(out, &rewind->id);
}

static void put_life(td_encoder *out, const td_life_effect *effect)
{
    const td_run_life *life = &effect->life;
    put_text(out, effect->run);
    put_number(out, effect->writes_attr);
    td_encode_bytes(out, &life->figures, sizeof life->figures);
    for (size_t i = 0; i < TD_LIFE_TEXT_COUNT; i++) {
        put_text(out, life->texts[i]);
    }
    for (size_t i = 0; i < TD_LIFE_LIST_COUNT; i++) {
        put_number(out, effect->totals[i]);
        put_number(out, effect->firsts[i]);
        put_number(out, life->lists[i].count);
        td_encode_bytes(out, life->lists[i].items, life->lists[i].count * td_life_item_size(i));
    }
}

static void put_mark(td_encoder *out, const td_writer_state *writer)
{
    put_word(out, &writer->id);
    put_number(out, writer->last);
    put_number(out, (uint64_t)writer->outcome);
}

static void put_refusals(td_encoder *out, const td_refusals *refusals)
{
    put_number(out, refusals->count);
    if (refusals->count) {
        put_number(out, refusals->code);
        put_text(out, td_str_from(refusals->message));
    }
}

static void put_fold(td_encoder *out, const td_fold_effect *fold)
{
    put_number(out, (uint64_t)fold->count);
    put_word(out, &(uint64_t){0}); /* unused */
    put_number(out, fold->offset);
    put_text(out, (td_str){fold->state, fold->size});
}

static void put_sketch(td_encoder *out, const td_sketch_effect *effect)
{
    const td_sketch *added = &effect->added;
    put_number(out, (uint64_t)effect->contributions);
    put_word(out, &added->least);
    put_word(out, &added->greatest);
    put_number(out, added->count);
    for (size_t i = 0; i < added->count; i++) {
        put_number(out, (uint64_t)(added->buckets[i].key - (i ? added->buckets[i - 1].key : 0)));
        put_number(out, (uint64_t)added->buckets[i].count);
    }
}

static void put_steps(td_encoder *out, const td_steps_effect *steps)
{
    put_number(out, steps->count);
    td_encode_bytes(out, steps->workers, steps->count * sizeof(int32_t));
    td_encode_bytes(out, steps->steps, steps->count * sizeof(int64_t));
}

static void put_chunks(td_encoder *out, const td_chunks_effect *chunks)
{
    put_number(out, chunks->count);
    td_encode_bytes(out, chunks->items, chunks->count * sizeof(td_chunk));
    td_encode_bytes(out, &chunks->last, sizeof chunks->last);
}

static void put_remove(td_encoder *out, const td_remove_effect *remove)
{
    put_word(out, &remove->id);
    put_number(out, remove->range_count);
    for (size_t i = 0; i < remove->range_count; i++) {
        put_number(out, (uint64_t)(remove->ranges[i].start - (i ? remove->ranges[i - 1].stop : 0)));
        put_number(out, (uint64_t)(remove->ranges[i].stop - remove->ranges[i].start));
    }
    put_number(out, remove->worker_count);
    td_encode_bytes(out, remove->workers, remove->worker_count * sizeof(int32_t));
    put_steps(out, &remove->steps);
    put_number(out, remove->kept_chunks);
    put_chunks(out, &remove->chunks);
}

void td_encode_effect(td_encoder *out, const td_effect *effect)
{
    uint64_t time = 0;
    memcpy(&time, &effect->time, sizeof time);
    if (time != out->extent.time) {
        out->extent.time = time;
        put_number(out, TD_TIME_TAG);
        put_word(out, &time);
    }
    put_number(out, effect->type);
    if (td_effect_has_key(effect->type)) {
        put_number(out, effect->key);
    }
    switch (effect->type) {
    case TD_EFFECT_CREATE:
        put_definition(out, effect->create);
        break;
    case TD_EFFECT_SPEC:
        put_spec(out, effect->spec);
        break;
    case TD_EFFECT_APPEND:
        put_number(out, (uint64_t)effect->append.count);
        put_rows(out, effect->append.rows);
        break;
    case TD_EFFECT_DRAIN:
        put_number(out, (uint64_t)effect->drain_count);
        break;
    case TD_EFFECT_MAX_ROWS:
        put_number(out, (uint64_t)effect->max_rows);
        break;
    case TD_EFFECT_TTL:
        put_word(out, &effect->ttl.seconds);
        break;
    case TD_EFFECT_RUN_TTL:
        put_text(out, effect->ttl.run);
        put_word(out, &effect->ttl.seconds);
        break;
    case TD_EFFECT_LOANS:
        put_loans(out, effect->loans);
        break;
    case TD_EFFECT_DRAWN:
        put_number(out, (uint64_t)effect->drawn);
        break;
    case TD_EFFECT_ATTRS:
    case TD_EFFECT_REWOUND:
        put_attrs(out, effect->attrs, NULL);
        break;
    case TD_EFFECT_ACCUMULATE:
        put_word(out, &effect->accumulate.weight);
        put_rows(out, effect->accumulate.row);
        break;
    case TD_EFFECT_SCATTER:
        put_rows(out, effect->scatter.indices);
        put_rows(out, effect->scatter.values);
        break;
    case TD_EFFECT_SKETCH:
        put_sketch(out, &effect->sketch);
        break;
    case TD_EFFECT_PRIORITIES:
        put_priorities(out, &effect->priorities);
        break;
    case TD_EFFECT_REWIND:
        put_rewind(out, &effect->rewind);
        break;
    case TD_EFFECT_RUN:
        put_text(out, effect->run.name);
        put_word(out, &effect->run.created);
        put_attrs(out, effect->run.attrs, NULL);
        break;
    case TD_EFFECT_DELETE_RUN:
        put_text(out, effect->run.name);
        break;
    case TD_EFFECT_LIFE:
    case TD_EFFECT_LEAVING:
        put_life(out, effect->life);
        break;
    case TD_EFFECT_RENAME:
        put_text(out, effect->rename.name);
        put_number(out, effect->rename.run_size);
        break;
    case TD_EFFECT_WRITER_MARK:
        put_mark(out, &effect->writer);
        break;
    case TD_EFFECT_WRITER:
        put_mark(out, &effect->writer);
        put_refusals(out, &effect->writer.refusals);
        break;
    case TD_EFFECT_FORGET_WRITER:
        put_word(out, &effect->writer.id);
        break;
    case TD_EFFECT_RENEW_IDS:
        put_word(out, &effect->salt);
        break;
    case TD_EFFECT_FOLD:
        put_fold(out, &effect->fold);
        break;
    case TD_EFFECT_STEPS:
        put_steps(out, &effect->steps);
        break;
    case TD_EFFECT_CHUNKS:
        put_chunks(out, &effect->chunks);
        break;
    case TD_EFFECT_STREAMS:
        put_text(out, (td_str){(const char *)effect->streams, td_streams_size(effect->streams)});
        break;
    case TD_EFFECT_REMOVE:
        put_remove(out, effect->remove);
        break;
    case TD_EFFECT_DELETE:
    case TD_EFFECT_TAKE:
    case TD_EFFECT_NEXT_KEY:
        break;
    }
}

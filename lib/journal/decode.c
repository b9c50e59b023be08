#include "journal/decode.h"

/* A type of effect that is left out below fails every build. */
#pragma GCC diagnostic error "-Wswitch"

static void take_setting(td_input *in, uint64_t tag, td_attr item, td_settings *settings)
{
    size_t which = 0;
    while (which < TD_SETTING_COUNT && td_setting_rules[which].tag != tag) {
        which++;
    }
    if (!settings || which == TD_SETTING_COUNT) {
        td_input_fail(in, TD_ERR_IO);
    } else if (item.value.size == sizeof(double)) {
        settings->all[which] = (td_setting){.given = true};
        memcpy(&settings->all[which].number, item.value.data, sizeof(double));
    } else if (item.value.size == 0) {
        settings->all[which] = (td_setting){.given = true, .text = item.key};
    } else {
        td_input_fail(in, TD_ERR_INVALID);
    }
}

/* The tags past those of attrs are settings. `settings` is NULL where none is known. */
static td_attrs get_attrs(td_input *in, td_settings *settings)
{
    size_t count = td_input_count(in), kept = 0;
    td_attr *items = td_input_alloc(in, count, sizeof *items);
    for (size_t i = 0; items && i < count; i++) {
        uint64_t tag = td_input_number(in, UINT64_MAX);
        items[kept].key = td_input_text(in);
        items[kept].value = td_input_text(in);
        if (tag > TD_ATTR_ENCODED) {
            take_setting(in, tag, items[kept], settings);
        } else {
            items[kept++].kind = (td_attr_kind)tag;
        }
    }
    return (td_attrs){items, kept};
}

static const td_definition *get_definition(td_input *in)
{
    td_definition *definition = td_input_alloc(in, 1, sizeof *definition);
    if (!definition) {
        return NULL;
    }
    definition->name = td_input_text(in);
    definition->kind = (td_kind)td_input_choice(in, TD_KIND_ACCUMULATOR);
    td_input_word(in, &definition->id);
    definition->capacity = td_input_int64(in);
    definition->max_rows = td_input_int64(in);
    definition->op = (td_op)td_input_choice(in, TD_OP_QUANTILES);
    uint64_t persistence = td_input_number(in, 3);
    definition->persist = persistence & 1;
    definition->persist_if_small = persistence & 2;
    definition->run_size = td_input_number(in, definition->name.size);
    definition->first = td_input_int64(in);
    td_input_word(in, &definition->created);
    definition->spec = td_decode_spec(in);
    td_settings settings = {0};
    definition->attrs = get_attrs(in, &settings);
    td_settings *kept = td_settings_count(&settings) ? td_input_alloc(in, 1, sizeof *kept) : NULL;
    definition->settings = kept ? memcpy(kept, &settings, sizeof settings) : NULL;
    return definition;
}

static void get_priorities(td_input *in, td_priorities_effect *priorities)
{
    *priorities = (td_priorities_effect){.count = td_input_count(in)};
    td_input_word(in, &priorities->highest);
    if (td_input_number(in, 1)) {
        priorities->positions = td_input_array(in, priorities->count, sizeof(int64_t));
    } else {
        priorities->first = td_input_int64(in);
    }
    priorities->values = td_input_array(in, priorities->count, sizeof(double));
}

static td_loans get_loans(td_input *in)
{
    size_t count = td_input_count(in);
    td_loan *items = td_input_alloc(in, count, sizeof *items);
    int64_t at = 0;
    for (size_t i = 0; items && i < count; i++) {
        items[i].start = at += (int64_t)td_input_number(in, (uint64_t)(INT64_MAX - at));
        items[i].stop = at += (int64_t)td_input_number(in, (uint64_t)(INT64_MAX - at));
        items[i].deliveries = td_input_int64(in) + TD_CONFIRMED;
        items[i].claim = 0;
    }
    return (td_loans){items, count};
}

static void get_rewind(td_input *in, td_rewind_effect *rewind)
{
    td_input_word(in, &rewind->step);
    rewind->has_worker = td_input_number(in, 1);
    rewind->worker = (int32_t)td_input_number(in, UINT32_MAX);
    td_input_word(in, &rewind->id);
    rewind->has_time = false;
}

static const td_life_effect *get_life(td_input *in)
{
    td_life_effect *effect = td_input_alloc(in, 1, sizeof *effect);
    if (!effect) {
        return NULL;
    }
    td_run_life *life = &effect->life;
    effect->run = td_input_text(in);
    effect->writes_attr = td_input_number(in, 1);
    const char *figures = td_input_bytes(in, 1, sizeof life->figures);
    if (figures) {
        memcpy(&life->figures, figures, sizeof life->figures);
    }
    for (size_t i = 0; i < TD_LIFE_TEXT_COUNT; i++) {
        life->texts[i] = td_input_text(in);
    }
    for (size_t i = 0; i < TD_LIFE_LIST_COUNT; i++) {
        effect->totals[i] = td_input_number(in, TD_LIFE_LIST_MAX);
        effect->firsts[i] = td_input_number(in, TD_LIFE_LIST_MAX);
        life->lists[i].count = td_input_count(in);
        life->lists[i].items = td_input_array(in, life->lists[i].count, td_life_item_size(i));
    }
    return effect;
}

static void get_mark(td_input *in, td_writer_state *writer)
{
    *writer = (td_writer_state){0};
    td_input_word(in, &writer->id);
    writer->last = td_input_number(in, UINT64_MAX);
    writer->outcome = (int64_t)td_input_number(in, UINT64_MAX);
}

static void get_refusals(td_input *in, td_refusals *refusals)
{
    refusals->count = td_input_number(in, UINT64_MAX);
    if (refusals->count == 0) {
        return;
    }
    refusals->code = (td_code)td_input_number(in, UINT8_MAX);
    td_str text = td_input_text(in);
    char *message = td_input_alloc(in, text.size + 1, 1);
    if (message && !in->failure) {
        memcpy(message, text.data, text.size);
        message[text.size] = '\0';
    }
    refusals->message = message;
}

static void get_fold(td_input *in, td_fold_effect *fold)
{
    fold->count = td_input_int64(in);
    uint64_t unused = 0;
    td_input_word(in, &unused);
    fold->offset = td_input_number(in, SIZE_MAX);
    td_str state = td_input_text(in);
    fold->state = state.data;
    fold->size = state.size;
}

static void get_sketch(td_input *in, td_sketch_effect *effect)
{
    *effect = (td_sketch_effect){.contributions = td_input_int64(in)};
    td_sketch *added = &effect->added;
    td_input_word(in, &added->least);
    td_input_word(in, &added->greatest);
    added->count = td_input_count(in);
    added->buckets = td_input_alloc(in, added->count, sizeof(td_bucket));
    int64_t key = 0;
    for (size_t i = 0; added->buckets && i < added->count; i++) {
        key += (int64_t)td_input_number(in, (uint64_t)(INT64_MAX - key));
        int64_t count = (int64_t)td_input_number(in, (uint64_t)(INT64_MAX - added->total));
        added->buckets[i] = (td_bucket){key, count};
        added->total += count;
    }
}

static void get_steps(td_input *in, td_steps_effect *steps)
{
    steps->count = td_input_count(in);
    steps->workers = td_input_array(in, steps->count, sizeof(int32_t));
    steps->steps = td_input_array(in, steps->count, sizeof(int64_t));
}

static void get_chunks(td_input *in, td_chunks_effect *chunks)
{
    chunks->count = td_input_count(in);
    chunks->items = td_input_array(in, chunks->count, sizeof(td_chunk));
    td_input_word(in, &chunks->last.step);
    td_input_word(in, &chunks->last.value);
}

static const td_streams *get_streams(td_input *in)
{
    size_t size = td_input_count(in);
    const td_streams *streams = td_input_array(in, size, 1);
    if (streams && (size < sizeof *streams || size != td_streams_size(streams))) {
        td_input_fail(in, TD_ERR_INVALID);
    }
    return streams;
}

static const td_remove_effect *get_remove(td_input *in)
{
    td_remove_effect *remove = td_input_alloc(in, 1, sizeof *remove);
    if (!remove) {
        return NULL;
    }
    td_input_word(in, &remove->id);
    remove->range_count = td_input_count(in);
    td_row_range *ranges = td_input_alloc(in, remove->range_count, sizeof *ranges);
    int64_t at = 0;
    for (size_t i = 0; ranges && i < remove->range_count; i++) {
        ranges[i].start = at += (int64_t)td_input_number(in, (uint64_t)(INT64_MAX - at));
        ranges[i].stop = at += (int64_t)td_input_number(in, (uint64_t)(INT64_MAX - at));
    }
    remove->ranges = ranges;
    remove->worker_count = td_input_count(in);
    remove->workers = td_input_array(in, remove->worker_count, sizeof(int32_t));
    get_steps(in, &remove->steps);
    remove->kept_chunks = td_input_number(in, SIZE_MAX);
    get_chunks(in, &remove->chunks);
    return remove;
}

void td_decode_effect(td_input *in, const td_replay *replay, td_effect *effect)
{
    effect->key = td_effect_has_key(effect->type) ? td_input_number(in, UINT64_MAX) : 0;
    switch (effect->type) {
    case TD_EFFECT_CREATE:
        effect->create = get_definition(in);
        break;
    case TD_EFFECT_SPEC:
        effect->spec = td_decode_spec(in);
        break;
    case TD_EFFECT_APPEND:
        effect->append.count = td_input_int64(in);
        effect->append.rows =
            td_decode_rows(in, effect->append.count, td_replay_spec(replay, effect->key));
        break;
    case TD_EFFECT_DRAIN:
        effect->drain_count = td_input_int64(in);
        break;
    case TD_EFFECT_MAX_ROWS:
        effect->max_rows = td_input_int64(in);
        break;
    case TD_EFFECT_TTL:
    case TD_EFFECT_RUN_TTL:
        effect->ttl.run = effect->type == TD_EFFECT_RUN_TTL ? td_input_text(in) : (td_str){0};
        td_input_word(in, &effect->ttl.seconds);
        break;
    case TD_EFFECT_LOANS:
        effect->loans = get_loans(in);
        break;
    case TD_EFFECT_DRAWN:
        effect->drawn = td_input_int64(in);
        break;
    case TD_EFFECT_ATTRS:
    case TD_EFFECT_REWOUND:
        effect->attrs = get_attrs(in, NULL);
        break;
    case TD_EFFECT_ACCUMULATE:
        td_input_word(in, &effect->accumulate.weight);
        effect->accumulate.row = td_decode_rows(in, 1, td_replay_spec(replay, effect->key));
        break;
    case TD_EFFECT_SCATTER:
        effect->scatter.indices = td_decode_rows(in, 1, NULL);
        effect->scatter.values = td_decode_rows(in, 1, td_replay_spec(replay, effect->key));
        break;
    case TD_EFFECT_SKETCH:
        get_sketch(in, &effect->sketch);
        break;
    case TD_EFFECT_PRIORITIES:
        get_priorities(in, &effect->priorities);
        break;
    case TD_EFFECT_REWIND:
        get_rewind(in, &effect->rewind);
        break;
    case TD_EFFECT_RUN:
        effect->run.name = td_input_text(in);
        td_input_word(in, &effect->run.created);
        effect->run.attrs = get_attrs(in, NULL);
        break;
    case TD_EFFECT_DELETE_RUN:
        effect->run = (td_run_effect){.name = td_input_text(in)};
        break;
    case TD_EFFECT_LIFE:
    case TD_EFFECT_LEAVING:
        effect->life = get_life(in);
        break;
    case TD_EFFECT_RENAME:
        effect->rename.name = td_input_text(in);
        effect->rename.run_size = td_input_number(in, effect->rename.name.size);
        break;
    case TD_EFFECT_WRITER_MARK:
        get_mark(in, &effect->writer);
        break;
    case TD_EFFECT_WRITER:
        get_mark(in, &effect->writer);
        get_refusals(in, &effect->writer.refusals);
        break;
    case TD_EFFECT_FORGET_WRITER:
        effect->writer = (td_writer_state){0};
        td_input_word(in, &effect->writer.id);
        break;
    case TD_EFFECT_RENEW_IDS:
        td_input_word(in, &effect->salt);
        break;
    case TD_EFFECT_FOLD:
        get_fold(in, &effect->fold);
        break;
    case TD_EFFECT_STEPS:
        get_steps(in, &effect->steps);
        break;
    case TD_EFFECT_CHUNKS:
        get_chunks(in, &effect->chunks);
        break;
    case TD_EFFECT_STREAMS:
        effect->streams = get_streams(in);
        break;
    case TD_EFFECT_REMOVE:
        effect->remove = get_remove(in);
        break;
    case TD_EFFECT_DELETE:
    case TD_EFFECT_TAKE:
    case TD_EFFECT_NEXT_KEY:
        break;
    }
}

/* log and log_rows. */
#include <inttypes.h>

#include "base/name.h"
#include "store/metric.h"
#include "store/stage.h"
#include "tensor/convert.h"

/* RUN/KEY, and its metric if it has one. */
typedef struct target {
    td_str run, key, name;
    td_entry *entry;
    td_metric_definition wanted;
    char text[TD_NAME_MAX];
} target;

static td_code join(target *to, td_str run, td_str key, td_error *err)
{
    to->run = to->name = run;
    to->key = key;
    to->entry = NULL;
    to->wanted = (td_metric_definition){0};
    if (key.size == 0) {
        return td_fail(err, TD_ERR_INVALID, "a metric's key cannot be empty");
    }
    size_t size = run.size + 1 + key.size;
    if (size > TD_NAME_MAX) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected a name of at most %d bytes, but the key \"%.*s\" makes it %zu",
                       TD_NAME_MAX, TD_STR_ARG(key), size);
    }
    memcpy(to->text, run.data, run.size);
    to->text[run.size] = '/';
    memcpy(to->text + run.size + 1, key.data, key.size);
    to->name = (td_str){to->text, size};
    return TD_OK;
}

static td_code find(td_store *store, target *to, td_str run, td_str key, td_error *err)
{
    TD_TRY(join(to, run, key, err));
    td_entry *entry = to->entry = td_entry_find(store, to->name);
    if (!entry) {
        return td_name_check(to->name, err);
    }
    if (!entry->metric) {
        return td_fail(err, TD_ERR_EXISTS, "it exists, and its kind is %s, not metric",
                       td_kind_name(entry->kind));
    }
    td_str its_run = td_run_name(entry->metric->run);
    if (its_run.size != run.size) {
        return td_fail(err, TD_ERR_EXISTS, "it exists, as a metric of the run \"%.*s\"",
                       TD_STR_ARG(its_run));
    }
    return TD_OK;
}

td_entry *td_metric_find(td_store *store, td_str run, td_str key)
{
    target to;
    td_error ignored;
    return find(store, &to, run, key, &ignored) == TD_OK ? to.entry : NULL;
}

const td_spec *td_store_metric_spec(td_store *store, td_str run, td_str key)
{
    const td_entry *entry = td_metric_find(store, run, key);
    return entry ? entry->spec : &td_open_metric_spec;
}

/* NULL when memory has run out. */
static const td_spec *spec_with_value(td_arena *arena, const td_spec *value)
{
    td_spec *spec = td_arena_copy(arena, &td_open_metric_spec, sizeof *spec);
    td_spec *members =
        td_arena_copy(arena, td_open_metric_spec.members, TD_METRIC_MEMBER_COUNT * sizeof *members);
    if (!spec || !members) {
        return NULL;
    }
    members[TD_METRIC_VALUE] = *value;
    spec->members = members;
    return spec;
}

/* Rows that would settle the value as any real scalar settle it as float64. */
static td_code conform(td_change *change, const target *to, const td_value *value, td_form form,
                       td_rows *rows, td_error *err)
{
    const td_spec *spec = to->entry ? to->entry->spec : &td_open_metric_spec;
    const td_limits *limits = &change->store->config.limits;
    if (to->wanted.value) {
        spec = spec_with_value(change->arena, to->wanted.value);
        TD_TRY(spec ? td_spec_check(spec, limits, err) : td_fail_memory(err));
    }
    TD_TRY(td_conform(value, form, spec, limits, change->arena, rows, err));
    td_dtype dtype = rows->spec->members[TD_METRIC_VALUE].dtype;
    if ((!to->entry || rows->spec != spec) && td_dtype_is_real(dtype) &&
        td_metric_holds_scalars(rows->spec, dtype)) {
        return td_conform(value, form, &td_scalar_metric_spec, limits, change->arena, rows, err);
    }
    return TD_OK;
}

static td_code stage(td_change *change, target *to, const td_rows *rows,
                     const td_metric_options *options, td_attrs attrs, td_error *err)
{
    if (!to->entry) {
        if (options->max_rows < 0) {
            return td_fail(err, TD_ERR_INVALID, "expected a max_rows of at least 1, got %" PRId64,
                           options->max_rows);
        }
        td_attr own[] = {{TD_STR("run"), to->run, TD_ATTR_TEXT},
                         {TD_STR("key"), to->key, TD_ATTR_TEXT}};
        td_definition definition = {.name = to->name,
                                    .kind = TD_KIND_METRIC,
                                    .spec = rows->spec,
                                    .max_rows = options->max_rows,
                                    .persist = options->persist != TD_NO,
                                    .run_size = to->run.size,
                                    .attrs = {own, TD_COUNT(own)}};
        TD_TRY(td_stage_run_if_missing(change, to->run, err));
        TD_TRY(td_stage_new_entry(change, definition, attrs, 0, &to->entry, err));
    } else if (attrs.count > 0) {
        TD_TRY(td_stage_attrs_update(change, to->entry, attrs, err));
    }
    return td_stage_rows(change, to->entry, rows, err);
}

static td_code log_rows(td_change *change, target *to, const td_value *value,
                        const td_metric_options *options, td_error *err)
{
    td_rows *rows = TD_ARENA_NEW(change->arena, td_rows, 1);
    if (!rows) {
        return td_fail_memory(err);
    }
    TD_TRY(conform(change, to, value, TD_MANY_ROWS, rows, err));
    return stage(change, to, rows, options, options->attrs, err);
}

td_code td_prepare_log_rows(td_change *change, td_str run, td_str key, const td_value *rows,
                            const td_metric_options *options, td_error *err)
{
    target to;
    td_code code = find(change->store, &to, run, key, err);
    if (code == TD_OK) {
        code = log_rows(change, &to, rows, options, err);
    }
    return td_prepared(change, to.name, code, err);
}

/* What all the keys of a batch share. */
typedef struct logging {
    const td_log_batch *batch;
    const int64_t *count; /* in the arena, as the dims of each vector */
    const double *times;
    const int32_t *workers;
} logging;

static bool begin(td_change *change, const td_log_batch *batch, logging *call)
{
    int64_t count = batch->form == TD_ONE_ROW ? 1 : batch->row_count;
    int32_t *workers = TD_ARENA_NEW(change->arena, int32_t, (size_t)count);
    double *times = TD_ARENA_NEW(change->arena, double, batch->times ? 0 : (size_t)count);
    *call = (logging){batch, td_arena_copy(change->arena, &count, sizeof count),
                      batch->times ? batch->times : times, workers};
    if (!workers || !times || !call->count) {
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        workers[i] = batch->worker;
    }
    for (int64_t i = 0; i < count && !batch->times; i++) {
        times[i] = change->now;
    }
    return true;
}

static td_code default_steps(td_change *change, const logging *call, const td_entry *entry,
                             const int64_t **steps, td_error *err)
{
    const td_intmap_slot *slot =
        entry ? td_intmap_find(&entry->metric->steps, call->batch->worker) : NULL;
    int64_t last = slot && slot->has_value ? slot->value : -1, count = *call->count;
    if (last > INT64_MAX - count) {
        return td_fail(err, TD_ERR_INVALID, "the step after %" PRId64 " does not fit int64", last);
    }
    int64_t *made = TD_ARENA_NEW(change->arena, int64_t, (size_t)count);
    if (!made) {
        return td_fail_memory(err);
    }
    for (int64_t i = 0; i < count; i++) {
        made[i] = last + 1 + i;
    }
    *steps = made;
    return TD_OK;
}

static void set_vector(td_value *value, td_dtype dtype, const logging *call, const void *data)
{
    value->structure = TD_ARRAY;
    value->array = (td_array){
        .dtype = dtype, .rank = 1, .dims = call->count, .count = *call->count, .data = data};
    value->count = 0;
    value->members = NULL;
    value->names = NULL;
}

static bool are_real_scalars(const logging *call, const td_value *value)
{
    return value->structure == TD_ARRAY && td_dtype_is_real(value->array.dtype) &&
           value->array.rank == (call->batch->form == TD_MANY_ROWS) &&
           value->array.count == *call->count;
}

static td_code widen(td_change *change, const logging *call, const td_array *array,
                     td_value *member, td_error *err)
{
    const void *data = array->data;
    if (array->dtype != TD_FLOAT64) {
        double *wide = TD_ARENA_NEW(change->arena, double, (size_t)array->count);
        if (!wide) {
            return td_fail_memory(err);
        }
        TD_TRY(td_convert(array->dtype, data, TD_FLOAT64, wide, (size_t)array->count, err));
        data = wide;
    }
    set_vector(member, TD_FLOAT64, call, data);
    return TD_OK;
}

/* Scalar numbers, by far the most usual, are laid out here, and the rest by td_conform. */
static td_code make_rows(td_change *change, const logging *call, const target *to,
                         const td_value *value, td_rows *rows, td_error *err)
{
    const int64_t *steps = call->batch->steps;
    if (!steps) {
        TD_TRY(default_steps(change, call, to->entry, &steps, err));
    }
    td_value *members = TD_ARENA_NEW(change->arena, td_value, TD_METRIC_MEMBER_COUNT);
    if (!members) {
        return td_fail_memory(err);
    }
    set_vector(&members[TD_METRIC_STEP], TD_INT64, call, steps);
    set_vector(&members[TD_METRIC_TIME], TD_FLOAT64, call, call->times);
    set_vector(&members[TD_METRIC_WORKER], TD_INT32, call, call->workers);
    const td_spec *spec = &td_scalar_metric_spec;
    td_value record = {
        .structure = TD_RECORD, .count = spec->count, .members = members, .names = spec->names};
    if (are_real_scalars(call, value) &&
        (to->entry ? to->entry->spec == spec : !to->wanted.value)) {
        *rows = (td_rows){spec, *call->count, record};
        return widen(change, call, &value->array, &members[TD_METRIC_VALUE], err);
    }
    members[TD_METRIC_VALUE] = *value;
    for (size_t i = 0; i < TD_METRIC_VALUE && call->batch->form == TD_ONE_ROW; i++) {
        members[i].array.rank = 0;
    }
    return conform(change, to, &record, call->batch->form, rows, err);
}

static td_code log_key(td_change *change, const logging *call, size_t index, target *to,
                       const td_metric_options *options, td_error *err)
{
    td_store *store = change->store;
    TD_TRY(find(store, to, call->batch->run, call->batch->keys[index], err));
    if (to->entry && to->entry->metric->log_call == store->log_calls) {
        return td_fail(err, TD_ERR_INVALID, "two keys flatten to \"%.*s\"", TD_STR_ARG(to->key));
    }
    td_rows *rows = TD_ARENA_NEW(change->arena, td_rows, 1);
    if (!rows) {
        return td_fail_memory(err);
    }
    if (!to->entry && call->batch->definitions) {
        to->wanted = call->batch->definitions[index];
    }
    TD_TRY(make_rows(change, call, to, &call->batch->values[index], rows, err));
    TD_TRY(stage(change, to, rows, options, to->wanted.attrs, err));
    to->entry->metric->log_call = store->log_calls;
    return TD_OK;
}

td_code td_prepare_log(td_change *change, const td_log_batch *batch,
                       const td_metric_options *options, td_error *err)
{
    logging call;
    if (!begin(change, batch, &call)) {
        return td_prepared(change, batch->run, td_fail_memory(err), err);
    }
    if (batch->key_count == 0) {
        TD_TRY(
            td_prepared(change, batch->run, td_stage_run_if_missing(change, batch->run, err), err));
    }
    change->store->log_calls += !batch->continues;
    for (size_t i = 0; i < batch->key_count; i++) {
        target to;
        td_effect *kept = change->last;
        td_code code = log_key(change, &call, i, &to, options, err);
        if (TD_UNLIKELY(code != TD_OK)) {
            td_name_error(to.name, code, err);
            if (!batch->partial || !td_change_leave_out(change, kept, err)) {
                return td_prepared(change, (td_str){0}, code, err);
            }
        }
    }
    change->outcome = 0;
    return TD_OK;
}

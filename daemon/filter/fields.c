#include "daemon/filter/fields.h"

#include "daemon/filter/compare.h"
#include "protocol/message.h"
#include "protocol/unpack.h"
#include "store/errand.h"

static const msgpack_object missing = {.type = MSGPACK_OBJECT_NIL};

static msgpack_object of_text(td_str text)
{
    return (msgpack_object){MSGPACK_OBJECT_STR, {.str = {(uint32_t)text.size, text.data}}};
}

static msgpack_object of_number(double number)
{
    return (msgpack_object){MSGPACK_OBJECT_FLOAT64, {.f64 = number}};
}

/* Whether the path is this key, or leads into it. `rest` is absent in the first case. */
static bool starts_path(td_str key, td_str path, td_str *rest)
{
    if (key.size > path.size || (key.size < path.size && path.data[key.size] != '/') ||
        !td_str_equal(key, (td_str){path.data, key.size})) {
        return false;
    }
    *rest = key.size < path.size ? (td_str){path.data + key.size + 1, path.size - key.size - 1}
                                 : (td_str){0};
    return true;
}

static msgpack_object follow(const msgpack_object *from, td_str path)
{
    msgpack_object found = path.data ? missing : *from;
    uint32_t count = path.data && from->type == MSGPACK_OBJECT_MAP ? from->via.map.size : 0;
    for (uint32_t i = 0; i < count && found.type == MSGPACK_OBJECT_NIL; i++) {
        td_str key, rest;
        if (td_object_text(&from->via.map.ptr[i].key, &key) && starts_path(key, path, &rest)) {
            found = follow(&from->via.map.ptr[i].val, rest);
        }
    }
    return found;
}

static td_code read_attr(td_attrs attrs, td_str path, td_arena *arena, msgpack_object *value,
                         td_error *err)
{
    for (size_t i = 0; i < attrs.count && value->type == MSGPACK_OBJECT_NIL; i++) {
        const td_attr *attr = &attrs.items[i];
        td_str rest;
        if (starts_path(attr->key, path, &rest)) {
            msgpack_object whole = of_text(attr->value);
            if (attr->kind == TD_ATTR_ENCODED) {
                TD_TRY(td_object_read(attr->value.data, attr->value.size, arena, &whole, err));
            }
            *value = follow(&whole, rest);
        }
    }
    return TD_OK;
}

static td_code read_mean(td_store *store, td_str run, const td_field *field, msgpack_object *value,
                         td_error *err)
{
    td_metric_summary metric;
    TD_TRY(td_store_summarize(store, run, field->key, &metric, err));
    if (field->mean == TD_LOWEST_MEAN || field->mean == TD_HIGHEST_MEAN) {
        td_step_mean best = field->mean == TD_LOWEST_MEAN ? metric.means.low : metric.means.high;
        *value = metric.has_means ? of_number(best.mean) : missing;
    } else if (metric.has_last_mean) {
        *value = of_number(metric.last_mean.mean);
    }
    return TD_OK;
}

static msgpack_object read_own(const td_run_info *run, td_str key)
{
    const char *status =
        td_str_is(key, "status") ? td_run_status_name(run->life->figures.status) : NULL;
    return status                      ? of_text(td_str_from(status))
           : td_str_is(key, "name")    ? of_text(run->name)
           : td_str_is(key, "created") ? of_number(run->created)
           : td_str_is(key, "updated") ? of_number(run->updated)
                                       : missing;
}

static td_code read_step(td_store *store, td_run_info run, td_arena *arena, msgpack_object *value,
                         td_error *err)
{
    TD_TRY(td_store_add_metrics(store, &run, 1, arena, err));
    for (size_t i = 0; i < run.metric_count; i++) {
        const td_metric_summary *metric = &run.metrics[i];
        int64_t step = metric->has_last_mean ? metric->last_mean.step : metric->step;
        if (metric->count > 0 && (value->type == MSGPACK_OBJECT_NIL || step > value->via.i64)) {
            value->type =
                step < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER : MSGPACK_OBJECT_POSITIVE_INTEGER;
            value->via.i64 = step;
        }
    }
    return TD_OK;
}

static td_code read_field(td_store *store, const td_run_info *run, const td_field *field,
                          td_arena *arena, msgpack_object *value, td_error *err)
{
    *value = missing;
    if (field->mean != TD_ANY_FIELD) {
        return read_mean(store, run->name, field, value, err);
    }
    TD_TRY(read_attr(run->attrs, field->key, arena, value, err));
    if (value->type == MSGPACK_OBJECT_NIL) {
        TD_TRY(read_mean(store, run->name, field, value, err));
    }
    if (value->type != MSGPACK_OBJECT_NIL) {
        return TD_OK;
    }
    *value = read_own(run, field->key);
    return td_str_is(field->key, "step") ? read_step(store, *run, arena, value, err) : TD_OK;
}

/* After a postponement it goes on, so that the errands are asked for at once. */
td_code td_fields_read(td_store *store, const td_run_info *run, td_fields fields, td_arena *arena,
                       msgpack_object **values, td_error *err)
{
    msgpack_object *next = *values = TD_ARENA_NEW(arena, msgpack_object, fields.count);
    if (!next) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < fields.count; i++) {
        TD_TRY(td_unless_postponed(read_field(store, run, &fields.items[i], arena, next++, err)));
    }
    return td_if_postponed(store, err);
}

td_code td_terms_test(td_store *store, const td_run_info *run, td_terms terms, td_arena *arena,
                      bool *passes, td_error *err)
{
    *passes = true;
    for (size_t i = 0; i < terms.count && *passes; i++) {
        const td_term *term = &terms.items[i];
        msgpack_object value;
        if (term->accepts) {
            TD_TRY(read_field(store, run, &term->field, arena, &value, err));
        }
        *passes = term->negated != (term->accepts ? td_value_meets(&value, term)
                                                  : td_name_contains(run->name, term->value.text));
    }
    return TD_OK;
}

#include "model.h"

#define MOST_AT_ONCE 12

const char *const model_names[] = {"durable", "volatile", "temporary",
                                   "sum",     "r/loss",   "r/accuracy"};

typedef struct attempt {
    td_change *change;
    model *model;
    td_random random;
} attempt;

static int64_t below(attempt *a, int64_t bound)
{
    return (int64_t)td_random_below(&a->random, (uint64_t)bound);
}

static td_entry *find(attempt *a, int64_t index)
{
    return td_store_find(a->change->store, td_str_from(model_names[index]));
}

static void start(model_entry *entry, int64_t max_rows)
{
    if (!entry->exists) {
        *entry = (model_entry){.exists = true, .max_rows = max_rows, .highest = 1};
    }
}

static void drop(model_entry *entry, int64_t count)
{
    entry->size -= count;
    memmove(entry->rows, entry->rows + count, (size_t)entry->size * sizeof(model_row));
}

static void push(model_entry *entry, model_row row)
{
    row.priority = entry->highest;
    entry->rows[entry->size++] = row;
    entry->total++;
    drop(entry, entry->max_rows && entry->size > entry->max_rows);
}

static td_attrs some_attrs(attempt *a)
{
    static const char *const words[] = {"a", "b", "c", "d"};
    static td_attr items[3];
    for (size_t i = 0; i < TD_COUNT(items); i++) {
        items[i].key = td_str_from(words[below(a, 4)]);
        items[i].value = td_str_from(words[below(a, 4)]);
        items[i].kind = below(a, 3) ? TD_ATTR_TEXT : TD_ATTR_REMOVE;
    }
    return (td_attrs){items, (size_t)below(a, 4)};
}

static td_code drain_some(attempt *a, int64_t index)
{
    model_entry *entry = &a->model->entries[index];
    int64_t count = below(a, entry->size + 1);
    drop(entry, count);
    return entry->exists ? td_prepare_drain(a->change, find(a, index), count, &err) : TD_OK;
}

static td_code write_buffer(attempt *a)
{
    static const td_spec open = {.shape.rank = TD_UNKNOWN_RANK};
    static td_value value;
    int64_t index = below(a, SUM), count = below(a, MOST_AT_ONCE);
    model_entry *entry = &a->model->entries[index];
    td_str name = td_str_from(model_names[index]);
    if (!entry->exists && (index != DURABLE || below(a, 2))) {
        td_create_options options = {.max_rows = below(a, 2) * below(a, 20),
                                     .persist = index == VOLATILE ? TD_NO : TD_BY_DEFAULT,
                                     .owner = index == TEMPORARY};
        start(entry, options.max_rows);
        return td_prepare_create(a->change, name, &open, &options, &err);
    }
    if (entry->size + count >= MODEL_ROWS) {
        return drain_some(a, index);
    }
    start(entry, 0);
    model_row rows[MOST_AT_ONCE];
    for (int64_t i = 0; i < count; i++) {
        rows[i] = (model_row){.number = below(a, 1000)};
        push(entry, rows[i]);
    }
    value = make_rows(rows, count);
    td_append_options options = {.create = true, .attrs = some_attrs(a)};
    return td_prepare_append(a->change, name, find(a, index), &value, TD_MANY_ROWS, &options, &err);
}

static td_code log_both(attempt *a)
{
    static const td_str keys[] = {TD_STR_INIT("loss"), TD_STR_INIT("accuracy")};
    static int64_t count, steps[MOST_AT_ONCE], numbers[MOST_AT_ONCE];
    static td_value values[2];
    count = 1 + below(a, MOST_AT_ONCE);
    td_log_batch batch = {.run = TD_STR("r"),
                          .key_count = 1 + (size_t)below(a, 2),
                          .keys = keys,
                          .values = values,
                          .form = TD_MANY_ROWS,
                          .row_count = count,
                          .worker = (int32_t)below(a, MODEL_WORKERS)};
    batch.steps = below(a, 2) ? steps : NULL;
    td_metric_options options = {.max_rows = below(a, 2) * below(a, 20)};
    for (int64_t index = LOSS; index <= ACCURACY; index++) {
        if (a->model->entries[index].size + count >= MODEL_ROWS) {
            return drain_some(a, index);
        }
    }
    for (int64_t i = 0; i < count; i++) {
        steps[i] = below(a, 40);
        numbers[i] = below(a, 1000);
    }
    for (size_t key = 0; key < batch.key_count; key++) {
        model_entry *entry = &a->model->entries[LOSS + key];
        start(entry, options.max_rows);
        values[key] = td_value_dense(TD_INT64, 1, &count, numbers);
        for (int64_t i = 0; i < count; i++) {
            int64_t step = batch.steps ? steps[i] : entry->next_steps[batch.worker];
            entry->next_steps[batch.worker] = step + 1;
            push(entry, (model_row){numbers[i], step, batch.worker, 0});
        }
    }
    return td_prepare_log(a->change, &batch, &options, &err);
}

static void rewind_model(model_entry *entry, int64_t step, const int32_t *worker)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < entry->size; i++) {
        model_row row = entry->rows[i];
        if (row.step >= step && (!worker || row.worker == *worker)) {
            entry->next_steps[row.worker] = 0;
        } else {
            entry->rows[kept++] = row;
        }
    }
    if (kept < entry->size) {
        entry->total = entry->size = kept;
        for (int64_t i = 0; i < kept; i++) {
            entry->next_steps[entry->rows[i].worker] = entry->rows[i].step + 1;
        }
    }
}

static td_code rewind_run(attempt *a)
{
    int32_t one = (int32_t)below(a, MODEL_WORKERS);
    const int32_t *worker = below(a, 2) ? &one : NULL;
    int64_t step = below(a, 50);
    rewind_model(&a->model->entries[LOSS], step, worker);
    rewind_model(&a->model->entries[ACCURACY], step, worker);
    return td_store_run_count(a->change->store)
               ? td_prepare_rewind(a->change, TD_STR("r"), step, worker, NULL, &err)
               : TD_OK;
}

static int64_t one_with_rows(attempt *a)
{
    int64_t index = below(a, MODEL_ENTRIES - 1);
    return index + (index >= SUM);
}

static td_code drain_any(attempt *a)
{
    return drain_some(a, one_with_rows(a));
}

static td_code prioritize(attempt *a)
{
    int64_t index = one_with_rows(a), positions[4];
    double priorities[4];
    model_entry *entry = &a->model->entries[index];
    if (entry->total == 0) {
        return TD_OK;
    }
    for (size_t i = 0; i < TD_COUNT(positions); i++) {
        positions[i] = entry->total - 1 - below(a, TD_MIN(entry->total, entry->size + 2));
        priorities[i] = (double)below(a, 9);
        int64_t row = positions[i] - (entry->total - entry->size);
        if (row >= 0) {
            entry->rows[row].priority = priorities[i];
            entry->highest = TD_MAX(entry->highest, priorities[i]);
        }
    }
    return td_prepare_set_priorities(a->change, find(a, index), positions, priorities, 4, &err);
}

static td_code accumulate_or_take(attempt *a)
{
    static int64_t number;
    static td_value value;
    model_entry *entry = &a->model->entries[SUM];
    if (entry->exists && below(a, 4) == 0) {
        entry->size = entry->sum = 0;
        return td_prepare_take(a->change, find(a, SUM), &err);
    }
    start(entry, 0);
    entry->sum += number = below(a, 1000);
    entry->size++;
    entry->total++;
    value = td_value_dense(TD_INT64, 0, NULL, &number);
    return td_prepare_accumulate(a->change, TD_STR("sum"), find(a, SUM), &value,
                                 &(td_accumulate_options){0}, &err);
}

static td_code set_attrs(attempt *a)
{
    int64_t index = below(a, MODEL_ENTRIES);
    return find(a, index) ? td_prepare_set_attrs(a->change, td_str_from(model_names[index]),
                                                 some_attrs(a), &err)
                          : td_prepare_set_run(a->change, TD_STR("r"), some_attrs(a), &err);
}

static td_code delete_or_renew(attempt *a)
{
    int64_t index = below(a, MODEL_ENTRIES + 2);
    if (index < MODEL_ENTRIES) {
        a->model->entries[index] = (model_entry){0};
        return td_prepare_delete(a->change, td_str_from(model_names[index]), &err);
    }
    if (index == MODEL_ENTRIES) {
        return td_prepare_renew_ids(a->change, &err);
    }
    a->model->entries[LOSS] = a->model->entries[ACCURACY] = (model_entry){0};
    return td_prepare_delete_run(a->change, TD_STR("r"), &err);
}

td_code prepare_random_write(fixture *f, model *expected, uint64_t seed)
{
    static td_code (*const writes[])(attempt *) = {
        write_buffer,       write_buffer, write_buffer,   write_buffer, log_both,
        log_both,           log_both,     rewind_run,     drain_any,    prioritize,
        accumulate_or_take, set_attrs,    delete_or_renew};
    attempt a = {&f->change, expected, {seed}};
    return writes[below(&a, TD_COUNT(writes))](&a);
}

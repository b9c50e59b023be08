/* A plain model of a few entries, and random writes that it knows the effect of. */
#ifndef TD_TEST_STORE_MODEL_H
#define TD_TEST_STORE_MODEL_H

#include "fixture.h"

#define MODEL_ROWS 128
#define MODEL_WORKERS 3

/* A buffer's row is a function of `number`. */
typedef struct model_row {
    int64_t number, step;
    int32_t worker;
    double priority;
} model_row;

typedef struct model_entry {
    bool exists;
    int64_t max_rows, total, size, sum;
    double highest;
    int64_t next_steps[MODEL_WORKERS];
    model_row rows[MODEL_ROWS];
} model_entry;

/* The last two are the metrics of one run. */
enum {
    DURABLE,
    VOLATILE,
    TEMPORARY,
    SUM,
    LOSS,
    ACCURACY,
    MODEL_ENTRIES
};

typedef struct model {
    model_entry entries[MODEL_ENTRIES];
} model;

extern const char *const model_names[MODEL_ENTRIES];

/* Prepares the write that `seed` picks, and makes `expected` what it should lead to. */
td_code prepare_random_write(fixture *f, model *expected, uint64_t seed);

/* The buffer rows with these numbers. They last until the next call. */
td_value make_rows(const model_row *rows, int64_t count);

void check_view(const td_view *view, const model_entry *expected, bool metric);
void check_model(fixture *f, const model *expected);

#endif

#include "query/metric_reader.h"

#define DIGESTED 1 /* the section */

td_dtype td_metric_number_dtype(const td_spec *metric_spec)
{
    const td_spec *value = &metric_spec->members[TD_METRIC_VALUE];
    bool is_one =
        value->structure == TD_ARRAY && td_dtype_is_real(value->dtype) && value->shape.rank >= 0;
    for (int i = 0; is_one && i < value->shape.rank; i++) {
        is_one = value->shape.dims[i] == 1;
    }
    return is_one ? value->dtype : TD_DTYPE_UNKNOWN;
}

static const td_digest *no_digest(td_metric_reader *reader, size_t section)
{
    (void)reader;
    (void)section;
    return NULL;
}

static td_code list_leaves(td_metric_reader *reader, size_t section, const td_digest **digests,
                           size_t *count, td_error *err)
{
    (void)err;
    const td_memory_reader *self = TD_OWNER(reader, td_memory_reader, reader);
    size_t rows = self->starts[section + 1] - self->starts[section];
    *digests = section == DIGESTED ? self->digests : NULL;
    *count = (rows + TD_LEAF_ROWS - 1) / TD_LEAF_ROWS;
    return TD_OK;
}

static td_code read_leaf(td_metric_reader *reader, size_t section, size_t leaf, unsigned members,
                         td_metric_rows *rows, td_error *err)
{
    (void)members;
    (void)err;
    const td_memory_reader *self = TD_OWNER(reader, td_memory_reader, reader);
    size_t start = self->starts[section] + leaf * TD_LEAF_ROWS;
    size_t count = TD_MIN(TD_LEAF_ROWS, self->starts[section + 1] - start);
    const td_metric_rows *all = &self->rows;
    *rows = (td_metric_rows){all->steps + start, all->times + start, all->workers + start,
                             all->values ? all->values + start : NULL, count};
    return TD_OK;
}

static td_metric_rows columns_of(const td_value *members)
{
    const td_value *value = &members[TD_METRIC_VALUE];
    bool scalars =
        value->structure == TD_ARRAY && value->array.rank == 1 && value->array.dtype == TD_FLOAT64;
    return (td_metric_rows){members[TD_METRIC_STEP].array.data, members[TD_METRIC_TIME].array.data,
                            members[TD_METRIC_WORKER].array.data,
                            scalars ? value->array.data : NULL,
                            (size_t)members[TD_METRIC_STEP].array.count};
}

void td_memory_reader_start(td_memory_reader *self, const td_value *metric_rows, int64_t lead,
                            const td_digest *digests, size_t digest_count)
{
    td_metric_rows rows = columns_of(metric_rows->members);
    size_t start = digest_count > 0 ? (size_t)lead : 0;
    *self =
        (td_memory_reader){.reader = {TD_MEMORY_SECTIONS, no_digest, list_leaves, read_leaf},
                           .rows = rows,
                           .starts = {0, start, start + digest_count * TD_LEAF_ROWS, rows.count},
                           .digests = digests};
}

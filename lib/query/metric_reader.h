/* A metric's rows, wherever they lie, as a tree of two levels: sections, and their leaves. */
#ifndef TD_QUERY_METRIC_READER_H
#define TD_QUERY_METRIC_READER_H

#include "query/digest.h"
#include "tensor/spec.h"
#include "tensor/value.h"

/* The members of a metric's row, in order. */
enum {
    TD_METRIC_STEP,
    TD_METRIC_TIME,
    TD_METRIC_WORKER,
    TD_METRIC_VALUE,
    TD_METRIC_MEMBER_COUNT,
};

/* The dtype of a metric's values if each is one real number: a scalar, or an array of one element.
 * Otherwise TD_DTYPE_UNKNOWN. */
td_dtype td_metric_number_dtype(const td_spec *metric_spec);

/* Sections and leaves may be asked for in any order, and more than once. */
typedef struct td_metric_reader td_metric_reader;
struct td_metric_reader {
    size_t section_count; /* consecutive stretches of rows, in order */

    /* NULL if none is kept for the section as a whole, so that its leaves must be looked at. */
    const td_digest *(*digest)(td_metric_reader *reader, size_t section);

    /* May read the disk. Valid until the next call for another section. `*digests` may be NULL, and
     * any one with no rows is not kept: then that leaf must be read. */
    td_code (*leaves)(td_metric_reader *reader, size_t section, const td_digest **digests,
                      size_t *count, td_error *err);

    /* May read the disk, and need give only the `members` asked for (1 << TD_METRIC_STEP and so
     * on). At most TD_LEAF_ROWS rows. Valid until the next call. Follows `leaves` for that section.
     */
    td_code (*read)(td_metric_reader *reader, size_t section, size_t leaf, unsigned members,
                    td_metric_rows *rows, td_error *err);
};

/* Reads rows that lie in memory. Its sections are the rows before the digests, under them and after
 * them, and none has a digest of its own. It never fails. */
#define TD_MEMORY_SECTIONS 3
typedef struct td_memory_reader {
    td_metric_reader reader;
    td_metric_rows rows;
    size_t starts[TD_MEMORY_SECTIONS + 1];
    const td_digest *digests;
} td_memory_reader;

/* Borrows the columns, which are aligned, and the digests. These cover consecutive leaves, of
 * TD_LEAF_ROWS rows each, that start `lead` rows in. */
void td_memory_reader_start(td_memory_reader *self, const td_value *metric_rows, int64_t lead,
                            const td_digest *digests, size_t digest_count);

#endif

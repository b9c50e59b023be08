#include "query/scan.h"

#define STRIP 16  /* the columns that scan_columns takes at once */
#define NARROW 64 /* rows below this width are worth joining */

static void fill(double *results, size_t count, double value)
{
    for (size_t i = 0; i < count + TD_LANES; i++) {
        results[i] = value;
    }
}

/* Narrow rows would leave most lanes idle. So `joined` of them are read as one, whose width is
 * whole strips, and its columns are brought together at the end. */
static void scan_joined_rows(td_scan scan, const td_cell_block *group, size_t joined,
                             const double *centres, double *results)
{
    const td_kernels *kernels = td_kernels_chosen();
    double columns[STRIP * NARROW], column_centres[STRIP * NARROW];
    size_t width = joined * group->width;
    fill(columns, width, td_scan_identity(scan));
    for (size_t i = 0; td_scan_is_centred(scan) && i < width; i++) {
        column_centres[i] = centres[i % group->width];
    }
    td_cell_block wide = {group->dtype, group->data, 1, group->rows / joined, NULL, width, width};
    kernels->scan_columns(scan, &wide, column_centres, columns);

    wide.data += wide.rows * width * td_dtype_size(wide.dtype);
    wide.rows = 1;
    wide.width = group->rows % joined * group->width;
    kernels->scan_columns(scan, &wide, column_centres, columns);

    td_cell_block parts = {TD_FLOAT64, (const char *)columns, 1,           joined,
                           NULL,       group->width,          group->width};
    kernels->scan_columns(td_scan_joiner(scan), &parts, NULL, results);
}

void td_scan_block(td_scan scan, const td_cell_block *block, const double *centres, double *results)
{
    const td_kernels *kernels = td_kernels_chosen();
    if (block->stride == 1) {
        kernels->scan_runs(scan, block, centres, results);
        return;
    }
    size_t width = block->width, pitch = block->stride * td_dtype_size(block->dtype);
    size_t joined = (size_t)STRIP >> __builtin_ctzll(width | STRIP);
    bool can_join = joined > 1 && width < NARROW && width == block->stride;
    fill(results, block->groups * width, td_scan_identity(scan));
    td_cell_block group = {
        .dtype = block->dtype, .groups = 1, .width = width, .stride = block->stride};
    for (size_t i = 0; i < block->groups; i++) {
        const double *group_centres = centres ? centres + i * width : NULL;
        group.data = block->data + td_cell_block_first_row(block, i) * pitch;
        group.rows = td_cell_block_row_count(block, i);
        if (can_join && group.rows >= 4 * joined) {
            scan_joined_rows(scan, &group, joined, group_centres, results + i * width);
        } else {
            kernels->scan_columns(scan, &group, group_centres, results + i * width);
        }
    }
}

double td_scan_reals(td_scan scan, const double *values, size_t count)
{
    double results[TD_LANES];
    td_cell_block run = {TD_FLOAT64, (const char *)values, 1, count, NULL, 1, 1};
    td_kernels_chosen()->scan_runs(scan, &run, NULL, results);
    return results[0];
}

#ifndef TD_QUERY_SCAN_H
#define TD_QUERY_SCAN_H

#include "query/kernels.h"

/* Sets a result for each cell of a float32 or float64 block, with the kernel that suits its shape.
 * `centres`, one for each cell, is only read by the scans that have them. */
void td_scan_block(td_scan scan, const td_cell_block *block, const double *centres,
                   double *results);

/* The same for one run of float64. */
double td_scan_reals(td_scan scan, const double *values, size_t count);

#endif

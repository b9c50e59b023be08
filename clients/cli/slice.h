/* Slices on the command line. */
#ifndef TD_CLI_SLICE_H
#define TD_CLI_SLICE_H

#include "base/error.h"
#include "base/str.h"
#include "tensor/stride.h"

/* START:STOP:STEP, with any part left out, or one index. */
td_code parse_slice(const char *text, td_slice *parsed, td_error *err);

/* The slice of `count` rows from index `first` on. They are a part of a td_stride. */
td_slice slice_from(int64_t first, int64_t count, int64_t step);

#endif

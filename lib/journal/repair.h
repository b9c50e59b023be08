/* Checking and repairing a data directory that no daemon is using. */
#ifndef TD_JOURNAL_REPAIR_H
#define TD_JOURNAL_REPAIR_H

#include "journal/recover.h"

/* Changes nothing. It reports all damage, and then fails with `io` and a summary. */
td_code td_check_path(const char *path, const td_limits *limits, td_reporter report, td_error *err);

/* Opens the directory for td_repair. */
td_code td_repair_path(const char *path, const td_limits *limits, td_reporter report,
                       td_error *err);

#endif

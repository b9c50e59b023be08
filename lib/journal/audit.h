/* What a check and a repair share: a store to replay a directory into, and a look at its rows. */
#ifndef TD_JOURNAL_AUDIT_H
#define TD_JOURNAL_AUDIT_H

#include "journal/bounded.h"
#include "store/mend.h"

typedef struct td_audit {
    td_recovery recovery;
    td_file_list listing;
    td_budget budget;
    td_bounded bounded;
    bool keeps_files; /* those that the replay has spilled to */
    td_inspection rows;
} td_audit;

/* Fails if the directory is missing. Here and below, `verb` says what it is wanted for. */
td_code td_audit_find(const char *path, const char *verb, td_error *err);

/* The store has its rows under `data_dir`. Only an audit that has begun is ended. */
td_code td_audit_begin(td_audit *audit, const td_directory *directory, const char *data_dir,
                       const td_limits *limits, td_reporter report, const char *verb,
                       td_error *err);
void td_audit_end(td_audit *audit);

/* After the replay. Reports each loss, and leaves the totals in `rows`. */
td_code td_audit_rows(td_audit *audit, bool mends, td_error *err);

#endif

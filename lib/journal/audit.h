/* What a check and a repair share: a store to replay a directory into, and a look at its rows. */
#ifndef TD_JOURNAL_AUDIT_H
#define TD_JOURNAL_AUDIT_H

#include "journal/recover.h"
#include "store/mend.h"

typedef struct td_audit {
    td_recovery recovery;
    td_listing listing;
    td_budget budget;
    td_inspection rows;
} td_audit;

/* `verb` says what it is for, in errors. Only one that has begun is ended. */
td_code td_audit_find(const char *path, const char *verb, td_error *err);
td_code td_audit_begin(td_audit *audit, const td_directory *directory, const td_limits *limits,
                       td_reporter report, const char *verb, td_error *err);
void td_audit_end(td_audit *audit);

/* After the replay. Reports each loss, and leaves the totals in `rows`. */
td_code td_audit_rows(td_audit *audit, bool mends, td_error *err);

#endif

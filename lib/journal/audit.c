#include "journal/audit.h"

#include <inttypes.h>
#include <unistd.h>

td_code td_audit_find(const char *path, const char *verb, td_error *err)
{
    return access(path, F_OK) == 0
               ? TD_OK
               : td_fail(err, TD_ERR_NOT_FOUND, "cannot %s %s: %s", verb, path, strerror(errno));
}

td_code td_audit_begin(td_audit *audit, const td_directory *directory, const char *data_dir,
                       const td_limits *limits, td_reporter report, const char *verb, td_error *err)
{
    *audit = (td_audit){.recovery = {.directory = directory, .report = report},
                        .budget.limit = SIZE_MAX / 2};
    TD_TRY(td_directory_list(directory, &audit->listing, err));
    td_store_config config = {
        .limits = *limits, .budget = &audit->budget, .data_dir = data_dir, .persist = true};
    td_code code = audit->listing.count ? td_store_open(&config, &audit->recovery.store, err)
                                        : td_fail(err, TD_ERR_NOT_FOUND, "%s has no journal to %s",
                                                  directory->path, verb);
    if (code != TD_OK) {
        td_file_list_free(&audit->listing);
    }
    return code;
}

void td_audit_end(td_audit *audit)
{
    td_bounded_end(&audit->bounded, audit->keeps_files);
    td_store_close(audit->recovery.store);
    td_file_list_free(&audit->listing);
}

static void report_loss(void *context, td_str name, const td_loss *loss)
{
    const td_audit *audit = context;
    td_error cause;
    if (loss->file) {
        td_error_set(&cause, TD_ERR_IO, "%s is %s", td_disk_name_of(loss->file).text,
                     loss->missing ? "missing" : "damaged");
    } else {
        td_error_set(&cause, TD_ERR_IO, " lacks what the journal says of it");
    }
    audit->recovery.report(
        "%s/" TD_ROWS_FOLDER "/%s: %.*s %s %" PRId64 " rows, at positions %" PRId64 " to %" PRId64,
        audit->recovery.directory->path, cause.message, (int)name.size, name.data,
        audit->rows.mends ? "loses" : "cannot read", loss->rows.stop - loss->rows.start,
        loss->rows.start, loss->rows.stop - 1);
}

td_code td_audit_rows(td_audit *audit, bool mends, td_error *err)
{
    audit->rows = (td_inspection){.mends = mends, .context = audit, .on_loss = report_loss};
    return td_store_inspect(audit->recovery.store, &audit->rows, err);
}

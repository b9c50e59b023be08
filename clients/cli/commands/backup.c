/* backup. */
#include "client/backup.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/terminal.h"

td_code run_backup(session *self, td_error *err)
{
    td_backup_report report;
    TD_TRY(session_connect(self, err));
    TD_TRY(td_client_backup(self->client, self->args->words[0], &report, err));
    if (self->json) {
        printf("{\"files\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"copied\": %" PRIu64 "}\n",
               report.files, report.bytes, report.copied);
    } else {
        printf("backed up %s to ", format_bytes((double)report.bytes).text);
        write_text(stdout, subject(self));
        printf("; %s was new\n", format_bytes((double)report.copied).text);
    }
    return TD_OK;
}

#include "daemon/calls/commit.h"

#include "daemon/durability/backups.h"
#include "daemon/log.h"

td_code td_commit_ends_backup(td_server *server, td_change *change, td_error *err)
{
    if (!server->durability || !td_change_alters_data(change) || !td_change_is_journalled(change)) {
        return TD_OK;
    }
    if (td_directory_unmark_backup(server->durability, err) != TD_OK) {
        td_change_abandon(change);
        return err->code;
    }
    td_log("%s has been written to, so it is a backup no more", server->config->data_dir);
    server->serves_backup = false;
    return TD_OK;
}

#include "daemon/net/admission.h"

#include <fcntl.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS 16 /* for the journal's files, and for visitors */
#define CONNECTION_SIZE (16 * TD_KIB)

/* The kernel hands out the lowest free number, so a high one shows that few are left. */
td_code td_admission_check(td_server *server, int fd, td_error *err)
{
    if (fd < 0 || (size_t)fd + SPARE_DESCRIPTORS >= server->descriptor_limit) {
        return td_fail_limit(err, "descriptors", server->descriptor_limit, TD_NOT_KNOWN,
                             "too many connections for the daemon's limit of %zu descriptors",
                             server->descriptor_limit);
    }
    if (!td_budget_fits(&server->admitted, CONNECTION_SIZE)) {
        td_error_set_memory(err);
        return td_error_prefix(err, "too many connections");
    }
    return TD_OK;
}

void td_visit_begin(td_connection *connection)
{
    td_list_push(&connection->server->visitors, &connection->visitor_link);
    connection->server->visitor_count++;
}

void td_visit_end(td_connection *connection)
{
    connection->server->visitor_count -= td_connection_is_visitor(connection);
    td_list_remove(&connection->visitor_link);
}

td_code td_visitor_promote(td_connection *connection, td_error *err)
{
    int lowest_free = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
    if (lowest_free >= 0) {
        close(lowest_free);
    }
    TD_TRY(td_admission_check(connection->server, lowest_free, err));
    td_visit_end(connection);
    connection->budget.headroom = connection->server->work.headroom;
    return TD_OK;
}

bool td_visitor_may_call(const td_method *method)
{
    return !(method->flags & TD_WAITS) &&
           (method->resend == TD_RESEND_FREELY || method->flags & TD_ONLY_REMOVES ||
            method->id == TD_METHOD_SHUTDOWN || method->id == TD_METHOD_RETIRE);
}

#include "daemon/calls/deleting.h"

#include <math.h>

#include "daemon/calls/waiting.h"
#include "store/delete_run.h"

/* A failing disk needs the room now, and a stop has no more turns. */
td_code td_deleting_prepare(td_server *server, td_change *change, td_str run, td_error *err)
{
    bool at_once = server->stopping || (server->durability &&
                                        td_durability_state(server->durability) == TD_DISK_FAILING);
    return (at_once ? td_prepare_delete_run : td_prepare_delete_run_in_steps)(change, run, err);
}

static void end(td_server *server)
{
    uv_idle_stop(&server->deleting);
    server->is_deleting = false;
    td_condition_signal(&server->room, &server->signalled);
    if (server->deleter) {
        server->deleter->storing = false;
        td_connection_touch(server->deleter);
        td_connection_release(server->deleter);
        server->deleter = NULL;
    }
}

static void take_step(uv_idle_t *handle)
{
    td_server *server = handle->loop->data;
    if (!td_store_free_doomed(server->store)) {
        end(server);
        if (server->durability) {
            td_durability_note_freed(server->durability);
        }
    }
}

void td_deleting_go_on(td_server *server, td_connection *deleter)
{
    if (server->is_deleting || !td_store_doomed_run(server->store).data) {
        return;
    }
    server->is_deleting = true;
    server->deleter = deleter;
    if (deleter) {
        deleter->storing = true;
        deleter->references++;
    }
    uv_idle_start(&server->deleting, take_step);
}

void td_deleting_finish(td_server *server)
{
    if (server->is_deleting) {
        while (td_store_free_doomed(server->store)) {
        }
        end(server);
    }
}

/* Whether they are the same, or one leads through the other. */
static bool overlap(td_str a, td_str b)
{
    td_str shorter = a.size < b.size ? a : b, longer = a.size < b.size ? b : a;
    return td_str_equal(shorter, (td_str){longer.data, shorter.size}) &&
           (longer.size == shorter.size || longer.data[shorter.size] == '/');
}

static bool could_see(const td_call *call, td_str run)
{
    const td_method *method = call->method;
    for (size_t i = 0; i < td_method_argument_count(method); i++) {
        if (method->arguments[i].type == TD_AS_NAME && overlap(call->arguments[i].text, run)) {
            return true;
        }
    }
    return method->id == TD_METHOD_LIST || method->id == TD_METHOD_RUNS ||
           method->id == TD_METHOD_CHANGES || method->id == TD_METHOD_STATS;
}

/* A call that was waiting already hears of each metric as it goes. Deletions take turns. */
bool td_deleting_delays(td_call *call)
{
    td_str run = td_store_doomed_run(call->store);
    if (call->retry ||
        !(call->method->id == TD_METHOD_DELETE_RUN || (run.data && could_see(call, run)))) {
        return false;
    }
    td_call_hold_back(call, &call->server->room, INFINITY);
    return true;
}

/* The life of a connection's parcel (net/parcel.h). */
#include "daemon/calls/jobs.h"
#include "daemon/methods/methods.h"
#include "daemon/net/parcel.h"

#define PART_SIZE (4 * TD_MIB)

typedef struct opening {
    td_job job;
    td_connection *connection;
    td_workspace *workspace; /* which has the response */
} opening;

static void prepare_pages(td_job *job, size_t part)
{
    td_slab_prepare(((opening *)job)->connection->parcel->slab, part, job->part_count);
}

static void respond(td_job *job)
{
    opening *self = (opening *)job; /* which lives in its workspace */
    td_connection *connection = self->connection;
    connection->storing = false;
    td_connection_add_workspace(connection, self->workspace);
    td_connection_release(connection);
}

static td_code pack_response(td_call *call, const td_parcel *parcel, td_error *err)
{
    td_workspace *workspace = call->server->workspace;
    td_packer packer;
    TD_TRY(td_workspace_send_descriptor(workspace, parcel->slab->fd, err));
    td_workspace_start_packing(workspace, &packer, call->limits->max_message);
    td_pack_response(&packer, call->id);
    td_pack_nil(&packer);
    return td_workspace_finish_packing(workspace, &packer, err);
}

td_code td_answer_open_parcel(td_call *call, td_error *err)
{
    td_connection *connection = call->connection;
    td_parcel *parcel = NULL;
    TD_TRY(td_answer_close_parcel(call, err));
    if (call->notification || td_connection_descriptor_room(connection) != TD_DESCRIPTORS_MAX) {
        return td_fail(err, TD_ERR_INVALID,
                       "a parcel needs a request, on a connection that has asked for mapped "
                       "results and has no descriptor unread");
    }
    opening *self = td_arena_zeroed(call->arena, 1, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    TD_TRY(td_parcel_new(call->server, (size_t)call->arguments[0].integer, &parcel, err));
    if (pack_response(call, parcel, err) != TD_OK ||
        td_call_take_workspace(call, &self->workspace, err) != TD_OK) {
        td_parcel_free(parcel);
        return err->code;
    }
    self->job = (td_job){.part_count = 1 + parcel->slab->size / PART_SIZE,
                         .run_part = prepare_pages,
                         .done = respond};
    self->connection = connection;
    connection->parcel = parcel;
    connection->storing = true;
    connection->references++;
    call->state = TD_CALL_HANDED_ON;
    td_job_start(call->server, &self->job);
    return TD_OK;
}

td_code td_answer_seal_parcel(td_call *call, td_error *err)
{
    return call->connection->parcel ? td_parcel_seal(call->connection->parcel, err)
                                    : td_fail(err, TD_ERR_INVALID, "no parcel is open");
}

td_code td_answer_close_parcel(td_call *call, td_error *err)
{
    (void)err;
    td_parcel_free(call->connection->parcel);
    call->connection->parcel = NULL;
    return TD_OK;
}

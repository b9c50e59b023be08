#include "daemon/calls/query.h"

#include "daemon/calls/jobs.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/readers.h"
#include "daemon/calls/refuse.h"
#include "daemon/calls/timing.h"
#include "protocol/trays.h"
#include "store/reload.h"

#define SMALL_RESULT (16 * TD_KIB)  /* goes straight into the outbox */
#define COST_PER_PICK (16 * TD_KIB) /* of reading one row at rest on its own */
#define COST_PER_ITEM 64            /* of packing one number or string, in bytes copied */
#define QUICK_TO_TRAY (4 * TD_MIB)  /* copied to pages that are there already */

/* Only a read can be asked for again, should its descriptors not reach the client. And a slab that
 * has been sent counts against no limit, so a client that does not read must not get a second. */
static bool may_use_slabs(td_call *call)
{
    return !td_method_needs_response(call->method) &&
           td_connection_descriptor_room(call->connection) == TD_DESCRIPTORS_MAX;
}

void *td_query_new(td_call *call, size_t size)
{
    td_str name = call->arguments[0].text;
    td_query *query = td_arena_zeroed(call->arena, 1, size);
    name.data = td_arena_copy(call->arena, name.data, name.size);
    if (!query || !name.data) {
        return NULL;
    }
    query->arena = call->arena;
    query->max_size = call->limits->max_message;
    query->plain = td_option_flag(&call->options, TD_OPT_PLAIN, false);
    query->name = name;
    if (!query->plain && may_use_slabs(call)) {
        td_workspace_use_slabs(call->server->workspace, call->server->descriptor_limit / 4 * 3);
    }
    if (!query->plain && td_method_uses_trays(call->method)) {
        td_workspace_use_tray(call->server->workspace, call->connection->trays);
    }
    return query;
}

td_code td_query_hold(td_call *call, td_query *query, td_entry *entry, int64_t first, int64_t end,
                      int64_t picks, td_error *err)
{
    td_hold *hold = &call->server->workspace->hold;
    td_member_keys fields;
    TD_TRY(td_call_member_keys(call, TD_OPT_FIELDS, &fields, err));
    TD_TRY(td_entry_hold(entry, first, end, call->arena, hold, err));
    query->source = &hold->source;
    double cost = td_source_needs_disk(query->source)
                      ? TD_MIN((double)td_source_size(query->source), (double)picks * COST_PER_PICK)
                      : 0;
    td_entry_note_read(entry, call->server->now, (size_t)cost);
    return td_source_select(query->source, fields, call->arena, err) == TD_OK
               ? TD_OK
               : td_call_blame(call, err);
}

td_code td_query_load_rows(td_query *query, td_error *err)
{
    return td_source_read(query->source, query->fetch, query->arena, &query->result, err);
}

bool td_query_may_share_files(td_call *call, const td_query *query)
{
    return !query->plain && call->connection->wants_files &&
           td_connection_descriptor_room(call->connection) == TD_DESCRIPTORS_MAX;
}

void td_query_pack_members(td_packer *packer, const td_query *query)
{
    td_query_pack_members_and(packer, query, 0);
}

void td_query_pack_members_and(td_packer *packer, const td_query *query, size_t more)
{
    td_pack_map(packer, query->result.count + more);
    for (size_t i = 0; i < query->result.count; i++) {
        td_pack_str(packer, query->result.names[i]);
        td_pack_value(packer, &query->result.members[i], query->plain);
    }
}

static void pack_result(td_packer *packer, const td_query *query)
{
    if (query->pack) {
        query->pack(packer, query);
    } else {
        td_pack_value(packer, &query->result, query->plain);
    }
}

/* Numeric data that is packed whole costs nothing, since it is sent from where it lies. */
static double packing_cost(const td_value *value, bool plain)
{
    double cost = 0;
    if (value->structure != TD_ARRAY) {
        for (size_t i = 0; i < value->count; i++) {
            cost += packing_cost(&value->members[i], plain);
        }
        return cost;
    }
    const td_array *array = &value->array;
    for (int k = 0; k < array->split_count; k++) {
        cost += (double)array->splits[k].count * (plain ? COST_PER_ITEM : 16);
    }
    bool text = td_dtype_is_text(array->dtype);
    double lists = 1; /* even an array with no elements may have many */
    for (int k = 0; plain && k + 1 < array->rank && array->dims[k] > 0; k++) {
        lists *= (double)array->dims[k];
    }
    cost += plain || text ? ((double)array->count + lists) * COST_PER_ITEM : 0;
    return cost + (text ? (double)td_array_data_size(array) : 0);
}

static td_code blame_buffer(const td_query *query, td_error *err)
{
    return td_error_prefix(err, "\"%.*s\"", TD_STR_ARG(query->name));
}

/* A reduction's parts have run. */
static td_code compute(td_query *query, td_error *err)
{
    td_code code = query->reduction ? td_reduction_finish(query->reduction, &query->result, err)
                   : query->compute ? query->compute(query, err)
                                    : TD_OK;
    query->reduction = NULL;
    query->compute = NULL;
    return code == TD_OK ? TD_OK : blame_buffer(query, err);
}

static td_code pack_workspace(td_query *query, uint32_t id, td_workspace *workspace, td_error *err)
{
    td_packer packer;
    td_workspace_start_packing(workspace, &packer, query->max_size);
    td_pack_response(&packer, id);
    pack_result(&packer, query);
    return td_workspace_finish_packing(workspace, &packer, err) == TD_OK ? TD_OK
                                                                         : blame_buffer(query, err);
}

static void share_result(td_query *query, td_connection *connection, td_workspace *workspace)
{
    if (!query->plain && !connection->closed) {
        td_workspace_share(workspace, &query->result, td_connection_descriptor_room(connection),
                           connection->wants_bundles);
    }
}

typedef struct query_job {
    td_job job;
    td_read_job reading;
    td_query *query;
    td_workspace *workspace;
    td_connection *connection;
    td_message request;
    td_stopwatch stopwatch;
    td_undo *undo;
    bool in_order; /* the connection's later requests wait for it */
    bool packed;
    td_error error;
} query_job;

static void run_part(td_job *job, size_t part)
{
    query_job *self = (query_job *)job;
    if (self->workspace->slabs) {
        td_slab_prepare(self->workspace->slabs, part, job->part_count);
    }
    td_reduction_run_part(self->query->reduction, part);
}

static void finish(td_job *job)
{
    query_job *self = (query_job *)job;
    td_query *query = self->query;
    if (compute(query, &self->error) == TD_OK && !td_arena_is_unwanted(query->arena) &&
        packing_cost(&query->result, query->plain) >= TD_JOB_LEAST_COST) {
        pack_workspace(query, self->request.id, self->workspace, &self->error);
        self->packed = true;
    }
}

static void done(td_job *job)
{
    query_job *self = (query_job *)job; /* which lives in its workspace */
    td_connection *connection = self->connection;
    connection->busy &= !self->in_order;
    bool wanted = !connection->gone; /* or else the result may be unfinished */
    if (wanted && self->error.code == TD_OK && !self->packed) {
        share_result(self->query, connection, self->workspace);
        pack_workspace(self->query, self->request.id, self->workspace, &self->error);
    }
    td_stopwatch_stop(&self->stopwatch, connection);
    if (self->error.code != TD_OK && self->undo) {
        self->undo->run(self->undo, connection->server);
    }
    if (wanted && self->error.code != TD_OK) {
        td_call_refuse(connection, &self->request, &self->error);
    }
    if (wanted && self->error.code == TD_OK && self->request.type == TD_REQUEST) {
        td_connection_add_workspace(connection, self->workspace);
    } else {
        td_workspace_free(self->workspace);
    }
    td_connection_touch(connection);
    td_connection_release(connection);
}

static void start_parts(query_job *self)
{
    td_query *query = self->query;
    self->job.part_count = query->reduction ? td_reduction_part_count(query->reduction) : 0;
    td_job_start(self->connection->server, &self->job);
}

static td_code load(td_query *query, td_error *err)
{
    return !query->load || query->load(query, err) == TD_OK ? TD_OK : blame_buffer(query, err);
}

static void run_all_parts(td_query *query)
{
    for (size_t i = 0; query->reduction && i < td_reduction_part_count(query->reduction); i++) {
        td_reduction_run_part(query->reduction, i);
    }
}

/* Only a large reduction is worth the pool, whose threads share it. */
static void read_from_disk(td_read_job *job)
{
    query_job *self = TD_OWNER(job, query_job, reading);
    td_query *query = self->query;
    if (!td_arena_is_unwanted(query->arena) && load(query, &self->error) == TD_OK &&
        !(query->reduction && query->cost >= TD_JOB_LEAST_COST)) {
        run_all_parts(query);
        finish(&self->job);
    }
    td_fetch_pause(query->fetch);
}

static void on_read(td_read_job *job)
{
    query_job *self = TD_OWNER(job, query_job, reading);
    if (self->error.code == TD_OK && self->query->reduction) {
        start_parts(self);
    } else {
        done(&self->job);
    }
}

/* With a fetch, a result that memory has no room for goes to a file. */
static td_code add_fetch(td_call *call, td_query *query, bool from_disk, td_error *err)
{
    td_workspace *workspace = call->server->workspace;
    workspace->store = call->store;
    if (!(query->fetch = workspace->fetch = td_store_fetch(call->store, call->arena))) {
        return td_fail_memory(err);
    }
    if (!from_disk) {
        call->arena->overflow_size = SIZE_MAX;
        return TD_OK;
    }
    if (call->method->flags & TD_PAGED_READ) {
        query->fetch->max_size = query->max_size;
        query->fetch->will_share = td_query_may_share_files(call, query);
    }
    return td_readers_prepare(call->server, err);
}

static td_code hand_on(td_call *call, td_query *query, bool from_disk, td_error *err)
{
    query_job *self = td_arena_zeroed(call->arena, 1, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    if (from_disk || (call->server->durability && query->compute)) {
        TD_TRY(add_fetch(call, query, from_disk, err));
    }
    TD_TRY(td_call_take_workspace(call, &self->workspace, err));
    self->job.run_part = run_part;
    self->job.finish = finish;
    self->job.done = done;
    self->job.unwanted = self->workspace->arena.unwanted = &call->connection->gone;
    self->reading = (td_read_job){.run = read_from_disk, .done = on_read};
    self->query = query;
    self->undo = call->undo;
    self->stopwatch = td_stopwatch_take(call);
    self->connection = call->connection;
    self->request = (td_message){
        .type = call->notification ? TD_NOTIFICATION : TD_REQUEST, .has_id = true, .id = call->id};
    self->in_order = !call->retry;
    call->connection->busy |= self->in_order;
    call->connection->references++;
    call->state = TD_CALL_HANDED_ON;
    if (from_disk) {
        td_readers_submit(call->server, &self->reading);
    } else {
        start_parts(self);
    }
    return TD_OK;
}

/* Waking the pool, and then the loop, would take as long as filling a tray. */
static bool is_quick(const td_query *query, const td_tray *tray)
{
    return query->cost < TD_JOB_LEAST_COST ||
           (query->cost <= QUICK_TO_TRAY && query->cost <= tray->warm + TD_JOB_LEAST_COST);
}

static bool has_small_response(const td_query *query, const td_workspace *workspace)
{
    return !workspace->slabs && td_value_size(&query->result) < SMALL_RESULT + workspace->tray.used;
}

td_code td_query_answer(td_call *call, td_query *query, td_error *err)
{
    td_workspace *workspace = call->server->workspace;
    if (query->source && td_source_needs_disk(query->source)) {
        return hand_on(call, query, true, err);
    }
    TD_TRY(load(query, err));
    bool may_use_pool = !(call->method->flags & TD_CONSUMES);
    bool computed = query->reduction || query->compute;
    if (computed && may_use_pool && !is_quick(query, &workspace->tray)) {
        return hand_on(call, query, false, err);
    }
    run_all_parts(query);
    TD_TRY(compute(query, err));

    double cost = packing_cost(&query->result, query->plain);
    if (cost < TD_JOB_LEAST_COST && has_small_response(query, workspace)) {
        td_packer *packer = td_call_reply(call);
        td_workspace_pack_to_tray(workspace, packer);
        pack_result(packer, query);
        return TD_OK;
    }
    share_result(query, call->connection, workspace);
    if (may_use_pool && cost >= TD_JOB_LEAST_COST) {
        return hand_on(call, query, false, err);
    }
    call->state = TD_CALL_IN_WORKSPACE;
    return pack_workspace(query, call->id, workspace, err);
}

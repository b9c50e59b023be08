/* A client reads a backup's files piece by piece, and writes them itself. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "daemon/calls/readers.h"
#include "daemon/calls/refuse.h"
#include "daemon/calls/timing.h"
#include "daemon/durability/backups.h"
#include "daemon/methods/methods.h"
#include "disk/checksum.h"
#include "store/spill.h"

#define DEFAULT_LEASE 120
#define LONGEST_LEASE 3600

/* A local client shares the processors, and holds up writers for as long as a piece takes it. For
 * any other, each piece costs a round trip. */
#define LOCAL_PIECE (256 * TD_KIB)
#define REMOTE_PIECE TD_MIB
#define PIECES_IN_MEMORY 32

#define LISTED_AT_ONCE 1000
#define LISTED_SIZE 64 /* at most, for each file */

static size_t piece_size(const td_call *call)
{
    const td_limits *limits = call->limits;
    return TD_MIN(TD_MIN(limits->max_message / 2, limits->max_memory / PIECES_IN_MEMORY),
                  call->connection->local ? LOCAL_PIECE : REMOTE_PIECE);
}

static td_code check_has_files(const td_server *server, td_error *err)
{
    if (server->durability) {
        return TD_OK;
    }
    return td_fail(err, TD_ERR_INVALID, "this daemon takes no backup: %s",
                   server->config->read_only ? "it only reads its directory, so copy that"
                                             : "under --no-persist it keeps nothing on disk");
}

static td_code use_backup(td_call *call, td_backup **backup, td_error *err)
{
    TD_TRY(check_has_files(call->server, err));
    return td_backup_use(call->server->durability, call->connection->id, backup, err);
}

td_code td_answer_open_backup(td_call *call, td_error *err)
{
    td_server *server = call->server;
    td_backup *backup = NULL;
    double lease = td_option_number(&call->options, TD_OPT_LEASE, DEFAULT_LEASE);
    TD_TRY(check_has_files(server, err));
    if (lease > LONGEST_LEASE) {
        td_error_set(err, TD_ERR_INVALID, "expected at most %d seconds, got %g", LONGEST_LEASE,
                     lease);
        return td_option_blame(TD_OPT_LEASE, err);
    }
    TD_TRY(td_backup_open(server->durability, call->connection->id, lease, &server->held, &backup,
                          err));
    td_packer *packer = td_call_reply(call);
    td_pack_map(packer, 3);
    td_pack_text(td_pack_key(packer, "lineage"), td_backup_lineage(backup));
    td_pack_uint(td_pack_key(packer, "files"), td_backup_file_count(backup));
    td_pack_uint(td_pack_key(packer, "piece"), piece_size(call));
    return TD_OK;
}

td_code td_answer_list_backup(td_call *call, td_error *err)
{
    td_backup *backup = NULL;
    td_backup_file file;
    int64_t first = call->arguments[0].integer;
    TD_TRY(use_backup(call, &backup, err));
    TD_TRY(td_backup_describe(backup, first, &file, err));
    size_t count = TD_MIN(td_backup_file_count(backup) - (size_t)first,
                          TD_MIN(piece_size(call) / LISTED_SIZE, LISTED_AT_ONCE));
    td_packer *packer = td_call_reply(call);
    td_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        TD_TRY(td_backup_describe(backup, first + (int64_t)i, &file, err));
        td_pack_array(packer, 3);
        td_pack_text(packer, file.name);
        td_pack_uint(packer, file.size);
        td_pack_uint(packer, file.blocks);
    }
    return TD_OK;
}

/* It lives in its workspace, and needs nothing of the backup, which may end meanwhile. */
typedef struct reading {
    td_read_job job;
    td_connection *connection;
    td_workspace *workspace;
    td_message request;
    td_stopwatch stopwatch;
    td_backup_file file; /* with a descriptor of its own */
    uint64_t offset;
    size_t size;
    char *data;
    bool hashes;
    td_error error;
} reading;

static td_code read_piece(reading *self, td_error *err)
{
    const td_server *server = self->connection->server;
    const td_disk *disk = td_store_disk(server->store);
    td_backup_file *file = &self->file;
    TD_TRY(file->id ? td_disk_open(disk, file->id, O_RDONLY, &file->fd, err) : TD_OK);
    if (td_read_at(file->fd, self->data, self->size, self->offset)) {
        return TD_OK;
    }
    if (file->id && errno == ENODATA) {
        return td_disk_fail_damaged(disk, file->id, self->offset, err);
    }
    td_file_blame(file->id ? disk->path : server->config->data_dir, "read", file->name, err);
    return TD_ERR_IO;
}

static td_code pack_piece(reading *self, td_error *err)
{
    td_packer packer;
    td_workspace_start_packing(self->workspace, &packer, SIZE_MAX / 2);
    td_pack_response(&packer, self->request.id);
    if (self->hashes) {
        td_pack_uint(&packer, td_checksum_of(self->data, self->size));
    } else if (!packer.pack_data(&packer, self->data, self->size)) {
        td_pack_bin(&packer, self->data, self->size);
    }
    return td_workspace_finish_packing(self->workspace, &packer, err);
}

static void read_from_disk(td_read_job *job)
{
    reading *self = TD_OWNER(job, reading, job);
    if (read_piece(self, &self->error) == TD_OK) {
        pack_piece(self, &self->error);
    }
    if (self->file.fd >= 0) {
        close(self->file.fd);
    }
}

static void respond(td_read_job *job)
{
    reading *self = TD_OWNER(job, reading, job);
    td_connection *connection = self->connection;
    connection->busy = false;
    td_stopwatch_stop(&self->stopwatch, connection);
    if (self->error.code == TD_OK) {
        td_connection_add_workspace(connection, self->workspace);
    } else {
        td_call_refuse(connection, &self->request, &self->error);
        td_workspace_free(self->workspace);
    }
    td_connection_release(connection);
}

static td_code check_piece(const td_call *call, const td_backup_file *file, td_error *err)
{
    int64_t offset = call->arguments[1].integer, size = call->arguments[2].integer;
    size_t most = piece_size(call);
    if (call->notification) {
        return td_fail(err, TD_ERR_INVALID, "a backup is read by requests, not notifications");
    }
    if (offset < 0 || size < 0 || (uint64_t)offset + (uint64_t)size > file->size) {
        return td_fail(err, TD_ERR_RANGE,
                       "%s has %" PRIu64 " bytes, so not %" PRId64 " at offset %" PRId64,
                       file->name, file->size, size, offset);
    }
    if ((uint64_t)size > most) {
        return td_fail_limit(err, "piece", most, (size_t)size,
                             "expected a piece of at most %zu bytes, got %" PRId64, most, size);
    }
    return TD_OK;
}

static td_code start_reading(td_call *call, bool hashes, td_error *err)
{
    td_backup *backup = NULL;
    td_backup_file file;
    TD_TRY(use_backup(call, &backup, err));
    TD_TRY(td_backup_describe(backup, call->arguments[0].integer, &file, err));
    TD_TRY(check_piece(call, &file, err));
    TD_TRY(td_readers_prepare(call->server, err));
    td_backup_advance(backup, (size_t)call->arguments[0].integer);
    size_t size = (size_t)call->arguments[2].integer;
    reading *self = TD_ARENA_NEW(call->arena, reading, 1);
    char *data = td_arena_alloc(call->arena, size);
    if (!self || !data) {
        return td_fail_memory(err);
    }
    if (!file.id && (file.fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        return td_fail(err, TD_ERR_LIMIT, "no descriptor is free to read %s", file.name);
    }
    *self = (reading){.job = {.run = read_from_disk, .done = respond},
                      .connection = call->connection,
                      .request = {.type = TD_REQUEST, .has_id = true, .id = call->id},
                      .file = file,
                      .offset = (uint64_t)call->arguments[1].integer,
                      .size = size,
                      .data = data,
                      .hashes = hashes};
    if (td_call_take_workspace(call, &self->workspace, err) != TD_OK) {
        if (file.fd >= 0) {
            close(file.fd);
        }
        return err->code;
    }
    self->stopwatch = td_stopwatch_take(call);
    call->connection->busy = true;
    call->connection->references++;
    call->state = TD_CALL_HANDED_ON;
    td_readers_submit(call->server, &self->job);
    return TD_OK;
}

td_code td_answer_read_backup(td_call *call, td_error *err)
{
    return start_reading(call, false, err);
}

td_code td_answer_hash_backup(td_call *call, td_error *err)
{
    return start_reading(call, true, err);
}

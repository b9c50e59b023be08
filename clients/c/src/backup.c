/* Reads the daemon's files, but for the parts that the directory has already. A name alone does not
 * show that: after a restore or a power cut, a journal or column file goes on differently. */
#include "client/backup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/backup_dir.h"
#include "base/clock.h"
#include "base/files.h"
#include "client/args.h"
#include "client/backup_target.h"
#include "client/client.h"
#include "client/request.h"

/* Each try keeps what those before it copied. */
#define TRIES 3

#define LARGEST_PIECE (16 * TD_MIB)

/* Between two syncs, so that none outlasts the lease, or holds up others who use that disk. */
#define UNSYNCED (32 * TD_MIB)

#define CHECK_SIZE sizeof(uint64_t)

/* Of a snapshot, this much has its random salt. */
#define SNAPSHOT_START 512

typedef struct backing_up {
    td_wait wait;
    td_target target;
    td_bytes listed; /* of td_listed_file */
    size_t piece;
    char *held; /* room for a piece */
    uint64_t copied;
} backing_up;

static td_code ask(backing_up *self, const char *method, const td_arg *args, td_reply **reply,
                   td_error *err)
{
    td_draft *draft = NULL;
    TD_TRY(td_wait_check(&self->wait, td_monotonic_time(), err));
    TD_TRY(td_draft_of_args(self->wait.client, method, args, NULL, NULL, &draft, err));
    return td_request_and_end(draft, &self->wait, (td_answer){.reply = reply}, err);
}

static td_code ask_of_piece(backing_up *self, const char *method, const td_listed_file *file,
                            uint64_t offset, size_t size, td_reply **reply, td_error *err)
{
    return ask(self, method,
               TD_ARGS(td_int(NULL, file->index), td_uint(NULL, offset), td_uint(NULL, size)),
               reply, err);
}

static td_code fail_answer(const char *method, td_error *err)
{
    return td_fail(err, TD_ERR_PROTOCOL, "the daemon's answer to %s makes no sense", method);
}

/* Leaves the name empty if the item does not fit. */
static void read_name(const td_item *item, char *name, size_t room)
{
    size_t size = 0;
    const char *text = td_item_text(item, &size);
    memset(name, 0, room);
    if (text && size < room) {
        memcpy(name, text, size);
    }
}

static td_code add_listed(backing_up *self, const td_item *item, td_error *err)
{
    td_listed_file file = {.index = (int64_t)TD_ITEM_COUNT(self->listed, td_listed_file),
                           .size = td_item_uint(td_item_at(item, 1)),
                           .blocks = td_item_uint(td_item_at(item, 2))};
    read_name(td_item_at(item, 0), file.name, sizeof file.name);
    file.kind = td_data_kind_of(file.name); /* so no name leads out of the directory */
    if (file.kind == TD_NOT_DATA || file.blocks > file.size / (TD_BLOCK_SIZE + CHECK_SIZE)) {
        return fail_answer("list_backup", err);
    }
    return td_bytes_append(&self->listed, &file, sizeof file) ? TD_OK : td_fail_memory(err);
}

static td_code list_page(backing_up *self, td_error *err)
{
    td_reply *reply = NULL;
    size_t first = TD_ITEM_COUNT(self->listed, td_listed_file);
    TD_TRY(ask(self, "list_backup", TD_ARGS(td_uint(NULL, first)), &reply, err));
    const td_item *page = td_reply_root(reply);
    td_code code = td_item_count(page) ? TD_OK : fail_answer("list_backup", err);
    for (size_t i = 0; code == TD_OK && i < td_item_count(page); i++) {
        code = add_listed(self, td_item_at(page, i), err);
    }
    td_reply_release(reply);
    return code;
}

static td_code open_backup(backing_up *self, td_lineage *lineage, td_error *err)
{
    td_reply *reply = NULL;
    TD_TRY(ask(self, "open_backup", NULL, &reply, err));
    const td_item *opened = td_reply_root(reply);
    uint64_t count = td_item_uint(td_item_get(opened, "files"));
    self->piece = TD_MIN(td_item_uint(td_item_get(opened, "piece")), LARGEST_PIECE);
    self->piece -= self->piece % CHECK_SIZE;
    read_name(td_item_get(opened, "lineage"), lineage->name, sizeof lineage->name);
    td_reply_release(reply);
    if (count == 0 || self->piece == 0 || !td_is_lineage(lineage->name)) {
        return fail_answer("open_backup", err);
    }
    free(self->held);
    if (!(self->held = malloc(self->piece))) {
        return td_fail_memory(err);
    }
    for (self->listed.size = 0; TD_ITEM_COUNT(self->listed, td_listed_file) < count;) {
        TD_TRY(list_page(self, err));
    }
    return TD_OK;
}

static td_code sync_file(backing_up *self, const td_listed_file *file, int fd, td_error *err)
{
    return fdatasync(fd) == 0 ? TD_OK : td_target_fail(&self->target, "write", file->name, err);
}

static td_code write_piece(backing_up *self, const td_listed_file *file, int fd, td_str piece,
                           uint64_t offset, td_error *err)
{
    if (!td_write_at(fd, piece.data, piece.size, offset)) {
        return td_target_fail(&self->target, "write", file->name, err);
    }
    sync_file_range(fd, (off_t)offset, (off_t)piece.size, SYNC_FILE_RANGE_WRITE);
    return (offset + piece.size) / UNSYNCED == offset / UNSYNCED ? TD_OK
                                                                 : sync_file(self, file, fd, err);
}

/* A block that was never written has a check of 0. */
static size_t count_written(td_str checks)
{
    size_t size = 0;
    while (size < checks.size && memcmp(checks.data + size, &(uint64_t){0}, CHECK_SIZE) != 0) {
        size += CHECK_SIZE;
    }
    return size / CHECK_SIZE;
}

static td_code fetch_piece(backing_up *self, const td_listed_file *file, int fd, uint64_t offset,
                           size_t size, td_error *err)
{
    td_reply *reply = NULL;
    td_str piece = {0};
    TD_TRY(ask_of_piece(self, "read_backup", file, offset, size, &reply, err));
    piece.data = td_item_text(td_reply_root(reply), &piece.size);
    td_code code = TD_OK;
    if (piece.size != size) {
        code = fail_answer("read_backup", err);
    } else if (offset < file->blocks * CHECK_SIZE && count_written(piece) < size / CHECK_SIZE) {
        code = td_fail(err, TD_ERR_IO,
                       "the daemon's rows/%s has lost rows; restore it from a backup, delete what "
                       "it holds, or stop the daemon and run tensord --repair",
                       file->name);
    } else {
        code = write_piece(self, file, fd, piece, offset, err);
        self->copied += size;
    }
    td_reply_release(reply);
    return code;
}

/* It asks even for nothing, since the daemon knows no size for a file that it has lost. */
static td_code fetch(backing_up *self, const td_listed_file *file, int fd, uint64_t offset,
                     uint64_t end, td_error *err)
{
    do {
        size_t size = TD_MIN(end - offset, self->piece);
        TD_TRY(fetch_piece(self, file, fd, offset, size, err));
        offset += size;
    } while (offset < end);
    return TD_OK;
}

/* Whether the daemon's file has there what `held` starts with. */
static td_code compare(backing_up *self, const td_listed_file *file, uint64_t offset, size_t size,
                       bool *same, td_error *err)
{
    td_reply *reply = NULL;
    TD_TRY(ask_of_piece(self, "hash_backup", file, offset, size, &reply, err));
    *same = td_item_uint(td_reply_root(reply)) == XXH3_64bits(self->held, size);
    td_reply_release(reply);
    return TD_OK;
}

/* How far, up to `end`, the copy is like the daemon's file. One that cannot be read is not. */
static td_code measure_match(backing_up *self, const td_listed_file *file, int copy, uint64_t end,
                             uint64_t *matched, td_error *err)
{
    bool same = true;
    for (*matched = 0; same && *matched < end;) {
        size_t size = TD_MIN(end - *matched, self->piece);
        same = td_read_at(copy, self->held, size, *matched);
        TD_TRY(same ? compare(self, file, *matched, size, &same, err) : TD_OK);
        *matched += same ? size : 0;
    }
    return TD_OK;
}

static uint64_t size_of(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Of a file that is not a column's: how much of its start the copy can supply. */
static td_code measure_usable(backing_up *self, const td_listed_file *file, int copy,
                              uint64_t *usable, td_error *err)
{
    uint64_t size = TD_MIN(size_of(copy), file->size);
    if (file->kind == TD_JOURNAL_DATA) {
        return measure_match(self, file, copy, size, usable, err);
    }
    uint64_t start = file->kind == TD_SNAPSHOT_DATA ? TD_MIN(size, SNAPSHOT_START) : 0, matched = 0;
    TD_TRY(measure_match(self, file, copy, start, &matched, err));
    *usable = matched == start && size == file->size ? size : 0;
    return TD_OK;
}

static td_code write_whole(backing_up *self, const td_listed_file *file, int fd, int copy,
                           uint64_t usable, td_error *err)
{
    for (uint64_t offset = 0; offset < usable; offset += self->piece) {
        td_str piece = {self->held, TD_MIN(usable - offset, self->piece)};
        if (!td_read_at(copy, self->held, piece.size, offset)) {
            return td_target_fail(&self->target, "read", file->name, err);
        }
        TD_TRY(write_piece(self, file, fd, piece, offset, err));
    }
    TD_TRY(fetch(self, file, fd, usable, file->size, err));
    return td_target_name_draft(&self->target, fd, file->name, err);
}

/* A journal does not grow in place, since a part of its new end may name files that have gone. */
static td_code update_whole(backing_up *self, const td_listed_file *file, int copy, td_error *err)
{
    uint64_t usable = 0;
    TD_TRY(measure_usable(self, file, copy, &usable, err));
    /* A pack is shorter at the daemon only if it is damaged there. */
    if (copy >= 0 && usable == file->size &&
        (size_of(copy) == file->size || file->kind == TD_PACK_DATA)) {
        return TD_OK;
    }
    int fd = -1;
    TD_TRY(td_target_draft(&self->target, &fd, err));
    td_code code = write_whole(self, file, fd, copy, usable, err);
    close(fd);
    return code;
}

static uint64_t offset_of_block(const td_listed_file *file, uint64_t block)
{
    return file->size - (file->blocks - block) * TD_BLOCK_SIZE;
}

/* Blocks are synced before their checks are written, so the checks say what a copy has. */
static td_code extend_column(backing_up *self, const td_listed_file *file, int fd, uint64_t first,
                             td_error *err)
{
    for (uint64_t end = 0; first < file->blocks; first = end) {
        end = TD_MIN(first + UNSYNCED / TD_BLOCK_SIZE, file->blocks);
        TD_TRY(
            fetch(self, file, fd, offset_of_block(file, first), offset_of_block(file, end), err));
        TD_TRY(sync_file(self, file, fd, err));
        TD_TRY(fetch(self, file, fd, first * CHECK_SIZE, end * CHECK_SIZE, err));
    }
    return sync_file(self, file, fd, err); /* even if it was an interrupted backup that wrote all */
}

/* How many of the blocks the copy has. False if it was cut, or cannot be read. */
static bool count_blocks(backing_up *self, const td_listed_file *file, int copy, uint64_t *count)
{
    for (*count = 0; *count < file->blocks;) {
        size_t size = TD_MIN((file->blocks - *count) * CHECK_SIZE, self->piece);
        if (!td_read_at(copy, self->held, size, *count * CHECK_SIZE)) {
            return false;
        }
        size_t written = count_written((td_str){self->held, size});
        *count += written;
        if (written < size / CHECK_SIZE) {
            break;
        }
    }
    return size_of(copy) >= offset_of_block(file, *count);
}

static td_code update_column(backing_up *self, const td_listed_file *file, int copy, td_error *err)
{
    uint64_t count = 0, matched = 0;
    if (copy >= 0 && count_blocks(self, file, copy, &count)) {
        TD_TRY(measure_match(self, file, copy, count * CHECK_SIZE, &matched, err));
        if (matched == count * CHECK_SIZE) {
            return extend_column(self, file, copy, count, err);
        }
    }
    int fd = -1;
    TD_TRY(td_target_draft(&self->target, &fd, err));
    td_code code = td_target_name_draft(&self->target, fd, file->name, err);
    code = code == TD_OK ? extend_column(self, file, fd, 0, err) : code;
    close(fd);
    return code;
}

static td_code update(backing_up *self, const td_listed_file *file, td_error *err)
{
    int copy = -1;
    TD_TRY(td_target_find(&self->target, file, &copy, err));
    td_code code =
        (file->kind == TD_COLUMN_DATA ? update_column : update_whole)(self, file, copy, err);
    if (copy >= 0) {
        close(copy);
    }
    return code;
}

static td_code update_all(backing_up *self, td_backup_report *report, td_error *err)
{
    const td_listed_file *files = TD_ITEMS(self->listed, td_listed_file);
    *report = (td_backup_report){.files = TD_ITEM_COUNT(self->listed, td_listed_file)};
    TD_TRY(td_target_expect(&self->target, files, report->files, err));
    for (const td_listed_file *file = files; file < files + report->files; file++) {
        TD_TRY(update(self, file, err));
        report->bytes += file->blocks ? file->blocks * (TD_BLOCK_SIZE + CHECK_SIZE) : file->size;
    }
    td_link_retire(self->wait.link);
    report->copied = self->copied;
    return td_target_commit(&self->target, files, report->files, err);
}

static td_code try_once(backing_up *self, const char *path, td_backup_report *report, td_error *err)
{
    td_lineage lineage;
    TD_TRY(open_backup(self, &lineage, err));
    td_code code = td_target_open(&self->target, path, lineage.name, err);
    code = code == TD_OK ? update_all(self, report, err) : code;
    td_target_close(&self->target);
    return code;
}

td_code td_client_backup(td_client *client, const char *path, td_backup_report *report,
                         td_error *err)
{
    backing_up self = {.wait = td_wait_start(client, TD_WAIT)};
    TD_TRY(td_client_check_open(client, err));
    TD_TRY(td_feed_catch_up(&client->feed, &self.wait, err));
    td_link *link = self.wait.link = td_pool_take(client, TD_POOL_GENERAL);
    if (!link) {
        return td_fail_memory(err);
    }
    td_code code = TD_ERR_NOT_FOUND; /* the daemon has ended it, or has restarted */
    for (int tries = 0; code == TD_ERR_NOT_FOUND && tries < TRIES; tries++) {
        code = try_once(&self, path, report, err);
    }
    td_link_retire(link); /* which ends the backup in the daemon */
    td_link_become_new_writer(link);
    td_pool_return(link, TD_POOL_GENERAL);
    td_bytes_free(&self.listed);
    free(self.held);
    if (code == TD_ERR_NOT_FOUND) {
        err->code = TD_ERR_IO;
        return td_error_prefix(err, "gave up after %d tries", TRIES);
    }
    return code;
}

#include "journal/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/random.h"
#include "disk/checksum.h"

/* Room for the frames that follow a change but are no part of it. */
#define ROOM_FOR_MARKS (4 * TD_KIB)

/* So that the last of a disk is not taken a row at a time, in as many pieces. */
#define LEAST_STEP (64 * TD_KIB)

/* More is asked for while this much is left, so that a disk shows cramped before it refuses. */
#define LOOK_AHEAD (512 * TD_KIB)

#define GROWTH_MIN TD_MIB
#define GROWTH_MAX (16 * TD_MIB)

static td_file_name name_of(const td_outfile *file)
{
    return td_file_name_of(file->id, file->published ? "" : TD_UNFINISHED);
}

static td_code fail(const td_outfile *file, const char *verb, td_error *err)
{
    return td_directory_fail(file->directory, verb, name_of(file).text, err);
}

static td_code fail_for_good(td_outfile *file, const char *verb, td_error *err)
{
    fail(file, verb, &file->failure);
    *err = file->failure;
    return TD_ERR_IO;
}

static td_code open_file(td_outfile *file, int flags, td_budget *budget, td_error *err)
{
    file->reserve = (td_reserve){TD_DISK_RESERVE, TD_DISK_RESERVE};
    file->fd = openat(file->directory->fd, name_of(file).text, O_WRONLY | O_CLOEXEC | flags, 0600);
    if (file->fd < 0) {
        fail(file, "open", err);
        file->directory = NULL;
        return TD_ERR_IO;
    }
    if (!td_encoder_init(&file->staged, budget)) {
        td_outfile_close(file);
        return td_fail_memory(err);
    }
    return TD_OK;
}

td_code td_outfile_create(td_outfile *file, const td_directory *directory, td_file_id id,
                          td_budget *budget, td_error *err)
{
    *file = (td_outfile){.directory = directory, .id = id, .salt = td_random_seed()};
    TD_TRY(open_file(file, O_CREAT | O_TRUNC, budget, err));
    td_file_header header = td_file_header_make(id, file->salt);
    if (!td_write_pieces(file->fd, &(struct iovec){&header, sizeof header}, 1, 0)) {
        fail(file, "write", err);
        td_outfile_close(file);
        return TD_ERR_IO;
    }
    file->size = sizeof header;
    return TD_OK;
}

td_code td_outfile_resume(td_outfile *file, const td_directory *directory, td_file_id id,
                          uint64_t salt, uint64_t size, td_budget *budget, td_error *err)
{
    *file = (td_outfile){
        .directory = directory, .id = id, .published = true, .salt = salt, .size = size};
    return open_file(file, 0, budget, err);
}

td_code td_outfile_publish(td_outfile *file, td_error *err)
{
    TD_TRY(td_outfile_sync(file, err));
    /* A new journal's frames must not vouch for the one before, which is still being written. */
    file->synced = 0;
    int folder = file->directory->fd;
    if (renameat(folder, name_of(file).text, folder, td_file_name_of(file->id, "").text) != 0) {
        return fail(file, "rename", err);
    }
    file->published = true;
    return td_directory_sync(file->directory, err);
}

int td_outfile_detach(td_outfile *file)
{
    td_encoder_free(&file->staged);
    file->directory = NULL;
    return file->fd;
}

void td_outfile_close(td_outfile *file)
{
    if (!file->directory) {
        return;
    }
    if (!file->published) {
        td_directory_remove(file->directory, file->id, TD_UNFINISHED);
    }
    close(td_outfile_detach(file));
}

static td_code write_frame(td_outfile *file, td_frame_kind kind, td_error *err)
{
    if (TD_UNLIKELY(td_outfile_failed(file))) {
        td_encoder_reset(&file->staged);
        *err = file->failure;
        return TD_ERR_IO;
    }
    size_t size = td_encoder_size(&file->staged), count = 0;
    struct iovec *pieces = td_encoder_finish(&file->staged, &count);
    td_frame_header header = {.kind_and_size = (size - sizeof header) << 8 | kind,
                              .synced = file->synced};
    struct iovec first = pieces[0];
    pieces[0] =
        (struct iovec){(char *)first.iov_base + sizeof header, first.iov_len - sizeof header};
    header.body_check = td_checksum(pieces, count);
    header.check = td_frame_digest(&header, file->size) ^ file->salt;
    memcpy(first.iov_base, &header, sizeof header);
    pieces[0] = first;

    td_code code = TD_OK;
    if (td_write_pieces(file->fd, pieces, count, file->size)) {
        file->size += size;
    } else {
        code = fail_for_good(file, "write", err);
        /* Readers may see these changes while the daemon lives on. A frame of full length that
         * fails its checksum tells the next start so, where one cut short would pass for a kill's.
         */
        if (kind == TD_FRAME_EFFECTS) {
            TEMP_FAILURE_RETRY(ftruncate(file->fd, (off_t)(file->size + size)));
        }
    }
    td_encoder_reset(&file->staged);
    return code;
}

td_code td_outfile_flush(td_outfile *file, td_error *err)
{
    if (td_outfile_has_staged(file) || td_outfile_failed(file)) {
        return write_frame(file, TD_FRAME_EFFECTS, err);
    }
    return TD_OK;
}

td_code td_outfile_mark(td_outfile *file, td_frame_kind kind, td_error *err)
{
    TD_TRY(td_outfile_flush(file, err));
    if (kind == TD_FRAME_START) {
        const char *boot_id = file->directory->boot_id;
        td_encode_bytes(&file->staged, boot_id, strlen(boot_id));
    }
    return write_frame(file, kind, err);
}

td_code td_outfile_sync(td_outfile *file, td_error *err)
{
    TD_TRY(td_outfile_flush(file, err));
    if (fdatasync(file->fd) != 0) {
        return fail_for_good(file, "sync", err);
    }
    file->synced = file->size;
    return TD_OK;
}

/* `if_free` spares a disk that is too small from being filled by the attempt. Without it, the
 * attempt succeeds on a full disk where the file has the blocks already. */
static td_code allocate(td_outfile *file, uint64_t size, bool if_free, td_error *err)
{
    uint64_t start = TD_MAX(file->size, file->reserved), end = file->size + size;
    if (end <= start) {
        return TD_OK;
    }
    if (if_free) {
        td_space space = td_space_of(file->fd);
        uint64_t growth = td_round_up(end, LEAST_STEP) - start;
        if (space.free < growth) {
            errno = ENOSPC;
            return fail(file, "make room in", err);
        }
        if (!file->gate.admit ||
            file->gate.admit(file->gate.context, space, growth, err) == TD_OK) {
            end = start + growth;
        } else if (size > file->reserve.size) {
            return TD_ERR_IO;
        }
    }
    if (!td_space_allocate(file->fd, start, end)) {
        return fail(file, "make room in", err);
    }
    file->reserved = end;
    return TD_OK;
}

td_code td_outfile_reserve(td_outfile *file, uint64_t size, td_error *err)
{
    return allocate(file, size, true, err);
}

void td_outfile_release(td_outfile *file)
{
    /* What a failed write left has to stay. */
    if (ftruncate(file->fd, (off_t)TD_MAX(td_space_size(file->fd), file->size)) == 0) {
        file->reserved = file->size;
    }
}

void td_outfile_keep(td_outfile *file, uint64_t size)
{
    td_error ignored;
    if (td_outfile_room(file) > size) {
        td_outfile_release(file);
    }
    uint64_t within_reach = td_space_held(file->fd) + td_space_of(file->fd).free;
    size = TD_MIN(size, within_reach);
    /* Only trying finds a quota. */
    for (uint64_t cut = ROOM_FOR_MARKS;
         allocate(file, size, false, &ignored) != TD_OK && size > ROOM_FOR_MARKS;
         cut = TD_MIN(2 * cut, size / 2)) {
        size -= cut;
    }
}

/* For what is staged, and the reserve behind it. */
static uint64_t room_needed(const td_outfile *file)
{
    uint64_t size = td_encoder_size(&file->staged);
    return size + TD_MIN(file->reserve.size + size, file->reserve.most);
}

static td_code make_room(td_outfile *file, const td_change *change, td_error *err)
{
    uint64_t growth =
        TD_MAX(TD_MIN(TD_MIN(file->size / 4, file->gate.most_growth), GROWTH_MAX), GROWTH_MIN);
    td_error ignored;
    file->cramped =
        allocate(file, room_needed(file) + LOOK_AHEAD + growth, true, &ignored) != TD_OK;
    if (!file->cramped) {
        return TD_OK;
    }
    return td_change_only_frees(change)
               ? allocate(file, td_encoder_size(&file->staged) + ROOM_FOR_MARKS, false, err)
               : allocate(file, room_needed(file), true, err);
}

static td_code take_back(td_outfile *file, const td_encoder_extent *before, td_code code)
{
    file->staged.extent = *before;
    file->staged.failed = false;
    return code;
}

/* What is borrowed has to be written before its owner moves on. */
static td_code flush_if_due(td_outfile *file, td_error *err)
{
    const td_encoder_extent *extent = &file->staged.extent;
    return TD_UNLIKELY(extent->borrowed || extent->copied >= TD_FRAME_TARGET)
               ? td_outfile_flush(file, err)
               : TD_OK;
}

td_code td_outfile_stage(td_outfile *file, const td_change *change, td_error *err)
{
    td_encoder_extent before = file->staged.extent;
    for (const td_effect *effect = change->first; effect; effect = effect->next) {
        if (effect->journalled) {
            td_encode_effect(&file->staged, effect);
        }
    }
    if (TD_UNLIKELY(file->staged.failed)) {
        return take_back(file, &before, td_fail_memory(err));
    }
    if (TD_UNLIKELY(file->size + room_needed(file) + LOOK_AHEAD > file->reserved) &&
        make_room(file, change, err) != TD_OK) {
        return take_back(file, &before, TD_ERR_IO);
    }
    return flush_if_due(file, err);
}

td_code td_outfile_add(td_outfile *file, const td_effect *effect, td_error *err)
{
    td_encoder_extent before = file->staged.extent;
    td_encode_effect(&file->staged, effect);
    if (file->staged.failed) {
        return take_back(file, &before, td_fail_memory(err));
    }
    return flush_if_due(file, err);
}

#include "journal/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disk/checksum.h"

/* A multiple of any page size. */
#define WINDOW (4 * TD_MIB)

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* Linux 5.14 */
#endif

td_code td_reader_open(td_reader *reader, const td_directory *directory, td_file_id id,
                       td_error *err)
{
    *reader = (td_reader){.id = id, .directory = directory};
    td_file_name name = td_file_name_of(id, "");
    int fd = openat(directory->fd, name.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return td_directory_fail(directory, "open", name.text, err);
    }
    struct stat status;
    void *data = MAP_FAILED;
    if (fstat(fd, &status) == 0) {
        reader->size = (uint64_t)status.st_size;
        data = reader->size ? mmap(NULL, reader->size, PROT_READ, MAP_SHARED, fd, 0) : NULL;
    }
    td_code code =
        data == MAP_FAILED ? td_directory_fail(directory, "read", name.text, err) : TD_OK;
    close(fd);
    reader->data = data;
    if (code == TD_OK && data) {
        madvise(data, reader->size, MADV_SEQUENTIAL);
    }
    return code;
}

td_code td_reader_close(td_reader *reader, td_code code, td_error *err)
{
    if (reader->data) {
        munmap((void *)reader->data, reader->size);
    }
    if (reader->unreadable) {
        errno = EIO;
        return td_directory_fail(reader->directory, "read", td_file_name_of(reader->id, "").text,
                                 err);
    }
    return code;
}

/* Loading pages ahead is faster than faulting them in, and turns a bad sector into an error where
 * a fault would be SIGBUS. Dropping those behind keeps the file out of our resident size. */
static void slide_window(td_reader *reader, uint64_t start, uint64_t end)
{
    char *data = (char *)reader->data;
    start -= start % WINDOW;
    end = TD_MIN(td_round_up(end, WINDOW), reader->size);
    if (start > reader->dropped) {
        madvise(data + reader->dropped, start - reader->dropped, MADV_DONTNEED);
    }
    if (madvise(data + start, end - start, MADV_POPULATE_READ) != 0 && errno == EFAULT) {
        reader->unreadable = true;
    }
    reader->dropped = start;
    reader->loaded = end;
}

static bool load(td_reader *reader, uint64_t offset, uint64_t size)
{
    if (offset > reader->size || size > reader->size - offset) {
        return false;
    }
    if (reader->directory && (offset + size > reader->loaded || offset < reader->dropped)) {
        slide_window(reader, offset, offset + size);
    }
    return !reader->unreadable;
}

static td_header_state blame(td_header_state state, const char *problem, td_error *err)
{
    td_error_set(err, TD_ERR_IO, "%s", problem);
    return state;
}

td_header_state td_reader_check_header(td_reader *reader, td_error *err)
{
    td_file_header header;
    if (!load(reader, 0, sizeof header)) {
        return blame(TD_HEADER_CUT, "its header is cut short", err);
    }
    memcpy(&header, reader->data, sizeof header);
    bool has_known_check = false;
    for (uint32_t format = TD_FIRST_FORMAT; format <= TD_FORMAT; format++) {
        td_file_header expected = td_file_header_in(format, reader->id, header.salt);
        if (memcmp(&header, &expected, sizeof header) == 0) {
            reader->salt = header.salt;
            reader->format = format;
            return TD_HEADER_GOOD;
        }
        has_known_check |= header.check == expected.check;
    }
    if (memcmp(header.magic, TD_MAGIC, sizeof header.magic) != 0 || header.format <= TD_FORMAT) {
        return blame(TD_HEADER_DAMAGED, "its header is wrong, or is another file's", err);
    }
    td_error_set(err, TD_ERR_IO,
                 "it says format %" PRIu32 ", which is newer than format %d of this tensord",
                 header.format, TD_FORMAT);
    /* With the checksum of a format that we know, it is the number that has been damaged. */
    return has_known_check ? TD_HEADER_DAMAGED : TD_HEADER_NEWER;
}

td_code td_check_formats(const td_directory *directory, const td_file_list *listing, td_error *err)
{
    for (size_t i = 0; i < listing->count; i++) {
        td_reader reader;
        td_error problem;
        TD_TRY(td_reader_open(&reader, directory, listing->files[i], err));
        td_header_state state = td_reader_check_header(&reader, &problem);
        TD_TRY(td_reader_close(&reader, TD_OK, err));
        if (state == TD_HEADER_NEWER) {
            return td_fail(err, TD_ERR_IO,
                           "cannot read %s/%s: %s. Nothing was changed; upgrade tensord",
                           directory->path, td_file_name_of(reader.id, "").text, problem.message);
        }
    }
    return TD_OK;
}

static inline bool is_kind(td_frame_kind kind)
{
    return kind >= TD_FRAME_EFFECTS && kind <= TD_FRAME_END;
}

/* Whether the bytes at `offset` could be a frame's header, and under which salt. */
static inline bool peek(td_reader *reader, uint64_t offset, td_frame_header *header, uint64_t *salt)
{
    if (!load(reader, offset, sizeof *header)) {
        return false;
    }
    memcpy(header, reader->data + offset, sizeof *header);
    if (!is_kind(td_frame_kind_of(header)) || header->synced > offset) {
        return false;
    }
    *salt = header->check ^ td_frame_digest(header, offset);
    return true;
}

static uint64_t end_of(const td_frame_header *header, uint64_t offset)
{
    return offset + sizeof *header + td_frame_size_of(header);
}

bool td_reader_guess_salt(td_reader *reader)
{
    for (uint64_t offset = sizeof(td_file_header); offset < reader->size; offset++) {
        td_frame_header first, second;
        uint64_t salt = 0;
        /* A copy looks ahead, so that our own window stays where it is. */
        td_reader ahead = {.data = reader->data, .size = reader->size};
        if (peek(reader, offset, &first, &reader->salt) &&
            peek(&ahead, end_of(&first, offset), &second, &salt) && salt == reader->salt) {
            return true;
        }
    }
    return false;
}

bool td_reader_frame(td_reader *reader, uint64_t offset, td_frame *frame)
{
    td_frame_header header;
    uint64_t salt = 0;
    if (!peek(reader, offset, &header, &salt) || salt != reader->salt ||
        !load(reader, offset, end_of(&header, offset) - offset)) {
        return false;
    }
    td_str body = {reader->data + offset + sizeof header, td_frame_size_of(&header)};
    *frame = (td_frame){td_frame_kind_of(&header), header.synced, body, end_of(&header, offset)};
    return td_checksum_of(body.data, body.size) == header.body_check;
}

bool td_reader_ends_within_frame(td_reader *reader, uint64_t offset)
{
    td_frame_header header;
    uint64_t salt = 0;
    if (reader->size - offset < sizeof header) {
        return load(reader, offset, 1) && is_kind((td_frame_kind)(uint8_t)reader->data[offset]);
    }
    return peek(reader, offset, &header, &salt) && salt == reader->salt &&
           end_of(&header, offset) > reader->size;
}

uint64_t td_reader_find(td_reader *reader, uint64_t offset, td_frame *frame)
{
    for (; offset < reader->size && !reader->unreadable; offset++) {
        td_frame_header header;
        uint64_t salt = 0;
        if (peek(reader, offset, &header, &salt) && salt == reader->salt) {
            *frame = (td_frame){.kind = td_frame_kind_of(&header),
                                .synced = header.synced,
                                .end = TD_MIN(end_of(&header, offset), reader->size)};
            return offset;
        }
    }
    *frame = (td_frame){.end = reader->size};
    return reader->size;
}

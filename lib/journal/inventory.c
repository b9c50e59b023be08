#include "journal/inventory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct record {
    td_file_id id;
    uint64_t salt, size;
} record;

static const record *records_of(const td_inventory *inventory, size_t *count)
{
    *count = TD_ITEM_COUNT(inventory->records, record);
    return TD_ITEMS(inventory->records, record);
}

static record record_of(const td_outfile *file)
{
    return (record){file->id, file->salt, file->size};
}

typedef enum sight {
    GONE,
    UNKNOWN, /* as when descriptors have run out, which says nothing of the file */
    NOT_DATA,
    SEEN,
} sight;

static sight look(const td_directory *directory, td_file_id id, record *found)
{
    td_file_name name = td_file_name_of(id, "");
    struct stat status;
    if (fstatat(directory->fd, name.text, &status, 0) != 0) {
        return td_errno_says_gone() ? GONE : UNKNOWN;
    }
    int fd = openat(directory->fd, name.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        return td_errno_says_gone() ? GONE : UNKNOWN;
    }
    td_file_header header = {0};
    ssize_t size = pread(fd, &header, sizeof header, 0);
    close(fd);
    *found = (record){id, header.salt, (uint64_t)status.st_size};
    if (size < 0 && S_ISREG(status.st_mode)) {
        return UNKNOWN;
    }
    return size == sizeof header && memcmp(header.magic, TD_MAGIC, sizeof header.magic) == 0
               ? SEEN
               : NOT_DATA;
}

td_code td_inventory_take(td_inventory *inventory, const td_outfile *journal, td_error *err)
{
    td_file_list listing;
    TD_TRY(td_directory_list(journal->directory, &listing, err));
    bool kept = true;
    for (size_t i = 0; kept && i + 1 < listing.count; i++) {
        record found;
        kept = look(journal->directory, listing.files[i], &found) != SEEN ||
               td_bytes_append(&inventory->records, &found, sizeof found);
    }
    td_file_list_free(&listing);
    return kept ? TD_OK : td_fail_memory(err);
}

void td_inventory_free(td_inventory *inventory)
{
    td_bytes_free(&inventory->records);
}

/* With no memory the file goes unchecked, and would pass for another daemon's. */
void td_inventory_add(td_inventory *inventory, const td_outfile *file)
{
    record added = record_of(file);
    td_bytes_append(&inventory->records, &added, sizeof added);
}

void td_inventory_replace(td_inventory *inventory, const td_outfile *snapshot)
{
    inventory->records.size = 0;
    td_inventory_add(inventory, snapshot);
}

static bool is_intact(const td_directory *directory, const record *expected)
{
    record found;
    sight seen = look(directory, expected->id, &found);
    return seen == UNKNOWN ||
           (seen == SEEN && found.salt == expected->salt && found.size >= expected->size);
}

/* A compaction's thread removes the earlier files once it has published the journal's snapshot. */
static bool is_superseded(const record *earlier, const td_outfile *journal)
{
    record found;
    td_file_id snapshot = {TD_FILE_SNAPSHOT, journal->id.number};
    return earlier->id.number < snapshot.number &&
           look(journal->directory, snapshot, &found) == SEEN;
}

td_code td_inventory_check(const td_inventory *inventory, const td_outfile *journal, td_error *err)
{
    const td_directory *directory = journal->directory;
    record open = record_of(journal);
    td_file_name name = td_file_name_of(open.id, "");
    if (!td_directory_has(directory, name.text, journal->fd) || !is_intact(directory, &open)) {
        return td_directory_fail_gone(directory, name.text, err);
    }
    size_t count = 0;
    const record *records = records_of(inventory, &count);
    for (size_t i = 0; i < count; i++) {
        if (!is_intact(directory, &records[i]) && !is_superseded(&records[i], journal)) {
            return td_directory_fail_gone(directory, td_file_name_of(records[i].id, "").text, err);
        }
    }
    return TD_OK;
}

/* What is left of our own file has our salt, or no header at all. */
static bool is_remnant(const td_directory *directory, td_file_id id, const record *own)
{
    if (own->id.kind != id.kind || own->id.number != id.number) {
        return false;
    }
    record found;
    sight seen = look(directory, id, &found);
    return seen == GONE || seen == NOT_DATA || (seen == SEEN && found.salt == own->salt);
}

static bool is_own(const td_inventory *inventory, const td_outfile *journal,
                   const td_directory *directory, td_file_id id)
{
    size_t count = 0;
    const record *records = records_of(inventory, &count);
    record open = record_of(journal);
    bool own = is_remnant(directory, id, &open);
    for (size_t i = 0; !own && i < count; i++) {
        own = is_remnant(directory, id, &records[i]);
    }
    return own;
}

static td_code check_owner(const td_inventory *inventory, const td_outfile *journal,
                           const td_directory *found, td_error *err)
{
    /* A daemon that made a lock of its own may have added to files that began as ours. */
    bool visited = faccessat(found->fd, TD_LOCK_NAME, F_OK, 0) == 0 &&
                   !td_directory_has(found, TD_LOCK_NAME, journal->directory->lock.fd);
    td_file_list listing;
    TD_TRY(td_directory_list(found, &listing, err));
    size_t own = 0;
    while (!visited && own < listing.count &&
           is_own(inventory, journal, found, listing.files[own])) {
        own++;
    }
    td_code code = TD_OK;
    if (own < listing.count) {
        code = td_fail(err, TD_ERR_IO,
                       "the data directory was replaced, and %s/%s may be another tensord's. Move "
                       "that directory away to let this one write its data there again",
                       found->path, td_file_name_of(listing.files[own], "").text);
    }
    td_file_list_free(&listing);
    return code;
}

td_code td_inventory_check_path(const td_inventory *inventory, const td_outfile *journal,
                                td_error *err)
{
    td_directory found;
    TD_TRY(td_directory_open_unlocked(&found, journal->directory->path, err));
    td_code code = check_owner(inventory, journal, &found, err);
    td_directory_close(&found);
    return code;
}

td_code td_inventory_reclaim(const td_inventory *inventory, const td_outfile *journal,
                             td_directory *directory, td_error *err)
{
    td_directory found;
    TD_TRY(td_directory_open_unlocked(&found, directory->path, err));
    /* The look comes before the lock, so that trying again never keeps the other daemon out. */
    td_code code = check_owner(inventory, journal, &found, err);
    if (code == TD_OK && !td_directory_has(&found, TD_LOCK_NAME, directory->lock.fd)) {
        td_dir_lock_release(&directory->lock);
        code = td_dir_lock_take(&directory->lock, found.fd, found.path, err);
    }
    if (code == TD_OK) {
        int old = directory->fd;
        directory->fd = found.fd;
        found.fd = old;
    }
    td_directory_close(&found);
    return code == TD_OK ? TD_OK : (err->code = TD_ERR_IO);
}

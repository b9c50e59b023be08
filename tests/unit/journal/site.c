#include "site.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* These tests start thousands of times, and never cut the power of the real disk. */
int fsync(int fd)
{
    return fd < 0 ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

char reports[8192];

TD_PRINTF(1) static void report(const char *format, ...)
{
    size_t size = strlen(reports);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reports + size, sizeof reports - size, format, arguments);
    va_end(arguments);
}

void site_create(site *self)
{
    td_error err = {0};
    *self = (site){.path = "/tmp/td-journal-XXXXXX", .budget.limit = SIZE_MAX / 2};
    ck_assert(mkdtemp(self->path));
    assert_ok(td_directory_open(&self->directory, self->path, &err));
    site_start(self);
}

void site_destroy(site *self)
{
    site_kill(self);
    site_wipe(self);
    unlinkat(self->directory.fd, "lock", 0);
    td_directory_close(&self->directory);
    ck_assert_int_eq(rmdir(self->path), 0);
}

td_code site_try_start(site *self, td_error *err)
{
    td_store_config config = {
        .limits = TD_DEFAULT_LIMITS, .budget = &self->budget, .persist = true};
    TD_TRY(td_store_open(&config, &self->store, err));
    td_recovery recovery = {&self->directory, self->store, &self->budget, report, NULL, NULL};
    uint64_t earlier_size = 0;
    reports[0] = '\0';
    td_code code = td_recover(&recovery, &self->journal, &earlier_size, err);
    if (code != TD_OK) {
        site_kill(self);
    }
    return code;
}

void site_start(site *self)
{
    td_error err = {0};
    assert_ok(site_try_start(self, &err));
}

td_code site_repair(site *self, td_error *err)
{
    reports[0] = '\0';
    return td_repair(&self->directory, &TD_DEFAULT_LIMITS, report, err);
}

void site_flush(site *self)
{
    td_error err = {0};
    assert_ok(td_outfile_flush(&self->journal, &err));
}

static void sync_and_mark(site *self, td_frame_kind kind)
{
    td_error err = {0};
    assert_ok(td_outfile_sync(&self->journal, &err));
    assert_ok(td_outfile_mark(&self->journal, kind, &err));
}

void site_sync(site *self)
{
    sync_and_mark(self, TD_FRAME_SYNCED);
}

void site_stop(site *self)
{
    sync_and_mark(self, TD_FRAME_STOP);
    site_kill(self);
}

void site_kill(site *self)
{
    if (self->journal.directory) {
        site_flush(self);
        td_outfile_close(&self->journal);
    }
    if (self->store) {
        td_store_close(self->store);
        self->store = NULL;
    }
    td_arena_free(&self->arena);
    ck_assert_uint_eq(self->budget.used, 0);
}

td_code site_switch(site *self, td_compaction *compaction, td_error *err)
{
    TD_TRY(td_compaction_begin(compaction, self->store, err));
    TD_TRY(td_outfile_mark(&self->journal, TD_FRAME_END, err));
    td_outfile_close(&self->journal);
    self->journal = compaction->journal;
    compaction->journal = (td_outfile){0};
    return TD_OK;
}

static td_code run_compaction(site *self, td_compaction *compaction, td_error *err)
{
    TD_TRY(td_compaction_prepare(compaction, err));
    TD_TRY(site_switch(self, compaction, err));
    while (!compaction->finished) {
        TD_TRY(td_compaction_capture(compaction, err));
        TD_TRY(td_compaction_write(compaction, err));
    }
    return TD_OK;
}

td_code site_compact(site *self, td_error *err)
{
    td_compaction compaction = {.directory = &self->directory,
                                .budget = &self->budget,
                                .number = self->journal.id.number + 1};
    td_code code = run_compaction(self, &compaction, err);
    td_compaction_end(&compaction);
    return code;
}

td_change site_change(site *self)
{
    td_arena_reset(&self->arena);
    return (td_change){.store = self->store, .arena = &self->arena, .now = 1.5};
}

td_code site_commit(site *self, td_change *change, td_error *err)
{
    td_code code = td_outfile_stage(&self->journal, change, err);
    if (code == TD_OK) {
        td_change_apply(change);
    } else {
        td_change_abandon(change);
    }
    return code;
}

td_code site_try_append(site *self, const char *name, const td_value *row, td_error *err)
{
    td_change change = site_change(self);
    td_str str = td_str_from(name);
    TD_TRY(td_prepare_append(&change, str, td_store_find(self->store, str), row, TD_ONE_ROW,
                             &(td_append_options){.create = true}, err));
    return site_commit(self, &change, err);
}

void site_append(site *self, const char *name, int64_t number)
{
    td_error err = {0};
    td_value row = td_value_dense(TD_INT64, 0, NULL, &number);
    assert_ok(site_try_append(self, name, &row, &err));
}

void site_log(site *self, int64_t number)
{
    td_error err = {0};
    td_change change = site_change(self);
    td_value value = td_value_dense(TD_INT64, 0, NULL, &number);
    td_log_batch batch = {.run = TD_STR("r"),
                          .key_count = 2,
                          .keys = (td_str[]){TD_STR("a"), TD_STR("b")},
                          .values = (td_value[]){value, value},
                          .row_count = 1,
                          .steps = &number,
                          .times = &change.now};
    assert_ok(td_prepare_log(&change, &batch, &(td_metric_options){0}, &err));
    assert_ok(site_commit(self, &change, &err));
}

static td_entry *find(site *self, const char *name)
{
    td_entry *entry = td_store_find(self->store, td_str_from(name));
    ck_assert_msg(entry, "%s is missing", name);
    return entry;
}

td_info site_info(site *self, const char *name)
{
    td_info info;
    td_entry_info(find(self, name), &info);
    return info;
}

/* With no pin, it is valid until the next change. */
td_view site_view(site *self, const char *name)
{
    td_error err = {0};
    td_view view;
    assert_ok(td_entry_view(find(self, name), &self->arena, &view, &err));
    td_pin_release(view.pin);
    return view;
}

static void print_entry(site *self, td_entry *entry, FILE *out)
{
    td_info info;
    char name[64];
    td_entry_info(entry, &info);
    snprintf(name, sizeof name, "%.*s", TD_STR_ARG(info.name));
    td_view view = site_view(self, name);
    /* A metric's first member is its step. */
    const td_array *array = view.rows.count ? &view.rows.members[0].array : &view.rows.array;
    fprintf(out, "%s:", name);
    for (int64_t i = 0; i < view.size; i++) {
        fprintf(out, "%s%" PRId64, i ? "," : "", ((const int64_t *)array->data)[i]);
    }
    fputc(' ', out);
}

contents site_contents(site *self)
{
    td_error err = {0};
    contents all = {{0}};
    td_entry **entries = NULL;
    size_t count = 0;
    assert_ok(
        td_store_list(self->store, &(td_page){.limit = 100}, &self->arena, &entries, &count, &err));
    FILE *out = fmemopen(all.text, sizeof all.text, "w");
    for (size_t i = 0; i < count; i++) {
        print_entry(self, entries[i], out);
    }
    ck_assert_int_eq(fclose(out), 0);
    return all;
}

void site_load(const site *self, const char *name, image *file)
{
    int fd = openat(self->directory.fd, name, O_RDONLY);
    file->size = (size_t)read(fd, file->data, sizeof file->data);
    ck_assert_msg(file->size < sizeof file->data, "cannot load %s", name);
    close(fd);
}

void site_save(const site *self, const char *name, const image *file)
{
    unlinkat(self->directory.fd, name, 0);
    int fd = openat(self->directory.fd, name, O_WRONLY | O_CREAT, 0600);
    ck_assert_int_eq(write(fd, file->data, file->size), (ssize_t)file->size);
    close(fd);
}

bool site_has(const site *self, const char *name)
{
    return faccessat(self->directory.fd, name, F_OK, 0) == 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type;
    return place->level > 0 && strcmp(path + place->base, "lock") != 0 ? remove(path) : 0;
}

void site_wipe(const site *self)
{
    ck_assert_int_eq(nftw(self->path, remove_one, 4, FTW_DEPTH | FTW_PHYS), 0);
}

size_t frame_start(const image *file, size_t offset)
{
    size_t start = 0;
    for (size_t next = sizeof(td_file_header); next <= offset;) {
        td_frame_header header;
        start = next;
        if (start == file->size) {
            break;
        }
        memcpy(&header, file->data + start, sizeof header);
        next += sizeof header + td_frame_size_of(&header);
    }
    return start;
}

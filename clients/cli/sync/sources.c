#include "cli/sync/sources.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <math.h>
#include <stdlib.h>

#include "cli/status.h"
#include "protocol/places.h"

/* Whether its writer lives is part of the mark, since a status or a last line may depend on it. */
static void take_glance(source *self, const td_glance *glance)
{
    self->modified = glance->modified;
    self->recent = td_glance_is_recent(glance);
    self->mark = glance->mark << 3 | (glance->locked ? 4U : self->recent ? 2U : 0U) | 1U;
}

static bool look_at_data_dir(source *self)
{
    td_glance glance;
    bool found = td_glance_at_data_dir(self->path, &glance);
    take_glance(self, &glance);
    return found;
}

bool source_has_changed(source *self)
{
    uint64_t mark = self->mark;
    return self->kind == DATA_DIRECTORY && look_at_data_dir(self) && self->mark != mark;
}

static void look_at_log(source *self)
{
    td_glance glance = {0};
    FTS *walk = checked(fts_open((char *[]){(char *)self->path, NULL}, FTS_LOGICAL, NULL));
    for (const FTSENT *each = NULL; (each = fts_read(walk));) {
        if (each->fts_info == FTS_F) {
            td_glance_add(&glance, each->fts_path, each->fts_statp);
        }
    }
    fts_close(walk);
    self->kind = LOG;
    take_glance(self, &glance);
}

static void add(sources *self, source one)
{
    for (size_t i = 0; one.was_named && sources_at(self, i); i++) {
        if (strcmp(sources_at(self, i)->path, one.path) == 0) {
            return;
        }
    }
    one.path = checked(td_arena_copy(&self->arena, one.path, strlen(one.path) + 1));
    check_memory(td_bytes_append(&self->list, &one, sizeof one));
}

/* Returns whether it has any. */
static bool add_data_dirs_in(sources *self, const char *folder)
{
    size_t before = self->list.size;
    DIR *names = opendir(folder);
    for (const struct dirent *each = NULL; names && (each = readdir(names));) {
        char path[PATH_MAX + sizeof each->d_name];
        snprintf(path, sizeof path, "%s/%s", folder, each->d_name);
        source one = {.path = path};
        if (each->d_name[0] != '.' && each->d_type != DT_REG && look_at_data_dir(&one)) {
            add(self, one);
        }
    }
    if (names) {
        closedir(names);
    }
    return self->list.size > before;
}

static void add_named(sources *self, const char *word)
{
    char path[PATH_MAX];
    struct stat status;
    source one = {DAEMON, word, .was_named = true, .modified = INFINITY};
    if (strstr(word, "://")) {
        add(self, one);
        return;
    }
    if (!realpath(word, path) || stat(path, &status) != 0) {
        add(self, (source){UNREADABLE, word, errno, true, .mark = (uint64_t)errno});
        return;
    }
    one.path = path;
    if (!S_ISSOCK(status.st_mode)) {
        one.kind = DATA_DIRECTORY;
        if (!look_at_data_dir(&one)) {
            if (add_data_dirs_in(self, path)) {
                return;
            }
            look_at_log(&one);
        }
    }
    add(self, one);
}

static int by_age(const void *left, const void *right)
{
    const source *a = left, *b = right;
    return a->modified == b->modified  ? strcmp(a->path, b->path)
           : a->modified < b->modified ? -1
                                       : 1;
}

td_code sources_find(sources *self, const arguments *args, td_error *err)
{
    char root[PATH_MAX], real[PATH_MAX];
    if (args->count == 0) {
        TD_TRY(td_default_data_root(root, err));
        add_data_dirs_in(self, realpath(root, real) ? real : root);
    }
    for (size_t i = 0; i < args->count; i++) {
        add_named(self, args->words[i]);
    }
    if (self->list.size > 0) {
        qsort(self->list.data, TD_ITEM_COUNT(self->list, source), sizeof(source), by_age);
    }
    return TD_OK;
}

void sources_free(sources *self)
{
    td_bytes_free(&self->list);
    td_arena_free(&self->arena);
}

/* A data directory and a store, driven as the daemon drives them. */
#ifndef TD_TEST_JOURNAL_SITE_H
#define TD_TEST_JOURNAL_SITE_H

#include "journal/compaction.h"
#include "journal/recover.h"
#include "store/read.h"
#include "support/suite.h"

#define FIRST_JOURNAL "00000001.journal"

typedef struct site {
    char path[32];
    td_directory directory;
    td_budget budget;
    td_arena arena;
    td_store *store; /* NULL while it is stopped */
    td_outfile journal;
} site;

/* What recovery and repair have reported since the last of them began. */
extern char reports[8192];

/* Opens an empty directory, and starts. */
void site_create(site *self);
void site_destroy(site *self);

td_code site_try_start(site *self, td_error *err);
void site_start(site *self);
td_code site_repair(site *self, td_error *err);

/* These write what is staged. A kill is harmless on a site that is stopped. */
void site_flush(site *self);
void site_sync(site *self);
void site_stop(site *self);
void site_kill(site *self);

/* Moves on to a prepared compaction's journal. */
td_code site_switch(site *self, td_compaction *compaction, td_error *err);
td_code site_compact(site *self, td_error *err);

/* Both stage and apply. A log adds the number to the metrics r/a and r/b, as one change. */
td_code site_try_append(site *self, const char *name, const td_value *row, td_error *err);
void site_append(site *self, const char *name, int64_t number);
void site_log(site *self, int64_t number);

td_change site_change(site *self);
td_code site_commit(site *self, td_change *change, td_error *err);

/* Every entry's name and numbers, as "n:0,1,2 r/a:5 ". */
typedef struct contents {
    char text[4096];
} contents;
contents site_contents(site *self);

td_info site_info(site *self, const char *name);
td_view site_view(site *self, const char *name);

typedef struct image {
    char data[1 << 16];
    size_t size;
} image;

void site_load(const site *self, const char *name, image *file);
void site_save(const site *self, const char *name, const image *file);
bool site_has(const site *self, const char *name);

/* Removes all but the lock. */
void site_wipe(const site *self);

/* Where the frame that holds the byte starts: 0 for a byte of the file's header. */
size_t frame_start(const image *file, size_t offset);

#endif

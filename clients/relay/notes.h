/* A map that a sink keeps in its daemon, for what must outlast the buffers and runs that it tells
 * of. It is one buffer, whose rows are changes. It has one writer at a time. */
#ifndef TD_RELAY_NOTES_H
#define TD_RELAY_NOTES_H

#include "base/name.h"
#include "relay/names.h"
#include "relay/relay.h"

#define NOTES_PREFIX OWN_PREFIX "notes/"

/* Each kind of note, with the parts of its key. */
typedef enum note_kind {
    NOTE_BUFFER = 'b',   /* identity: see mirror.c */
    NOTE_LINEAGE = 'l',  /* a buffer, its host and lineage: see sink.c */
    NOTE_HOSTS = 'h',    /* run: see joining.c */
    NOTE_RECORD = 'r',   /* run, host: the same */
    NOTE_RESUMES = 'c',  /* run: see resumes.c */
    NOTE_WORKERS = 'w',  /* run, host: the same */
    NOTE_SOURCE = 's',   /* a path: see tensorctl sync */
    NOTE_PROGRESS = 'p', /* a buffer, its source and lineage: the same */
} note_kind;

typedef struct note_key {
    size_t size;
    char text[PATH_MAX + TD_NAME_MAX];
} note_key;

note_key note_key_of(note_kind kind, td_str first, const char *second);

/* Start it as zeros. */
typedef struct notes {
    td_client *client;
    const char *name;
    td_reply *info;                  /* NULL until it is first read */
    int64_t end;                     /* the position after the last row that it knows */
    size_t live_bytes, stored_bytes; /* of a row for each note, and of all that the buffer holds */
    names values, unsaved;
} notes;

/* Reads what it does not know yet, and makes the buffer if need be. `name` must outlast it. After
 * any failure, close it. */
td_code notes_read(notes *self, td_client *client, const char *name, td_error *err);
void notes_close(notes *self);

/* Empty if there is none. It is aligned, and lasts until that note is next put. */
td_str notes_get(const notes *self, const note_key *key);

/* Copies a note's first bytes, or gives zeros and false if it has too few. */
bool notes_copy(const notes *self, const note_key *key, void *to, size_t size);

/* An empty value removes the note. The daemon gets these at the next save. */
td_code notes_put(notes *self, const note_key *key, td_str value, td_error *err);
td_code notes_append(notes *self, const note_key *key, td_str more, td_error *err);

/* Both fail with `connection` if the daemon may have lost writes since the notes were read. */
td_code notes_check(const notes *self, td_error *err);
td_code notes_save(notes *self, td_error *err);

#define BYTES_OF(object) ((td_str){(const char *)&(object), sizeof(object)})

#endif

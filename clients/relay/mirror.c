#include "relay/mirror.h"

#include <stdio.h>

#include "relay/joining.h"

#define NO_CAP UINT64_MAX

/* What NOTE_BUFFER holds, up to the end of the name. */
typedef struct copy {
    uint64_t losses;   /* that have been dealt with */
    uint64_t max_rows; /* the highest that the source has had, or NO_CAP */
    uint64_t run_size;
    char host[LABEL_MAX + 8];
    char name[TARGET_SIZE];
} copy;

static bool recall(const notes *kept, td_str identity, copy *known)
{
    note_key key = note_key_of(NOTE_BUFFER, identity, "");
    td_str note = notes_get(kept, &key);
    *known = (copy){0};
    return note.size && notes_copy(kept, &key, known, TD_MIN(note.size, sizeof *known - 1));
}

static td_code put(sink *self, const original *buffer, const copy *known, td_error *err)
{
    copy now = {known->losses, known->max_rows, buffer->run_size, "", ""};
    snprintf(now.host, sizeof now.host, "%s", buffer->host);
    snprintf(now.name, sizeof now.name, "%s", buffer->name);
    note_key key = note_key_of(NOTE_BUFFER, buffer->identity, "");
    return notes_put(self->config.notes, &key,
                     (td_str){(const char *)&now, offsetof(copy, name) + strlen(now.name)}, err);
}

const char *mirror_host_of(const notes *kept, td_str identity)
{
    note_key key = note_key_of(NOTE_BUFFER, identity, "");
    td_str note = notes_get(kept, &key);
    return note.size > offsetof(copy, name) ? note.data + offsetof(copy, host) : "";
}

static td_code rename_copy(sink *self, const copy *known, const original *buffer, td_error *err)
{
    char run[TARGET_SIZE], old_run[TARGET_SIZE], old[2 * TARGET_SIZE];
    snprintf(run, sizeof run, "%.*s", (int)buffer->run_size, buffer->name);
    snprintf(old_run, sizeof old_run, "%.*s", (int)known->run_size, known->name);
    TD_TRY(strcmp(run, old_run) == 0 ? TD_OK : joining_rename(self, old_run, run, err));
    snprintf(old, sizeof old, "%s%s", run, known->name + strlen(old_run));
    td_code code = strcmp(old, buffer->name) == 0
                       ? TD_OK
                       : td_client_call(self->config.client, "rename",
                                        TD_ARGS(td_text(NULL, old), td_text(NULL, buffer->name)),
                                        NULL, NULL, err);
    return code == TD_ERR_NOT_FOUND ? TD_OK : code;
}

td_code mirror_rename(sink *self, const original *buffer, bool *renamed, td_error *err)
{
    copy known;
    *renamed = false;
    if (!recall(self->config.notes, buffer->identity, &known) ||
        strcmp(known.name, buffer->name) == 0) {
        return TD_OK;
    }
    td_code code = rename_copy(self, &known, buffer, err);
    if (code != TD_OK) {
        return is_refusal(code) ? TD_OK : code;
    }
    *renamed = true;
    TD_TRY(put(self, buffer, &known, err));
    return notes_save(self->config.notes, err); /* before another takes the old name */
}

static td_code repeat_loss(sink *self, const original *buffer, const td_item *loss, td_error *err)
{
    td_code code = td_client_call(self->config.client, "rewind",
                                  TD_ARGS(str_arg(NULL, (td_str){buffer->name, buffer->run_size}),
                                          td_item_arg(NULL, td_item_at(loss, 0))),
                                  TD_ARGS(td_int("worker", td_item_int(td_item_at(loss, 1))),
                                          td_item_arg("time", td_item_at(loss, 2)),
                                          td_item_arg("until", td_item_at(loss, 3)),
                                          td_text("key", buffer->name + buffer->run_size + 1)),
                                  NULL, err);
    return code == TD_ERR_NOT_FOUND ? TD_OK : code;
}

static uint64_t cap_in(const td_item *info)
{
    uint64_t max_rows = td_item_uint(td_item_get(info, "max_rows"));
    return max_rows ? max_rows : NO_CAP;
}

/* Or the copy would evict rows that its source keeps. A cap that was chosen here stays. */
static td_code raise_cap(sink *self, const original *buffer, const td_item *entry, copy *known,
                         td_error *err)
{
    uint64_t before = known->max_rows;
    known->max_rows = TD_MAX(before, cap_in(entry));
    if (!before || before == known->max_rows) {
        return TD_OK;
    }
    td_reply *here = NULL;
    td_code code = td_client_info(self->config.client, buffer->name, NULL, &here, err);
    if (code == TD_OK && cap_in(td_reply_root(here)) == before) {
        code = td_client_call(
            self->config.client, "set_max_rows",
            TD_ARGS(td_text(NULL, buffer->name), td_item_arg(NULL, td_item_get(entry, "max_rows"))),
            NULL, NULL, err);
    }
    td_reply_release(here);
    if (is_refusal(code) && code != TD_ERR_NOT_FOUND) {
        report_problem(self->config.report, td_str_from(buffer->name),
                       "\"%.200s\" keeps a lower max_rows than its source: %s", buffer->name,
                       err->message);
    }
    return is_refusal(code) ? TD_OK : code;
}

td_code mirror_changes(sink *self, const original *buffer, const td_item *entry, bool has_rows,
                       td_error *err)
{
    if (!buffer->identity.size) {
        return TD_OK;
    }
    copy known;
    recall(self->config.notes, buffer->identity, &known);
    TD_TRY(raise_cap(self, buffer, entry, &known, err));
    const td_item *losses = buffer->run_size ? td_item_get(entry, "losses") : NULL;
    uint64_t first = td_item_uint(td_item_get(entry, "forgotten"));
    uint64_t end = TD_MAX(first + td_item_count(losses), known.losses);
    if (has_rows && first > known.losses) {
        report_problem(
            self->config.report, td_str_from(buffer->name),
            "\"%.200s\" was rewound more often than its daemon remembers, so it may keep "
            "abandoned rows here",
            buffer->name);
    }
    for (uint64_t i = TD_MAX(first, known.losses); has_rows && i < end; i++) {
        TD_TRY(repeat_loss(self, buffer, td_item_at(losses, i - first), err));
    }
    bool any = end > known.losses;
    known.losses = end;
    TD_TRY(put(self, buffer, &known, err));
    /* To do it again later could take rows that came since. */
    return any ? notes_save(self->config.notes, err) : TD_OK;
}

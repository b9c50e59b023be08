/* The buffers or runs that a command acts on, all found before any is changed. */
#ifndef TD_CLI_NAMES_H
#define TD_CLI_NAMES_H

#include "cli/session.h"

typedef struct name_list {
    const char *noun;
    td_bytes names; /* each ends in a NUL */
    int64_t count;
    bool is_idle; /* none was written after `until`; one that is written meanwhile is spared */
    double until;
} name_list;

/* `method` is "list" or "runs". */
td_code find_names(session *self, const char *method, const char *pattern, name_list *list,
                   td_error *err);

/* The same, but only those that were last written by then, and are no part of a running run. */
td_code find_idle_names(session *self, const char *method, const char *pattern, double until,
                        name_list *list, td_error *err);

/* With each name, and then `argument` unless it is NULL. A failure says how far `doing` got. */
td_code call_on_names(session *self, name_list *list, const char *method, json_object *argument,
                      const char *doing, td_error *err);

/* Calls `of_buffer` with the command's first word and `argument`, which it frees. With --runs, or
 * if there is no such buffer, it calls `of_run`. */
td_code call_on_buffer_or_run(session *self, const char *of_buffer, const char *of_run,
                              json_object *argument, td_error *err);

void print_names(const name_list *list, const char *done, bool json);

#endif

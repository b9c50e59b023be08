/* A buffer's settings: the options of `create` that most buffers do without. */
#ifndef TD_STORE_SETTINGS_H
#define TD_STORE_SETTINGS_H

#include "base/arena.h"
#include "tensor/spec.h"

/* X(option, name, tag, form, words...). The tags are stored on disk, and never change. */
#define TD_SETTINGS(X)                                                                             \
    X(EPISODE, episode, 10, TD_TAKES_TEXT, NULL)                                                   \
    X(NEW_PRIORITY, new_priority, 11, TD_TAKES_NUMBER, "held")                                     \
    X(ON_FULL, on_full, 12, TD_TAKES_WORD, "evict", "wait", "refuse")                              \
    X(SAMPLE_AFTER, sample_after, 13, TD_TAKES_COUNT, NULL)                                        \
    X(SAMPLES_PER_INSERT, samples_per_insert, 14, TD_TAKES_POSITIVE, NULL)                         \
    X(SAMPLE_SLACK, sample_slack, 15, TD_TAKES_NUMBER, NULL)                                       \
    X(TTL, ttl, 23, TD_TAKES_POSITIVE, NULL)

/* What a setting takes besides its words. Numbers are finite and not negative. */
typedef enum td_setting_form {
    TD_TAKES_WORD, /* nothing else; the first word is the default */
    TD_TAKES_TEXT,
    TD_TAKES_NUMBER,
    TD_TAKES_POSITIVE,
    TD_TAKES_COUNT, /* a whole number, up to 2^53 */
} td_setting_form;

/* A text or a number. All zeros if it is not given. */
typedef struct td_setting {
    bool given;
    int word;    /* which of its words the text is; set by td_settings_keep */
    td_str text; /* absent for a number */
    double number;
} td_setting;

/* The words of `on_full`. */
enum {
    TD_ON_FULL_EVICT,
    TD_ON_FULL_WAIT,
    TD_ON_FULL_REFUSE,
};

enum {
#define X(option, ...) TD_SETTING_##option,
    TD_SETTINGS(X)
#undef X
    TD_SETTING_COUNT
};

typedef union td_settings {
    td_setting all[TD_SETTING_COUNT];
    struct {
#define X(option, name, ...) td_setting name;
        TD_SETTINGS(X)
#undef X
    };
} td_settings;

typedef struct td_setting_rule {
    const char *name;
    unsigned tag;
    td_setting_form form;
    const char *words[4]; /* up to a NULL */
} td_setting_rule;

extern const td_setting_rule td_setting_rules[TD_SETTING_COUNT];
extern const td_settings td_no_settings;

/* Below, NULL stands for no settings. */

size_t td_settings_count(const td_settings *settings);

/* Whether an accumulator may have them. */
static inline bool td_settings_need_no_rows(const td_settings *settings)
{
    return !settings || td_settings_count(settings) == settings->ttl.given;
}

/* Holds one value to its rule. */
td_code td_setting_check(size_t which, const td_setting *setting, td_error *err);

/* Holds them to their rules, to each other, and to the buffer that they are for. */
td_code td_settings_check(const td_settings *settings, const td_spec *spec, int64_t max_rows,
                          td_error *err);

/* The part of that which depends on the spec, as far as it is settled. */
td_code td_settings_check_spec(const td_settings *settings, const td_spec *spec, td_error *err);

/* The rule of `exist_ok`: each that is asked for is the same as the one held, or it is `exists`. */
td_code td_settings_check_same(const td_settings *held, const td_settings *asked, td_error *err);

/* Copies checked settings into one block of td_settings_size bytes. */
size_t td_settings_size(const td_settings *settings);
const td_settings *td_settings_keep(const td_settings *settings, void *memory);

#endif

/* The language of the options `where`, `order` and `columns` of `runs`. What is parsed borrows from
 * the text, and lives in the arena. */
#ifndef TD_DAEMON_FILTER_LANGUAGE_H
#define TD_DAEMON_FILTER_LANGUAGE_H

#include "base/arena.h"
#include "base/error.h"

#define TD_FILTER_SIZE_MAX 4096
#define TD_FILTER_TERMS_MAX 64

typedef enum td_mean_choice {
    TD_ANY_FIELD,
    TD_LAST_MEAN,
    TD_LOWEST_MEAN,
    TD_HIGHEST_MEAN,
} td_mean_choice;

typedef struct td_field {
    td_str key;
    td_str label; /* the key, or for a mean all of `min(key)` */
    td_mean_choice mean;
    bool descending;
} td_field;

typedef struct td_fields {
    const td_field *items;
    size_t count;
} td_fields;

/* A long double holds every int64, uint64 and float64 exactly. */
typedef struct td_literal {
    td_str text;
    bool quoted, has_star, is_number;
    long double number;
    long double as_float32;         /* what a float32 that was meant to be this number holds */
    const struct td_literal *items; /* of a list in brackets; otherwise NULL */
    size_t count;
} td_literal;

/* A comparison is the outcomes that it accepts. */
enum {
    TD_BELOW = 1,
    TD_SAME = 2,
    TD_ABOVE = 4,
};

typedef struct td_term {
    bool negated;
    unsigned accepts; /* 0 for a word that the name must contain */
    td_field field;
    td_literal value;
} td_term;

typedef struct td_terms {
    const td_term *items;
    size_t count;
} td_terms;

/* Absent text is empty. What cannot be read is `invalid`, with a message that names it. */
td_code td_terms_parse(td_str text, td_arena *arena, td_terms *terms, td_error *err);
td_code td_fields_parse(td_str text, bool with_signs, td_arena *arena, td_fields *fields,
                        td_error *err);

/* Whether all of the text is a decimal number, nan or inf. */
bool td_text_as_number(td_str text, long double *number);

#endif

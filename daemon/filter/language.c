#include "daemon/filter/language.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

_Static_assert(LDBL_MANT_DIG >= 64, "integers must compare exactly");

#define NUMBER_SIZE_MAX 64
#define SPACES " \t\r\n"
#define SIGNS "<>=!"
#define QUOTES "\"'"

typedef struct parser {
    const char *at, *end;
    const char *start; /* of the term */
    td_arena *arena;
} parser;

static bool is_at(const parser *self, const char *any)
{
    return self->at < self->end && *self->at && strchr(any, *self->at);
}

static void skip(parser *self, const char *any)
{
    while (is_at(self, any)) {
        self->at++;
    }
}

static bool take(parser *self, const char *text)
{
    size_t size = strlen(text);
    bool found = size <= (size_t)(self->end - self->at) && memcmp(self->at, text, size) == 0;
    self->at += found ? size : 0;
    return found;
}

static td_str take_until(parser *self, const char *stops)
{
    const char *start = self->at;
    while (self->at < self->end && !is_at(self, stops)) {
        self->at++;
    }
    return (td_str){start, (size_t)(self->at - start)};
}

static td_code refuse(parser *self, const char *why, td_error *err)
{
    take_until(self, SPACES);
    td_str term = {self->start, (size_t)(self->at - self->start)};
    return td_fail(err, TD_ERR_INVALID, "cannot read `%.*s`: %s", TD_STR_ARG(term), why);
}

/* In either quote, or up to one of `stops`. */
static td_code read_word(parser *self, const char *stops, td_str *word, bool *quoted, td_error *err)
{
    if (!(*quoted = is_at(self, QUOTES))) {
        *word = take_until(self, stops);
        return TD_OK;
    }
    const char quote[] = {*self->at++, '\0'};
    *word = take_until(self, quote);
    return take(self, quote) ? TD_OK : refuse(self, "its quote is not closed", err);
}

static td_code read_field(parser *self, const char *stops, td_field *field, bool *quoted,
                          td_error *err)
{
    const char *start = self->at;
    *field = (td_field){.mean = take(self, "last(")  ? TD_LAST_MEAN
                                : take(self, "min(") ? TD_LOWEST_MEAN
                                : take(self, "max(") ? TD_HIGHEST_MEAN
                                                     : TD_ANY_FIELD};
    TD_TRY(read_word(self, field->mean ? ")" : stops, &field->key, quoted, err));
    if (field->mean && !take(self, ")")) {
        return refuse(self, "its bracket is not closed", err);
    }
    field->label = field->mean ? (td_str){start, (size_t)(self->at - start)} : field->key;
    return field->key.size > 0 || *quoted ? TD_OK : refuse(self, "expected a field's name", err);
}

bool td_text_as_number(td_str text, long double *number)
{
    char copy[NUMBER_SIZE_MAX], *end = NULL;
    if (text.size == 0 || text.size >= sizeof copy) {
        return false;
    }
    memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    bool whole = strspn(copy, "+-0123456789") == text.size;
    *number = whole ? strtold(copy, &end) : strtod(copy, &end);
    return end == copy + text.size && !strpbrk(copy, "xX(" SPACES);
}

static long double as_float32(long double number)
{
    char shown[NUMBER_SIZE_MAX];
    float narrow = (float)number;
    snprintf(shown, sizeof shown, "%.*g", FLT_DIG, (double)narrow);
    return strtod(shown, NULL) == number ? narrow : number;
}

static td_code read_scalar(parser *self, const char *stops, td_literal *value, td_error *err)
{
    *value = (td_literal){0};
    TD_TRY(read_word(self, stops, &value->text, &value->quoted, err));
    if (value->text.size == 0 && !value->quoted) {
        return refuse(self, "expected a value", err);
    }
    value->has_star = memchr(value->text.data, '*', value->text.size) != NULL;
    value->is_number = td_text_as_number(value->text, &value->number);
    value->as_float32 = value->is_number ? as_float32(value->number) : 0;
    return TD_OK;
}

static td_code read_list(parser *self, td_literal *value, td_error *err)
{
    td_literal *items = TD_ARENA_NEW(self->arena, td_literal, TD_FILTER_TERMS_MAX);
    if (!items) {
        return td_fail_memory(err);
    }
    *value = (td_literal){.items = items};
    for (skip(self, SPACES); !take(self, "]"); skip(self, SPACES ",")) {
        if (self->at == self->end || value->count == TD_FILTER_TERMS_MAX) {
            return refuse(self, "its list is too long, or is not closed", err);
        }
        TD_TRY(read_scalar(self, SPACES ",[]", &items[value->count++], err));
    }
    return TD_OK;
}

static td_code read_comparison(parser *self, td_term *term, td_error *err)
{
    static const struct {
        const char *sign;
        unsigned accepts;
    } signs[] = {{"<=", TD_BELOW | TD_SAME},
                 {">=", TD_ABOVE | TD_SAME},
                 {"!=", TD_SAME},
                 {"==", TD_SAME},
                 {"=", TD_SAME},
                 {"<", TD_BELOW},
                 {">", TD_ABOVE}};
    term->negated ^= is_at(self, "!");
    for (size_t i = 0; i < TD_COUNT(signs) && !term->accepts; i++) {
        term->accepts = take(self, signs[i].sign) ? signs[i].accepts : 0;
    }
    skip(self, SPACES);
    if (!term->accepts || is_at(self, SIGNS)) {
        return refuse(self, "expected one of = != < <= > >=", err);
    }
    if (!take(self, "[")) {
        return read_scalar(self, SPACES "<>\"", &term->value, err);
    }
    TD_TRY(read_list(self, &term->value, err));
    return term->accepts == TD_SAME ? TD_OK : refuse(self, "a list takes only = and !=", err);
}

static bool is_word(td_str text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

/* As a part of a name, one of these would silently keep the wrong runs. */
static bool is_connective(td_str word)
{
    static const char *const words[] = {"and", "or", "not", "in", "&", "&&", "|", "||"};
    for (size_t i = 0; i < TD_COUNT(words); i++) {
        if (is_word(word, words[i])) {
            return true;
        }
    }
    return false;
}

static td_code read_term(parser *self, bool is_first, td_term *term, td_error *err)
{
    bool quoted = false;
    *term = (td_term){.negated = take(self, "-")};
    TD_TRY(read_field(self, SPACES SIGNS "\"", &term->field, &quoted, err));
    const char *after_field = self->at;
    skip(self, SPACES);
    if (is_at(self, SIGNS)) {
        TD_TRY(read_comparison(self, term, err));
        if (self->at[-1] == ',') {
            return refuse(self, "only spaces part terms; quote a value that ends in a comma", err);
        }
    } else {
        bool is_alone = is_first && self->at == self->end;
        self->at = after_field;
        term->value.text = term->field.key;
        if (term->field.mean) {
            return refuse(self, "expected a comparison after it", err);
        }
        if (!quoted && !is_alone && is_connective(term->field.key)) {
            return refuse(self, "a run must meet every term, and only spaces part them", err);
        }
    }
    return self->at == self->end || is_at(self, SPACES)
               ? TD_OK
               : refuse(self, "quote a name or value that has spaces, quotes, < or >", err);
}

static td_code start(parser *self, td_str text, td_arena *arena, td_error *err)
{
    const char *data = text.data ? text.data : "";
    *self = (parser){data, data + text.size, data, arena};
    if (text.size > TD_FILTER_SIZE_MAX) {
        return td_fail(err, TD_ERR_INVALID, "expected at most %d bytes, got %zu",
                       TD_FILTER_SIZE_MAX, text.size);
    }
    return td_utf8_valid(text) ? TD_OK : td_fail(err, TD_ERR_INVALID, "it is not UTF-8");
}

/* Moves past these separators, and says whether a term follows. */
static bool has_next(parser *self, const char *separators)
{
    skip(self, separators);
    self->start = self->at;
    return self->at < self->end;
}

static size_t most_terms(td_str text)
{
    return TD_MIN(text.size, TD_FILTER_TERMS_MAX);
}

static td_code too_many(td_error *err)
{
    return td_fail(err, TD_ERR_INVALID, "expected at most %d terms", TD_FILTER_TERMS_MAX);
}

td_code td_terms_parse(td_str text, td_arena *arena, td_terms *terms, td_error *err)
{
    parser self;
    TD_TRY(start(&self, text, arena, err));
    td_term *items = TD_ARENA_NEW(arena, td_term, most_terms(text));
    if (!items) {
        return td_fail_memory(err);
    }
    for (*terms = (td_terms){items, 0}; has_next(&self, SPACES); terms->count++) {
        TD_TRY(terms->count == most_terms(text)
                   ? too_many(err)
                   : read_term(&self, terms->count == 0, &items[terms->count], err));
    }
    return TD_OK;
}

static td_code read_listed_field(parser *self, bool with_sign, td_field *field, td_error *err)
{
    bool quoted = false, descending = with_sign && take(self, "-");
    TD_TRY(read_field(self, SPACES SIGNS ",\"", field, &quoted, err));
    field->descending = descending;
    if (with_sign && !quoted && !field->mean &&
        (is_word(field->key, "desc") || is_word(field->key, "asc"))) {
        return refuse(
            self, "a - before a field puts the greatest first; quote a field of this name", err);
    }
    return self->at == self->end || is_at(self, SPACES ",")
               ? TD_OK
               : refuse(self, "expected only a field's name, or one in quotes", err);
}

td_code td_fields_parse(td_str text, bool with_signs, td_arena *arena, td_fields *fields,
                        td_error *err)
{
    parser self;
    TD_TRY(start(&self, text, arena, err));
    td_field *items = TD_ARENA_NEW(arena, td_field, most_terms(text));
    if (!items) {
        return td_fail_memory(err);
    }
    for (*fields = (td_fields){items, 0}; has_next(&self, SPACES ","); fields->count++) {
        TD_TRY(fields->count == most_terms(text)
                   ? too_many(err)
                   : read_listed_field(&self, with_signs, &items[fields->count], err));
    }
    return TD_OK;
}

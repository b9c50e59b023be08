/* Reads the file of grants. */
#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

#include "base/name.h"
#include "base/size.h"
#include "daemon/access/grants.h"
#include "daemon/process/config.h"

#define BLANKS " \t"
#define WORD_MAX 256 /* of a user, a group or a size */

static bool starts_with_any(td_str text, const char *characters)
{
    return text.size > 0 && strchr(characters, text.data[0]);
}

static td_str take(td_str *text, size_t size)
{
    td_str taken = {text->data, size};
    *text = (td_str){text->data + size, text->size - size};
    return taken;
}

static void skip(td_str *text, const char *characters)
{
    while (starts_with_any(*text, characters)) {
        take(text, 1);
    }
}

/* Empty at the line's end, or at a comment. With `escapes`, a \ keeps the next character in it. */
static td_str take_word(td_str *line, const char *separators, bool escapes)
{
    skip(line, separators);
    if (starts_with_any(*line, "#")) {
        take(line, line->size);
    }
    size_t size = 0;
    while (size < line->size && !strchr(separators, line->data[size])) {
        size += escapes && line->data[size] == '\\' ? 2 : 1;
    }
    return take(line, TD_MIN(size, line->size));
}

static td_code add(td_bytes *array, const void *item, size_t size, td_error *err)
{
    return td_bytes_append(array, item, size) ? TD_OK : td_fail_memory(err);
}

static size_t grant_count(const td_grants *self)
{
    return TD_ITEM_COUNT(self->grants, td_grant);
}

static td_grant *last_grant(const td_grants *self)
{
    return TD_ITEMS(self->grants, td_grant) + grant_count(self) - 1;
}

static td_code add_rule(td_grants *self, int right, td_str pattern, td_error *err)
{
    if (td_pattern_check(pattern, err) != TD_OK) {
        return td_fail(err, TD_ERR_INVALID, "a pattern is too long, or ends in a lone \\");
    }
    td_rule rule = {.pattern = pattern, .right = (td_right)right};
    for (size_t at = 0; at < pattern.size; at += pattern.data[at] == '\\' ? 2 : 1) {
        rule.is_open = pattern.data[at] == '*';
    }
    last_grant(self)->rule_count++;
    return add(&self->rules, &rule, sizeof rule, err);
}

static td_code add_token(td_grants *self, int kind, td_str token, td_error *err)
{
    if (token.size > TD_TOKEN_MAX) {
        return td_fail(err, TD_ERR_INVALID, "a token has at most %d bytes", TD_TOKEN_MAX);
    }
    const td_grantee *all = TD_ITEMS(self->grantees, td_grantee);
    for (size_t i = 0; i < TD_ITEM_COUNT(self->grantees, td_grantee); i++) {
        if (td_str_equal(all[i].token, token)) {
            return td_fail(err, TD_ERR_INVALID, "the grant at line %zu has this token already",
                           TD_ITEMS(self->grants, td_grant)[all[i].grant].line);
        }
    }
    td_grantee grantee = {(td_grantee_kind)kind, token, 0, grant_count(self) - 1};
    return add(&self->grantees, &grantee, sizeof grantee, err);
}

/* Copies the word as a C string. A word that is too long gives an empty one. */
static const char *terminate(td_str word, char text[WORD_MAX])
{
    *(char *)mempcpy(text, word.data, word.size < WORD_MAX ? word.size : 0) = '\0';
    return text;
}

static td_code add_account(td_grants *self, int kind, td_str word, td_error *err)
{
    char text[WORD_MAX];
    const struct passwd *user = kind == TD_A_USER ? getpwnam(terminate(word, text)) : NULL;
    const struct group *group = kind == TD_A_USER ? NULL : getgrnam(terminate(word, text));
    bool is_number = *text && !text[strspn(text, "0123456789")];
    unsigned long long id = user        ? user->pw_uid
                            : group     ? group->gr_gid
                            : is_number ? strtoull(text, NULL, 10)
                                        : UINT32_MAX;
    if (id >= UINT32_MAX) {
        return td_fail(err, TD_ERR_INVALID, "there is no such %s",
                       kind == TD_A_USER ? "user" : "group");
    }
    td_grantee grantee = {(td_grantee_kind)kind, {0}, (uint32_t)id, grant_count(self) - 1};
    return add(&self->grantees, &grantee, sizeof grantee, err);
}

static td_code set_cap(td_grants *self, int is_disk, td_str word, td_error *err)
{
    char text[WORD_MAX];
    size_t *cap = is_disk ? &last_grant(self)->most.disk : &last_grant(self)->most.memory;
    if (*cap != SIZE_MAX) {
        return td_fail(err, TD_ERR_INVALID, "the grant has this cap already");
    }
    if (!td_size_read(terminate(word, text), cap) || *cap == SIZE_MAX) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected a whole number, with K, M, G or T if you like");
    }
    return TD_OK;
}

static const struct key {
    const char *name;
    td_code (*add)(td_grants *self, int which, td_str word, td_error *err);
    int which;
    bool is_list;
} keys[] = {
    {"token", add_token, TD_A_TOKEN, false},  {"user", add_account, TD_A_USER, true},
    {"group", add_account, TD_A_GROUP, true}, {"read", add_rule, TD_READ, true},
    {"write", add_rule, TD_WRITE, true},      {"administer", add_rule, TD_ADMINISTER, true},
    {"max-memory", set_cap, false, false},    {"max-disk", set_cap, true, false},
};

static const struct key *find_key(td_str word)
{
    char text[WORD_MAX];
    terminate(word, text);
    for (char *c = text; (c = strchr(c, '_'));) {
        *c = '-';
    }
    for (size_t i = 0; i < TD_COUNT(keys); i++) {
        if (strcasecmp(text, keys[i].name) == 0) {
            return &keys[i];
        }
    }
    return NULL;
}

static td_code read_setting(td_grants *self, td_str line, td_error *err)
{
    const struct key *key =
        starts_with_any(line, "=") ? NULL : find_key(take_word(&line, BLANKS "=", false));
    skip(&line, BLANKS);
    if (!key || !starts_with_any(line, "=")) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected [NAME] or KEY = VALUE, where KEY is token, user, group, read, "
                       "write, administer, max-memory or max-disk");
    }
    if (grant_count(self) == 0) {
        return td_fail(err, TD_ERR_INVALID, "expected a grant's [NAME] before its %s", key->name);
    }
    take(&line, 1);
    for (size_t count = 0;; count++) {
        td_str word = take_word(&line, key->is_list ? BLANKS "," : BLANKS, key->is_list);
        if (word.size == 0) {
            return count ? TD_OK : td_fail(err, TD_ERR_INVALID, "%s has no value", key->name);
        }
        if (count > 0 && !key->is_list) {
            return td_fail(err, TD_ERR_INVALID, "%s takes one value, with no space", key->name);
        }
        if (starts_with_any(word, "\"'[;")) {
            return td_fail(err, TD_ERR_INVALID,
                           "a value has no quotes or brackets, and a comment starts with #");
        }
        if (memmem(word.data, word.size, "\xc2\xa0", 2)) {
            return td_fail(err, TD_ERR_INVALID, "a value has a no-break space in it");
        }
        TD_TRY(key->add(self, key->which, word, err));
    }
}

static td_code read_heading(td_grants *self, td_str line, size_t number, td_error *err)
{
    take(&line, 1);
    skip(&line, BLANKS);
    size_t size = 0;
    while (size < line.size &&
           (isalnum((unsigned char)line.data[size]) || strchr("-_.@", line.data[size]))) {
        size++;
    }
    td_str name = take(&line, size);
    skip(&line, BLANKS);
    if (size == 0 || size > TD_GRANT_NAME_MAX || !starts_with_any(line, "]") ||
        take_word(&(td_str){line.data + 1, line.size - 1}, BLANKS, false).size > 0) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected [NAME] alone, with 1 to %d of A-Z, a-z, 0-9, -, _, . and @",
                       TD_GRANT_NAME_MAX);
    }
    for (size_t i = 0; i < grant_count(self); i++) {
        const td_grant *other = &TD_ITEMS(self->grants, td_grant)[i];
        if (td_str_is(name, other->name)) {
            return td_fail(err, TD_ERR_INVALID, "line %zu has this name already", other->line);
        }
    }
    if (grant_count(self) == TD_GRANTS_MAX) {
        return td_fail(err, TD_ERR_INVALID, "there may be at most %d grants", TD_GRANTS_MAX);
    }
    td_grant grant = {.most = {SIZE_MAX, SIZE_MAX}, .line = number};
    memcpy(grant.name, name.data, size);
    return add(&self->grants, &grant, sizeof grant, err);
}

static td_code read_line(td_grants *self, td_str line, size_t number, td_error *err)
{
    line.size -= line.size > 0 && line.data[line.size - 1] == '\r';
    for (td_str rest = line; rest.size > 0;) {
        uint32_t point = 0;
        if (take(&rest, td_utf8_next(rest, &point)).size == 0 ||
            (td_is_control(point) && point != '\t')) {
            return td_fail(err, TD_ERR_INVALID, "expected UTF-8 text, with no control character");
        }
    }
    skip(&line, BLANKS);
    if (line.size == 0 || starts_with_any(line, "#;")) {
        return TD_OK;
    }
    return starts_with_any(line, "[") ? read_heading(self, line, number, err)
                                      : read_setting(self, line, err);
}

static bool is_written_by(const void *grant, td_str name, bool is_run)
{
    return td_grant_allows(grant, TD_WRITE, name, is_run);
}

/* Points each grant at its rules, and makes the quotas. It comes last, as arrays move when they
 * grow. */
static td_code link_up(td_grants *self, td_error *err)
{
    for (size_t i = 0, first_rule = 0; i < grant_count(self); i++) {
        td_grant *grant = &TD_ITEMS(self->grants, td_grant)[i];
        bool writes = false;
        for (size_t k = 0; k < grant->rule_count; k++) {
            grant->rules = TD_ITEMS(self->rules, td_rule) + first_rule;
            writes |= grant->rules[k].right >= TD_WRITE;
        }
        first_rule += grant->rule_count;
        if (grant->most.memory == SIZE_MAX && grant->most.disk == SIZE_MAX) {
            continue;
        }
        if (!writes) {
            return td_fail(err, TD_ERR_INVALID,
                           "line %zu: a cap is on the names that its grant may write, and this "
                           "one has none",
                           grant->line);
        }
        td_quota quota = {
            .name = grant->name, .covers = {is_written_by, grant}, .most = grant->most};
        TD_TRY(add(&self->quotas, &quota, sizeof quota, err));
    }
    return TD_OK;
}

static td_code read_lines(td_grants *self, td_str text, td_error *err)
{
    static const td_str mark = TD_STR_INIT("\xef\xbb\xbf");
    if (text.size > TD_GRANTS_FILE_MAX) {
        return td_fail(err, TD_ERR_INVALID, "it may have at most %zu bytes", TD_GRANTS_FILE_MAX);
    }
    TD_TRY(add(&self->text, text.data, text.size, err));
    text.data = self->text.data;
    if (text.size >= mark.size && memcmp(text.data, mark.data, mark.size) == 0) {
        take(&text, mark.size);
    }
    for (size_t number = 1; text.size > 0; number++) {
        const char *end = memchr(text.data, '\n', text.size);
        if (read_line(self, take(&text, end ? (size_t)(end - text.data) : text.size), number,
                      err) != TD_OK) {
            return td_error_prefix(err, "line %zu", number);
        }
        take(&text, end != NULL);
    }
    return link_up(self, err);
}

td_code td_grants_parse(td_str text, td_budget *budget, td_grants **grants, td_error *err)
{
    td_grants *self = td_alloc(budget, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    td_bytes empty = {.budget = budget};
    *self = (td_grants){empty, empty, empty, empty, empty};
    td_code code = read_lines(self, text, err);
    if (code != TD_OK) {
        td_grants_free(self);
        return code;
    }
    *grants = self;
    return TD_OK;
}

static td_code read_file(const char *path, td_bytes *text, td_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        return td_fail(err, TD_ERR_IO, "%s", strerror(errno));
    }
    td_code code = TD_OK;
    while (code == TD_OK && !feof(file) && text->size <= TD_GRANTS_FILE_MAX) {
        char block[4096];
        size_t size = fread(block, 1, sizeof block, file);
        code = ferror(file) ? td_fail(err, TD_ERR_IO, "%s", strerror(errno))
                            : add(text, block, size, err);
    }
    fclose(file);
    return code;
}

td_code td_grants_read(const char *path, td_budget *budget, td_grants **grants, td_error *err)
{
    td_bytes text = {.budget = budget};
    td_code code = read_file(path, &text, err);
    if (code == TD_OK) {
        code = td_grants_parse(td_bytes_view(&text), budget, grants, err);
    }
    td_bytes_free(&text);
    return code == TD_OK ? TD_OK : td_error_prefix(err, "the grants in %s", path);
}

void td_grants_free(td_grants *grants)
{
    if (grants) {
        td_budget *budget = grants->text.budget;
        td_bytes_free(&grants->text);
        td_bytes_free(&grants->grants);
        td_bytes_free(&grants->rules);
        td_bytes_free(&grants->grantees);
        td_bytes_free(&grants->quotas);
        td_free(budget, grants, sizeof *grants);
    }
}

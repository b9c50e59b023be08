#include "cli/pairs.h"

#include <stdlib.h>

#include "cli/session.h"

td_code parse_json_or_word(const char *text, json_object **value, td_error *err)
{
    td_code code = parse_json_argument(text, value, err);
    if (code == TD_ERR_USAGE && (!text[0] || !strchr("[{\"", text[0]))) {
        *value = json_text(td_str_from(text));
        return TD_OK;
    }
    return code;
}

/* The first = outside brackets, so that loss[beta=0.5] can be a key. */
static const char *find_equals(const char *pair)
{
    int depth = 0;
    for (const char *at = pair; *at; at++) {
        depth += (strchr("[({", *at) != NULL) - (strchr("])}", *at) != NULL);
        if (*at == '=' && depth <= 0) {
            return at;
        }
    }
    return strchr(pair, '=');
}

static td_code add_pair(json_object *values, const char *pair, value_parser *parse, td_error *err)
{
    const char *equals = find_equals(pair);
    if (!equals || equals == pair || equals[1] == '\0') {
        return td_fail(err, TD_ERR_USAGE, "expected KEY=VALUE, got '%.100s'", pair);
    }
    char *key = checked(strndup(pair, (size_t)(equals - pair)));
    json_object *value = NULL;
    td_code code = json_object_object_get_ex(values, key, NULL)
                       ? td_fail(err, TD_ERR_USAGE, "the key comes twice")
                       : parse(equals + 1, &value, err);
    if (code == TD_OK) {
        json_object_object_add(values, key, value);
    } else {
        td_error_prefix(err, "%.100s", key);
    }
    free(key);
    return code;
}

td_code read_pairs(const arguments *args, value_parser *parse, json_object *map, td_error *err)
{
    for (size_t i = 1; i < args->count; i++) {
        TD_TRY(add_pair(map, args->words[i], parse, err));
    }
    return TD_OK;
}

/* Arguments of the form KEY=VALUE. */
#ifndef TD_CLI_PAIRS_H
#define TD_CLI_PAIRS_H

#include "cli/arguments.h"

typedef td_code value_parser(const char *text, json_object **value, td_error *err);

/* JSON, or else the word as text, unless it starts as JSON's strings and containers do. */
value_parser parse_json_or_word;

/* Adds the command's words after the first to a map. */
td_code read_pairs(const arguments *args, value_parser *parse, json_object *map, td_error *err);

#endif

/* JSON from the user, on its way to the daemon. */
#ifndef TD_CLI_JSON_READ_H
#define TD_CLI_JSON_READ_H

#include <json-c/json.h>

#include "protocol/pack.h"

/* Reads exactly one value, in which NaN and Infinity are allowed. `text` is followed by a NUL.
 * Bad syntax is `invalid`, and a number too large to send is `dtype`. JSON's null is NULL. */
td_code parse_json(td_str text, json_object **value, td_error *err);

void pack_json(td_packer *packer, json_object *value);

#endif

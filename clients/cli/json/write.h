/* The daemon's replies as JSON. What is written is always safe for a terminal. */
#ifndef TD_CLI_JSON_WRITE_H
#define TD_CLI_JSON_WRITE_H

#include <msgpack.h>
#include <stdio.h>

#include "base/str.h"

void write_json_string(FILE *out, td_str text);

/* As a string, in base64. */
void write_json_bytes(FILE *out, td_str bytes);

void write_json(FILE *out, const msgpack_object *object);

/* One line on standard output. */
void print_json(const msgpack_object *object);

#endif

/* Specs, shapes and attrs from a reply, as short text for people. */
#ifndef TD_CLI_SPEC_H
#define TD_CLI_SPEC_H

#include <msgpack.h>
#include <stdio.h>

/* float32[3, ?], (int64, string) or {obs: float32[4], reward: float32}. */
void write_spec(FILE *out, const msgpack_object *spec);

/* [5, 3, ?], or such shapes in a list or map. */
void write_shape(FILE *out, const msgpack_object *shape);

/* Text as it is, and anything else as JSON. */
void write_plainly(FILE *out, const msgpack_object *object);

#endif

/* The body of a frame to effects, which borrow from the input and from its arena. */
#ifndef TD_JOURNAL_DECODE_H
#define TD_JOURNAL_DECODE_H

#include "journal/format.h"
#include "journal/input.h"

/* Reads the effect whose type has been read. The entry's spec names a record's members; where
 * there is none, or it differs, they come as a tuple. */
void td_decode_effect(td_input *in, const td_replay *replay, td_effect *effect);

/* Both give NULL after a failure. */
const td_spec *td_decode_spec(td_input *in);
const td_value *td_decode_rows(td_input *in, int64_t count, const td_spec *spec);

#endif

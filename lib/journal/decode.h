/* The body of a frame to effects, which borrow from the input and from its arena. */
#ifndef TD_JOURNAL_DECODE_H
#define TD_JOURNAL_DECODE_H

#include "journal/format.h"
#include "journal/input.h"

/* Sets the next effect's type, and its time if that changes. False at the end, or on a failure. */
static inline bool td_decode_type(td_input *in, td_effect *effect)
{
    while (in->at < in->end) {
        uint8_t tag = (uint8_t)*in->at++;
        if (tag == TD_TIME_TAG) {
            td_input_word(in, &effect->time);
        } else if (TD_LIKELY(td_effect_subject_of(tag))) {
            effect->type = (td_effect_type)tag;
            return true;
        } else {
            td_input_fail(in, TD_ERR_IO);
        }
    }
    return false;
}

/* Whether it says where rows lie at rest. Format 1 has no such effect. */
static inline bool td_effect_places_rows(td_effect_type type)
{
    return type == TD_EFFECT_CHUNKS || type == TD_EFFECT_STREAMS || type == TD_EFFECT_REMOVE;
}

/* Reads the effect whose type has been read. The entry's spec names a record's members; where
 * there is none, or it differs, they come as a tuple. */
void td_decode_effect(td_input *in, const td_replay *replay, td_effect *effect);

/* Both give NULL after a failure. */
const td_spec *td_decode_spec(td_input *in);
const td_value *td_decode_rows(td_input *in, int64_t count, const td_spec *spec);

#endif

/* How a run's values meet a term, and how they sort. A value that is missing is nil. */
#ifndef TD_DAEMON_FILTER_COMPARE_H
#define TD_DAEMON_FILTER_COMPARE_H

#include <msgpack.h>

#include "daemon/filter/language.h"

/* Before any negation. */
bool td_value_meets(const msgpack_object *value, const td_term *term);
bool td_name_contains(td_str name, td_str pattern);

/* Numbers, then text, then lists. The rest and NaN come last, in either direction. */
int td_values_order(const msgpack_object *a, const msgpack_object *b, bool descending);

#endif

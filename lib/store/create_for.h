/* Making a buffer by a definition, in the same change as its first write. */
#ifndef TD_STORE_CREATE_FOR_H
#define TD_STORE_CREATE_FOR_H

#include "store/write.h"

/* As td_prepare_create, for a name that is free, but with what `value` settles of the spec. The
 * caller goes on to prepare that value's append, with `entry`. */
td_code td_prepare_create_for(td_change *change, td_str name, const td_spec *spec,
                              const td_create_options *options, const td_value *value, td_form form,
                              td_entry **entry, td_error *err);

#endif

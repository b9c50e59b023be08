/* The option --field, which names a member of a record or tuple. */
#ifndef TD_CLI_FIELD_H
#define TD_CLI_FIELD_H

#include "cli/session.h"

/* Follows the option through a spec. Since a name may hold dots, only the spec can say where one
 * step ends. The path is absent if the option is, and lives in the session's arena. */
td_member_keys find_field(session *self, const msgpack_object *spec);

/* Asks with the path as the option `field`, if there is one. */
td_code ask_about_field(session *self, request question, const msgpack_object **result,
                        td_error *err);

/* Asks for only the top-level member that the path starts in. */
void request_member(request *question, td_member_keys path);

/* Narrows the answer to such a request down to the path's end. */
td_code pick_member(td_value *rows, td_member_keys path, td_error *err);

#endif

/* Whether a stream, and the server that has it, suit the bridge. */
#ifndef TD_BRIDGE_VETTING_H
#define TD_BRIDGE_VETTING_H

#include "bridge/stream.h"

/* Fails with `code` if no row could cross. */
td_code vet_settings(const settings *s, const jsStreamConfig *config, td_code code, td_error *err);

/* Says what will work badly. */
void warn_of_risks(natsConnection *connection, const jsStreamConfig *config);

#endif

/* A daemon outlives an upgrade of the package that started it, and then lacks the newer calls. */
#ifndef TD_CLIENT_OUTDATED_H
#define TD_CLIENT_OUTDATED_H

#include "client/draft.h"

/* If that may be the cause of a refusal on this link, adds the daemon's version to it, and how to
 * restart. `draft` is the request, or NULL if it is not known. */
void td_explain_if_outdated(const td_link *link, const td_draft *draft, td_error *refusal);

#endif

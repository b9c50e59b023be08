/* How a bridge proves itself to NATS, and whether it uses TLS. */
#ifndef TD_BRIDGE_CREDENTIALS_H
#define TD_BRIDGE_CREDENTIALS_H

#include <nats/nats.h>

#include "bridge/settings.h"

/* Fails with `denied` if the file of --creds or --seed is unreadable or malformed. */
td_code credentials_check(const settings *given, td_error *err);

/* Sets those of the flags and of the environment, and the options of TLS. */
natsStatus credentials_apply(natsOptions *options, const settings *given);

#endif

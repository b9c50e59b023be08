/* A batch's entries, into the collector's daemon.
 *
 * Two attrs are written in the same step as the rows. COLLECTED_ATTR is the message that brought
 * them, which stops a collector that reads the stream again. "@HOST" is how far that host's rows
 * go, which stops a forwarder that sends a batch again, and shows what never came. */
#ifndef TD_BRIDGE_SINK_H
#define TD_BRIDGE_SINK_H

#include "bridge/bridge.h"
#include "bridge/names.h"
#include "bridge/parts.h"

typedef struct sink {
    bridge *bridge;
    /* Those attrs, as the daemon has them. */
    names buffers; /* NAME: sequence and time */
    names hosts;   /* NAME, a line feed and @HOST: lineage and end */
} sink;

/* Free it even if this fails. It must not move. */
bool sink_init(sink *self, bridge *owner);
void sink_free(sink *self);

/* It reports what it must refuse, and fails only if the daemon can take nothing. */
td_code sink_store(sink *self, const char *host, spot message, td_str batch, td_error *err);

#endif

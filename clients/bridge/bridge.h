/* What forwarding and collecting share.
 *
 * Both keep all that matters in their daemon. So after any failure there they drop what they know
 * and start over, exactly as after a kill. */
#ifndef TD_BRIDGE_BRIDGE_H
#define TD_BRIDGE_BRIDGE_H

#include "bridge/settings.h"
#include "bridge/stream.h"
#include "relay/names.h"
#include "relay/report.h"

typedef struct bridge {
    const settings *settings;
    td_client *client;
    stream stream;
    report report;
    names backlog;             /* see backlog.h; it outlasts a start over */
    char task[32 + LABEL_MAX]; /* tells this bridge from others on the daemon */
} bridge;

/* Each returns TD_OK when it is asked to stop or, with --once, has caught up. */
td_code forward(bridge *self, td_error *err);
td_code collect(bridge *self, td_error *err);

#endif

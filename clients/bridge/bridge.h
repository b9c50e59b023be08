/* What forwarding and collecting share.
 *
 * Both keep all that matters in their daemon. So after any failure there they drop what they know
 * and start over, exactly as after a kill. */
#ifndef TD_BRIDGE_BRIDGE_H
#define TD_BRIDGE_BRIDGE_H

#include "bridge/names.h"
#include "bridge/report.h"
#include "bridge/settings.h"
#include "bridge/stream.h"
#include "client/client.h"

/* Names that hold a bridge's own state and metrics, and never cross. */
#define OWN_PREFIX "_bridge/"

/* Marks a buffer or run as collected. In a buffer it holds a place in the stream. */
#define COLLECTED_ATTR "tensord.collected"

/* Starts the key of each host's place in a collected buffer. */
#define HOST_ATTR_PREFIX "@"

/* Starts the keys of a forwarder's notes on a buffer. */
#define FORWARDED_ATTR_PREFIX "tensord.forwarded."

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

/* Whether the daemon turned one request down, as against being unable to serve any. */
static inline bool is_refusal(td_code code)
{
    return code != TD_OK && code != TD_ERR_IO && code < TD_ERR_CONNECTION;
}

static inline td_str item_str(const td_item *item)
{
    td_str text = {0};
    text.data = td_item_text(item, &text.size);
    return text;
}

static inline td_arg str_arg(const char *key, td_str text)
{
    return (td_arg){key, TD_IS_TEXT, text.size, {.pointer = text.data}};
}

static inline bool starts_with(td_str text, const char *prefix)
{
    return td_str_is((td_str){text.data, TD_MIN(text.size, strlen(prefix))}, prefix);
}

#endif

/* What all share who copy rows from one daemon to another: the bridge, and `tensorctl sync`.
 * Rows travel as entries (entry.h), and a sink stores each of them once (sink.h). */
#ifndef TD_RELAY_RELAY_H
#define TD_RELAY_RELAY_H

#include "client/client.h"

/* The longest name of a host or stream. */
#define LABEL_MAX 64

/* Names that hold a bridge's own state and metrics, and never cross. */
#define OWN_PREFIX "_bridge/"

/* Marks a buffer or run as collected. In a buffer it holds a place in the stream. */
#define COLLECTED_ATTR "tensord.collected"

/* Starts the key of each host's place in a collected buffer. */
#define HOST_ATTR_PREFIX "@"

/* Starts the keys of a forwarder's notes on a buffer. */
#define FORWARDED_ATTR_PREFIX "tensord.forwarded."

/* A message of the stream. Its time tells it from the same number in an earlier stream. */
typedef struct spot {
    uint64_t sequence;
    int64_t time; /* Unix nanoseconds; 0 if unknown */
} spot;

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

/* A batch's entries, into the collector's daemon.
 *
 * Two attrs are written in the same step as the rows. COLLECTED_ATTR is the message that brought
 * them, which stops a collector that reads the stream again. "@HOST" is how far that host's rows
 * go, which stops a forwarder that sends a batch again, and shows what never came. */
#ifndef TD_RELAY_SINK_H
#define TD_RELAY_SINK_H

#include "relay/names.h"
#include "relay/notes.h"
#include "relay/relay.h"
#include "relay/report.h"

#define TARGET_SIZE (LABEL_MAX + TD_NAME_MAX + 2)

typedef struct sink_config {
    td_client *client;
    report *report;
    notes *notes; /* they have been read */
    const char *pattern;
    bool by_host; /* names start with their host's */
    bool mirror;  /* rewinds, resumes and renames are carried out */
    /* Entries come straight from their source, and in no message. So none is lost, and one that is
     * refused can be read again. Its owner saves the notes. */
    bool direct;
} sink_config;

/* The numbers of a hole: rows that were lost on the way, and that their source can send again. */
enum {
    HOLE_LINEAGE,
    HOLE_START,
    HOLE_END, /* of the rows that are held up */
};

typedef struct sink {
    sink_config config;
    names runs; /* that have been made ready for rows */
    /* Those attrs, as the daemon has them. */
    names buffers; /* NAME: sequence and time */
    names hosts;   /* NAME, a line feed and @HOST: lineage and end */
    /* The holes of the next batch's host, by the name there. No row behind one is stored. While
     * this is NULL, lost rows are reported and passed over. */
    names *holes;
} sink;

/* Free it even if this fails. It must not move. */
bool sink_init(sink *self, sink_config config);
void sink_free(sink *self);

/* It reports what it must refuse, and fails only if the daemon can take nothing. */
td_code sink_store(sink *self, const char *host, spot message, td_str batch, td_error *err);

#endif

#include "bridge/reader.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#define PULL_MESSAGES 16
#define PULL_SECONDS 2
#define LATE_SECONDS 2
#define DRY_SECONDS 1.5
#define WAIT_MILLISECONDS 500
#define FORGOTTEN_SECONDS 30
#define NANOSECONDS INT64_C(1000000000)

td_code reader_open(reader *self, uint64_t sequence, td_error *err)
{
    stream *from = self->stream;
    jsConsumerConfig config;
    jsConsumerConfig_Init(&config);
    config.DeliverPolicy = js_DeliverByStartSequence;
    config.OptStartSeq = sequence;
    config.AckPolicy = js_AckNone;
    config.InactiveThreshold = FORGOTTEN_SECONDS * NANOSECONDS;
    config.MemoryStorage = true;
    config.Replicas = 1;
    jsConsumerInfo *info = NULL;
    natsStatus status =
        js_AddConsumer(&info, from->js, from->settings->stream, &config, NULL, NULL);
    if (!status && asprintf(&self->pull_subject, "$JS.API.CONSUMER.MSG.NEXT.%s.%s",
                            from->settings->stream, info->Name) < 0) {
        self->pull_subject = NULL;
        status = NATS_NO_MEMORY;
    }
    jsConsumerInfo_Destroy(info);
    status = status ? status : natsInbox_Create(&self->inbox_subject);
    if (!status) {
        status = natsConnection_SubscribeSync(&self->inbox, from->connection, self->inbox_subject);
    }
    return status ? stream_fail(from, "read", status, err) : TD_OK;
}

void reader_close(reader *self)
{
    natsMsg_Destroy(self->held);
    natsSubscription_Destroy(self->inbox);
    natsInbox_Destroy(self->inbox_subject);
    free(self->pull_subject);
    *self = (reader){.stream = self->stream};
}

static natsStatus pull(reader *self)
{
    /* A server drops a client to which it cannot write for some seconds. */
    double now = td_monotonic_time();
    bool slow = now - self->asked_at > PULL_SECONDS + 1;
    self->window = slow ? 1 : TD_MIN(2 * self->window, PULL_MESSAGES);
    char request[64];
    snprintf(request, sizeof request, "{\"batch\":%d,\"expires\":%d000000000}", self->window,
             PULL_SECONDS);
    self->asked = self->window;
    self->asked_at = self->heard_at = now;
    return natsConnection_PublishRequestString(self->stream->connection, self->pull_subject,
                                               self->inbox_subject, request);
}

/* A message with no reply subject is a status, and 408 is the usual end of a request. */
static natsStatus take_status(reader *self)
{
    const char *status = "";
    natsMsgHeader_Get(self->held, "Status", &status);
    self->dry = td_monotonic_time() - self->heard_at > DRY_SECONDS;
    self->asked = 0;
    return status && strcmp(status, "408") == 0 ? NATS_OK : NATS_CONNECTION_DISCONNECTED;
}

static natsStatus take_message(reader *self, delivery *next)
{
    jsMsgMetaData *about = NULL;
    natsStatus status = natsMsg_GetMetaData(&about, self->held);
    if (!status && about->Sequence.Consumer != ++self->delivered) {
        status = NATS_MISMATCH; /* one was lost on its way here */
    }
    if (!status) {
        *next = (delivery){{natsMsg_GetData(self->held), (size_t)natsMsg_GetDataLength(self->held)},
                           natsMsg_GetSubject(self->held),
                           {about->Sequence.Stream, about->Timestamp},
                           about->NumPending};
        self->asked--;
        self->dry = false;
        self->heard_at = td_monotonic_time();
    }
    jsMsgMetaData_Destroy(about);
    return status;
}

td_code reader_next(reader *self, delivery *next, td_error *err)
{
    *next = (delivery){0};
    natsMsg_Destroy(self->held);
    self->held = NULL;
    natsStatus status = self->asked > 0 ? NATS_OK : pull(self);
    status =
        status ? status : natsSubscription_NextMsg(&self->held, self->inbox, WAIT_MILLISECONDS);
    if (status == NATS_TIMEOUT &&
        td_monotonic_time() - self->heard_at < PULL_SECONDS + LATE_SECONDS &&
        natsConnection_Status(self->stream->connection) == NATS_CONN_STATUS_CONNECTED) {
        return TD_OK;
    }
    if (status == NATS_TIMEOUT && stream_clear_link(self->stream) == NATS_OK) {
        status = natsSubscription_NextMsg(&self->held, self->inbox, 0);
    }
    if (!status) {
        status = natsMsg_GetReply(self->held) ? take_message(self, next) : take_status(self);
    }
    return status ? stream_fail(self->stream, "read", status, err) : TD_OK;
}

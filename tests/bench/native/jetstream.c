/* One JetStream message for each row, which is what the bridge's batches are measured against. */
#include <nats/nats.h>
#include <stdatomic.h>
#include <stdio.h>

#include "support.h"

#define MOST_PENDING 4096
#define STALL_MILLISECONDS 60000

static atomic_bool refused;

static void must(natsStatus status)
{
    require(status == NATS_OK, natsStatus_GetText(status));
}

static void note_refusal(jsCtx *js, jsPubAckErr *error, void *context)
{
    (void)js, (void)error, (void)context;
    refused = true;
}

/* URL SUBJECT COUNT: seconds for each row, until the stream has acknowledged all. */
static void publish(char **arguments)
{
    long count = number(arguments[2]);
    jsOptions options;
    must(jsOptions_Init(&options));
    options.PublishAsync.MaxPending = MOST_PENDING;
    options.PublishAsync.StallWait = STALL_MILLISECONDS;
    options.PublishAsync.ErrHandler = note_refusal;
    natsConnection *connection = NULL;
    jsCtx *js = NULL;
    must(natsConnection_ConnectTo(&connection, arguments[0]));
    must(natsConnection_JetStream(&js, connection, &options));

    double start = now();
    for (long i = 0; i < count; i++) {
        float row[ROW_WIDTH];
        fill_row(row, i);
        must(js_PublishAsync(js, arguments[1], row, sizeof row, NULL));
    }
    must(js_PublishAsyncComplete(js, NULL));
    require(!refused, "JetStream refused a row");
    printf("%g\n", (now() - start) / (double)count);
    jsCtx_Destroy(js);
    natsConnection_Destroy(connection);
}

int main(int argc, char **argv)
{
    static const bench_job jobs[] = {{"publish", 3, publish}, {0}};
    return run_job(jobs, argc, argv);
}

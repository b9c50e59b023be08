/* Valkey's side of the C benchmarks, through hiredis. Each job's arguments start SOCKET KEY. */
#include <hiredis/hiredis.h>
#include <stdio.h>
#include <string.h>

#include "support.h"

#define PIPELINE_DEPTH 1000
#define READS_IN_FLIGHT 2

static redisContext *context;

/* A command that is encoded once, as a td_appender's is. Its last argument is the row. */
static char *command;
static size_t command_size;

static void connect_to(const char *path)
{
    context = redisConnectUnix(path);
    require(context && !context->err, "cannot connect to Valkey");
    context->reader->maxbuf = 0; /* keeps its buffer between large replies */
}

static void prepare(char **arguments)
{
    connect_to(arguments[0]);
    float row[ROW_WIDTH] = {0};
    int size =
        redisFormatCommand(&command, "%s %s %b", arguments[2], arguments[1], row, sizeof row);
    require(size > 0, "cannot format the command");
    command_size = (size_t)size;
}

static void queue_row(long index)
{
    float row[ROW_WIDTH];
    fill_row(row, index);
    memcpy(command + command_size - strlen("\r\n") - sizeof row, row, sizeof row);
    require(redisAppendFormattedCommand(context, command, command_size) == REDIS_OK,
            context->errstr);
}

static void send_queued(void)
{
    for (int done = 0; !done;) {
        require(redisBufferWrite(context, &done) == REDIS_OK, context->errstr);
    }
}

static redisReply *next_reply(int type)
{
    redisReply *reply = NULL;
    require(redisGetReply(context, (void **)&reply) == REDIS_OK, context->errstr);
    require(reply->type == type, reply->str ? reply->str : "a reply of the wrong type");
    return reply;
}

/* COMMAND COUNT: seconds for each acknowledged append. */
static void append(char **arguments)
{
    long count = number(arguments[3]);
    prepare(arguments);
    double start = now();
    for (long i = 0; i < count; i++) {
        queue_row(i);
        freeReplyObject(next_reply(REDIS_REPLY_INTEGER));
    }
    printf("%g\n", (now() - start) / (double)count);
}

/* COMMAND COUNT: seconds for each pipelined append. The next batch goes before the last one's
 * replies are read, so that client and server work at once. */
static void stream(char **arguments)
{
    long count = number(arguments[3]);
    prepare(arguments);
    double start = now();
    for (long sent = 0, answered = 0; answered < count;) {
        long earlier = sent;
        while (sent < count && sent < earlier + PIPELINE_DEPTH) {
            queue_row(sent++);
        }
        send_queued();
        for (; answered < earlier; answered++) {
            freeReplyObject(next_reply(REDIS_REPLY_INTEGER));
        }
    }
    printf("%g\n", (now() - start) / (double)count);
}

static double sum_pieces(const char *key, long count)
{
    double sum = 0;
    for (long asked = 0, got = 0; got < count; got++) {
        while (asked < count && asked < got + READS_IN_FLIGHT) {
            require(redisAppendCommand(context, "GET %s:%ld", key, asked++) == REDIS_OK,
                    context->errstr);
        }
        send_queued();
        redisReply *piece = next_reply(REDIS_REPLY_STRING);
        sum += sum_floats((const float *)piece->str, piece->len / sizeof(float));
        freeReplyObject(piece);
    }
    return sum;
}

/* PIECES: the seconds to read KEY:0, KEY:1... and sum them, the second time, and the sum. */
static void read_and_sum(char **arguments)
{
    long count = number(arguments[2]);
    connect_to(arguments[0]);
    sum_pieces(arguments[1], count);
    double start = now();
    double sum = sum_pieces(arguments[1], count);
    printf("%g %.17g\n", now() - start, sum);
}

int main(int argc, char **argv)
{
    static const bench_job jobs[] = {
        {"append", 4, append}, {"stream", 4, stream}, {"read", 3, read_and_sum}, {0}};
    int status = run_job(jobs, argc, argv);
    redisFreeCommand(command);
    redisFree(context);
    return status;
}

/* Our side of the C benchmarks, through libtensord. Each job's arguments start ADDRESS NAME. */
#include <stdio.h>
#include <stdlib.h>
#include <tensord.h>
#include <unistd.h>

#include "support.h"

#define PAUSE_MICROSECONDS 500

static td_error err;
static td_client *client;
static td_appender *appender;

static void must(td_code code)
{
    require(code == TD_OK, err.message);
}

/* Rows are scalars at rank 0, and otherwise ROW_WIDTH wide. */
static void open_appender(char **arguments, int rank)
{
    must(td_client_connect(arguments[0], NULL, &client, &err));
    must(td_appender_new(client, arguments[1], TD_FLOAT32, rank, (int64_t[]){ROW_WIDTH}, NULL,
                         &appender, &err));
}

static void append_row(long index)
{
    float row[ROW_WIDTH];
    int64_t size = 0;
    fill_row(row, index);
    must(td_appender_append(appender, row, &size, &err));
    require(size > index, "the buffer did not grow");
}

/* COUNT: seconds for each acknowledged append. */
static void append(char **arguments)
{
    long count = number(arguments[2]);
    open_appender(arguments, 1);
    double start = now();
    for (long i = 0; i < count; i++) {
        append_row(i);
    }
    printf("%g\n", (now() - start) / (double)count);
}

/* COUNT: the seconds of every append, with a pause before each. */
static void latencies(char **arguments)
{
    long count = number(arguments[2]);
    open_appender(arguments, 1);
    for (long i = 0; i < count; i++) {
        usleep(PAUSE_MICROSECONDS);
        double start = now();
        append_row(i);
        printf("%g ", now() - start);
    }
    printf("\n");
}

static void stream(char **arguments, int rank)
{
    long count = number(arguments[2]);
    open_appender(arguments, rank);
    double start = now();
    for (long i = 0; i < count; i++) {
        float row[ROW_WIDTH];
        fill_row(row, i);
        must(td_appender_append_nowait(appender, row, &err));
    }
    must(td_client_flush(client, NULL, &err));
    printf("%g\n", (now() - start) / (double)count);
}

/* COUNT: seconds for each no-wait append, until all are applied. */
static void stream_rows(char **arguments)
{
    stream(arguments, 1);
}

static void stream_scalars(char **arguments)
{
    stream(arguments, 0);
}

/* The seconds to read a buffer and sum it, the second time, and the sum. */
static void read_and_sum(char **arguments)
{
    must(td_client_connect(arguments[0], NULL, &client, &err));
    double seconds = 0, sum = 0;
    for (int round = 0; round < 2; round++) {
        double start = now();
        td_tensor *rows = NULL;
        must(td_client_values(client, arguments[1], NULL, &rows, &err));
        sum = sum_floats(td_tensor_data(rows), (size_t)td_tensor_element_count(rows));
        td_tensor_release(rows);
        seconds = now() - start;
    }
    printf("%g %.17g\n", seconds, sum);
}

int main(int argc, char **argv)
{
    static const bench_job jobs[] = {
        {"append", 3, append},      {"latencies", 3, latencies},
        {"stream", 3, stream_rows}, {"stream-scalars", 3, stream_scalars},
        {"read", 2, read_and_sum},  {0}};
    int status = run_job(jobs, argc, argv);
    td_appender_release(appender);
    td_client_release(client);
    return status;
}

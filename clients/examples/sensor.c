/* Keeps the latest readings of a three-axis sensor, and asks the daemon for their mean.
 *
 *     cc sensor.c $(pkg-config --cflags --libs tensord)
 */
#include <inttypes.h>
#include <stdio.h>
#include <tensord.h>

static td_code record(td_client *td, td_error *err)
{
    td_appender *readings = NULL;
    const td_arg *options = TD_ARGS(td_int("max_rows", 1000), td_bool("exist_ok", true));
    td_code code = td_client_create(td, "sensor", NULL, options, NULL, err);
    if (code == TD_OK) {
        code = td_appender_new(td, "sensor", TD_FLOAT32, 1, (int64_t[]){3}, NULL, &readings, err);
    }
    for (int i = 0; code == TD_OK && i < 100000; i++) {
        float reading[3] = {(float)(i % 10), 0.5F, -9.75F};
        code = td_appender_append_nowait(readings, reading, err);
    }
    td_appender_release(readings);
    return code;
}

static td_code report(td_client *td, td_error *err)
{
    td_reply *info = NULL;
    td_tensor *mean = NULL;
    float axes[3];
    bool failed = td_client_info(td, "sensor", NULL, &info, err) ||
                  td_client_reduce(td, "sensor", "mean", NULL, &mean, err) ||
                  td_tensor_read(mean, TD_FLOAT32, axes, 3, err);
    if (!failed) {
        printf("mean of the last %" PRId64 " readings: %g %g %g\n",
               td_item_int(td_item_get(td_reply_root(info), "size")), axes[0], axes[1], axes[2]);
    }
    td_tensor_release(mean);
    td_reply_release(info);
    return failed ? err->code : TD_OK;
}

int main(void)
{
    td_error err;
    td_client *td = NULL;
    bool failed = td_client_connect(NULL, NULL, &td, &err) || record(td, &err) ||
                  report(td, &err) || td_client_close(td, &err);
    if (failed) {
        fprintf(stderr, "%s: %s\n", td_code_name(err.code), err.message);
    }
    td_client_release(td);
    return failed;
}

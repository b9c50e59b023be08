/* Any bytes as each of the options that filter, order and lay out runs, over runs of many kinds. */
#include "harness.h"

static void begin(td_packer *packer, const char *method, size_t parameter_count)
{
    td_pack_array(packer, 4);
    td_pack_uint(packer, 0);
    td_pack_uint(packer, 1);
    td_pack_text(packer, method);
    td_pack_array(packer, parameter_count);
}

static void pack_run(td_packer *packer, const char *name, double number)
{
    begin(packer, "set_run", 2);
    td_pack_text(packer, name);
    td_pack_map(packer, 5);
    td_pack_double(td_pack_key(packer, "lr"), number);
    td_pack_text(td_pack_key(packer, "model"), name);
    td_pack_bool(td_pack_key(packer, "done"), number > 0);
    td_pack_map(td_pack_key(packer, "config"), 1);
    td_pack_uint(td_pack_key(packer, "seed"), UINT64_MAX);
    td_pack_array(td_pack_key(packer, "tags"), 2);
    td_pack_text(packer, name);
    td_pack_double(packer, number);
    begin(packer, "log", 2);
    td_pack_text(packer, name);
    td_pack_map(packer, 1);
    td_pack_double(td_pack_key(packer, number > 0 ? "acc" : "loss"), number);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const options[] = {"where", "order", "columns"};
    td_bytes requests = {0};
    td_packer packer;
    td_error err;
    td_packer_start(&packer, &requests, TD_MIB);
    pack_run(&packer, "a", 0.01);
    pack_run(&packer, "sweep/b", -3);
    pack_run(&packer, "sweep/\xc3\xa9", __builtin_nan(""));
    for (size_t i = 0; i < TD_COUNT(options); i++) {
        begin(&packer, "runs", 1);
        td_pack_map(&packer, 1);
        td_pack_str(td_pack_key(&packer, options[i]), (td_str){(const char *)data, size});
    }
    if (td_packer_finish(&packer, &err) == TD_OK) {
        harness_start(NULL, NULL);
        harness_send(requests.data, requests.size, -1);
        harness_finish();
    }
    td_bytes_free(&requests);
    return 0;
}

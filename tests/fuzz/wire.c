/* Any bytes on a connection: the scanner, the parser and every method behind them. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t cut = size ? data[size - 1] * size / 256 : 0; /* so that messages come in pieces too */
    harness_start(NULL, NULL);
    harness_send(data, cut, -1);
    harness_send(data + cut, size - cut, -1);
    harness_finish();
    return 0;
}

/* Reading an info, for this project's own clients. */
#ifndef TD_CLIENT_INFO_H
#define TD_CLIENT_INFO_H

#include "client/raw.h"

/* How many bytes of a metric's name are its run's. A slash and its key follow. */
size_t td_info_run_size(const msgpack_object *info);

#endif

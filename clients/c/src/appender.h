#ifndef TD_CLIENT_APPENDER_H
#define TD_CLIENT_APPENDER_H

#include "client/raw.h"

/* The key of a TD_RECORD_ROW for rows like this one. */
void td_pack_row_key(td_packer *packer, const char *name, const td_array *row, bool create);

#endif

#include "journal/format.h"

#include <string.h>
#include <xxhash.h>

td_file_header td_file_header_make(td_file_id id, uint64_t salt)
{
    return td_file_header_in(TD_FORMAT, id, salt);
}

td_file_header td_file_header_in(uint32_t format, td_file_id id, uint64_t salt)
{
    td_file_header header = {.format = format, .kind = id.kind, .number = id.number, .salt = salt};
    memcpy(header.magic, TD_MAGIC, sizeof header.magic);
    header.check = XXH3_64bits(&header, offsetof(td_file_header, check));
    return header;
}

uint64_t td_frame_digest(const td_frame_header *header, uint64_t offset)
{
    return XXH3_64bits_withSeed(header, offsetof(td_frame_header, check), offset);
}

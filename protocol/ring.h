/* The write ring's format. docs/protocol-extensions.md says how it is used. */
#ifndef TD_PROTOCOL_RING_H
#define TD_PROTOCOL_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/macros.h"
#include "protocol/pack.h"

/* The file is one header page and then the records, in a power of two of bytes. */
#define TD_RING_HEADER_SIZE (4 * TD_KIB)
#define TD_RING_LEAST_SIZE (64 * TD_KIB)
#define TD_RING_MOST_SIZE (16 * TD_MIB)

/* Positions count bytes ever written. The byte at a position is at position % size, so a record
 * may wrap around the end. */
typedef struct td_ring_header {
    alignas(128) _Atomic uint64_t head; /* by the client: the end of the last whole record */
    alignas(128) _Atomic uint64_t tail; /* by the daemon: all below it is journalled */
    /* Set by the daemon before it stops polling. The client that clears it rings the doorbell. */
    alignas(128) _Atomic uint32_t asleep;
    _Atomic uint32_t refused; /* by the daemon: 1 while `flush` has a refusal to report */
} td_ring_header;

typedef enum td_record_type {
    /* No key. The body is a notification. */
    TD_RECORD_MESSAGE = 1,
    /* `append` of a dense numeric row. The key is the MessagePack array [name, dtype, shape,
     * create], and the body is the row's elements, row-major. */
    TD_RECORD_ROW = 2,
    /* `log` of scalar numbers. The key is the MessagePack array [run, [key, ...], options], and the
     * body is a td_record_stamp, then a float64 for each key. The options are `worker`, `max_rows`
     * and `persist`, or nil. */
    TD_RECORD_SCALARS = 3,
    /* The same, with default steps: the stamp's is ignored. */
    TD_RECORD_SCALARS_NO_STEP = 4,
    /* `append` of a record whose fields are dense and numeric. The key is the MessagePack array
     * [name, [[field, dtype, shape], ...], create], and the body is each field's elements in turn.
     */
    TD_RECORD_FIELDS = 5,
} td_record_type;

/* A record is this, its key, its body, and padding to a multiple of TD_RECORD_ALIGNMENT. The daemon
 * applies neighbours with the same header and key as one write, which is what makes them cheap. */
typedef struct td_record_header {
    uint32_t body_size;
    uint16_t key_size;
    uint16_t type;
} td_record_header;

typedef struct td_record_stamp {
    int64_t step;
    double time;
} td_record_stamp;

#define TD_RECORD_ALIGNMENT 8

/* The most that td_record_size may be. A larger write goes as a request. */
#define TD_RECORD_MAX (64 * TD_KIB)

static inline size_t td_record_size(const td_record_header *header)
{
    return td_round_up(sizeof *header + header->key_size + header->body_size, TD_RECORD_ALIGNMENT);
}

typedef struct td_row_key {
    td_str name;
    td_dtype dtype;
    int rank;
    const int64_t *dims;
    bool create;
    td_str definition; /* a packed map, which goes in the place of `create` unless it is empty */
} td_row_key;

/* Whether a row of this rank leaves room for the row axis. A client sends no record of one that
 * does not, since a daemon may take it for damage and drop the feed. */
static inline td_code td_row_record_check(int rank, td_error *err)
{
    if (TD_UNLIKELY(rank >= TD_RANK_CEILING)) {
        return td_fail(err, TD_ERR_LIMIT, "rank %d is past max_rank", rank);
    }
    return TD_OK;
}

void td_pack_row_key(td_packer *packer, const td_row_key *key);

typedef struct td_row_field {
    td_str name;
    td_dtype dtype;
    int rank;
    const int64_t *dims;
} td_row_field;

/* The fields stand for the key's dtype and shape. */
void td_pack_fields_key(td_packer *packer, const td_row_key *key, const td_row_field *fields,
                        size_t count);

/* `options` is a packed map. */
void td_pack_scalars_key(td_packer *packer, td_str run, const td_str *keys, size_t count,
                         td_str options);

#endif

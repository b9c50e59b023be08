/* Results of libtensord that are more than a number or a tensor:
 *
 *     int64_t size = td_item_int(td_item_get(td_reply_root(info), "size"));
 *
 * A reply is immutable and reference-counted, and outlives its client. */
#ifndef TENSORD_REPLY_H
#define TENSORD_REPLY_H

#include <tensord/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct td_reply td_reply;

/* A part of a reply, which lasts as long as the reply does. */
typedef struct td_item td_item;

typedef enum td_item_kind {
    TD_ITEM_NIL = 0,
    TD_ITEM_BOOL = 1,
    TD_ITEM_INT = 2,
    TD_ITEM_UINT = 3, /* an integer past INT64_MAX */
    TD_ITEM_FLOAT = 4,
    TD_ITEM_TEXT = 5,
    TD_ITEM_BYTES = 6,
    TD_ITEM_LIST = 7,
    TD_ITEM_MAP = 8,
    TD_ITEM_OTHER = 9, /* a MessagePack ext */
} td_item_kind;

/* Both take NULL. */
TD_API td_reply *td_reply_retain(td_reply *reply);
TD_API void td_reply_release(td_reply *reply);

TD_API const td_item *td_reply_root(const td_reply *reply);

/* An item of this reply as a tensor, which shares the reply's memory and keeps it alive. */
TD_API td_code td_reply_tensor(td_reply *reply, const td_item *item, td_tensor **tensor,
                               td_error *err);

/* An item such as info's `spec`. */
TD_API td_code td_item_spec(const td_item *item, td_row_spec **spec, td_error *err);

/* The rest take NULL as nil, so they chain. Of an item of another kind they give 0 or NULL. */
TD_API td_item_kind td_item_kind_of(const td_item *item);
TD_API bool td_item_bool(const td_item *item);
TD_API int64_t td_item_int(const td_item *item);
TD_API uint64_t td_item_uint(const td_item *item);
TD_API double td_item_float(const td_item *item); /* of an integer too */

/* Text or bytes, with no NUL after it. */
TD_API const char *td_item_text(const td_item *item, size_t *size);

/* Of a list or map. td_item_at gives a map's values, and td_item_key its keys. */
TD_API size_t td_item_count(const td_item *item);
TD_API const td_item *td_item_at(const td_item *item, size_t index);
TD_API const td_item *td_item_key(const td_item *item, size_t index);
TD_API const td_item *td_item_get(const td_item *item, const char *key);

#ifdef __cplusplus
}
#endif

#endif

/* Options, attrs and other arguments of libtensord, written in place with no allocation:
 *
 *     td_client_values(td, "m", TD_ARGS(td_int("start", -5), td_int("step", 2)), &rows, &err);
 *
 * Options go by the protocol's names, so a new one needs no new library. */
#ifndef TENSORD_ARGS_H
#define TENSORD_ARGS_H

#include <tensord/reply.h>
#include <tensord/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum td_kind_of_arg {
    TD_IS_END = 0,
    TD_IS_NIL = 1,
    TD_IS_BOOL = 2,
    TD_IS_INT = 3,
    TD_IS_UINT = 4,
    TD_IS_FLOAT = 5,
    TD_IS_TEXT = 6,
    TD_IS_BYTES = 7,
    TD_IS_LIST = 8,
    TD_IS_MAP = 9,
    TD_IS_TENSOR = 10,
    TD_IS_SPEC = 11,
    TD_IS_ITEM = 12,
} td_kind_of_arg;

/* One value, which borrows all that it points to. A list or map is an array of these that ends
 * with td_end(), or NULL if it is empty. Make them with the functions below. */
typedef struct td_arg {
    const char *key; /* in a map; a list ignores it */
    td_kind_of_arg kind;
    size_t size; /* of text or bytes */
    union {
        uint64_t bits;
        double number;
        const void *pointer;
    } as;
} td_arg;

TD_API td_arg td_end(void);
TD_API td_arg td_nil(const char *key);
TD_API td_arg td_bool(const char *key, bool value);
TD_API td_arg td_int(const char *key, int64_t value);
TD_API td_arg td_uint(const char *key, uint64_t value);
TD_API td_arg td_float(const char *key, double value);
TD_API td_arg td_binary(const char *key, const void *data, size_t size);
TD_API td_arg td_list_of(const char *key, const td_arg *items);
TD_API td_arg td_map_of(const char *key, const td_arg *entries);

/* For each of these, NULL is nil. */
TD_API td_arg td_text(const char *key, const char *text);
TD_API td_arg td_tensor_arg(const char *key, const td_tensor *tensor);
TD_API td_arg td_spec_arg(const char *key, const td_row_spec *spec);
TD_API td_arg td_item_arg(const char *key, const td_item *item);

/* A list or map that lasts to the end of the enclosing block. For C only. */
#define TD_ARGS(...) ((const td_arg[]){__VA_ARGS__, td_end()})

#ifdef __cplusplus
}
#endif

#endif

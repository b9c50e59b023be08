/* Errors and element types, shared by libtensord and libtensord-core. */
#ifndef TENSORD_TYPES_H
#define TENSORD_TYPES_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef TD_API
#define TD_API __attribute__((visibility("default")))
#endif

/* Codes below 100 are the wire protocol's numbers. The others arise in a client. */
typedef enum td_code {
    TD_OK = 0,
    TD_ERR_INVALID = 1,
    TD_ERR_UNKNOWN_METHOD = 2,
    TD_ERR_NOT_FOUND = 3,
    TD_ERR_EXISTS = 4,
    TD_ERR_SHAPE = 5,
    TD_ERR_DTYPE = 6,
    TD_ERR_LIMIT = 7,
    TD_ERR_TIMEOUT = 8,
    TD_ERR_DENIED = 9,
    TD_ERR_IO = 10,
    TD_ERR_RANGE = 11,
    TD_ERR_PROTOCOL = 12,
    TD_ERR_FULL = 13,
    TD_ERR_CONNECTION = 100,
    TD_ERR_INTERRUPTED = 101,
} td_code;

#define TD_MESSAGE_MAX 1020

/* A function that fails fills this and returns the same code. After a success, ignore it. */
typedef struct td_error {
    td_code code;
    char message[TD_MESSAGE_MAX]; /* UTF-8, NUL-terminated; the error's data lies past its end */
} td_error;

/* The numbers are stored on disk, and never change. */
typedef enum td_dtype {
    TD_DTYPE_UNKNOWN = 0,
    TD_BOOL = 1,
    TD_INT8 = 2,
    TD_INT16 = 3,
    TD_INT32 = 4,
    TD_INT64 = 5,
    TD_UINT8 = 6,
    TD_UINT16 = 7,
    TD_UINT32 = 8,
    TD_UINT64 = 9,
    TD_FLOAT16 = 10,
    TD_BFLOAT16 = 11,
    TD_FLOAT32 = 12,
    TD_FLOAT64 = 13,
    TD_COMPLEX64 = 14,
    TD_COMPLEX128 = 15,
    TD_STRING = 16,
    TD_BYTES = 17,
} td_dtype;

typedef enum td_structure {
    TD_ARRAY = 0,
    TD_TUPLE = 1,
    TD_RECORD = 2,
} td_structure;

/* A dimension that is unknown, or that may differ from row to row. */
#define TD_RAGGED (-1)
#define TD_UNKNOWN_RANK (-1)

/* The protocol's name for a code, such as "not_found". */
TD_API const char *td_code_name(td_code code);

/* An error's data, such as "limit" or "count", which programs may rely on as they may not on its
 * message. These give -1 and NULL if it has no such number or text. The text lies in `err`. */
TD_API int64_t td_error_number(const td_error *err, const char *key);
TD_API const char *td_error_text(const td_error *err, const char *key);

/* The protocol's name for a dtype, such as "float32". */
TD_API const char *td_dtype_name(td_dtype dtype);

#ifdef __cplusplus
}
#endif

#endif

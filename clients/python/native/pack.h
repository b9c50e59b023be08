/* Python to MessagePack.
 *
 * Packing may run any Python code, such as an object's __array__, which may change the containers
 * that are being packed. So nothing here keeps a borrowed reference across a step. */
#ifndef TDPY_PACK_H
#define TDPY_PACK_H

#include "module.h"

#include "client/raw.h"

/* How deep a message's params lie: in the message's array, and in their own. */
#define TDPY_PARAM_DEPTH 2

typedef enum tdpy_tuples {
    TDPY_TUPLES_BARE,    /* as arrays, which the daemon reads as its spec says */
    TDPY_TUPLES_WRAPPED, /* as {"tuple": ...} */
    TDPY_TUPLES_ASK,     /* bare if the buffer has a settled spec */
} tdpy_tuples;

typedef struct tdpy_packer {
    td_packer *out;
    td_draft *draft; /* NULL if `out` is no draft's */
    PyObject *lent;  /* a list of what the draft has borrowed, or NULL; the owner releases it */
    int conversions; /* of foreign objects, one inside the other */
    tdpy_tuples tuples;
    PyObject *connection, *name; /* whom TDPY_TUPLES_ASK asks, and about what */
} tdpy_packer;

/* `depth` counts the containers around the object. */

/* As bare MessagePack: an argument, an option or an attr. */
bool tdpy_pack_plain(tdpy_packer *packer, PyObject *object, int depth);

/* As one of the protocol's values, in which a dict is a record. */
bool tdpy_pack_value(tdpy_packer *packer, PyObject *object, int depth);

/* The options that are not None, in a map that leaves room for `extra` more. */
bool tdpy_pack_options(tdpy_packer *packer, PyObject *options, size_t extra);

/* Ends a packer that was started on bytes of its own, which this frees, and returns those bytes.
 * `ok` is whether packing went well. */
PyObject *tdpy_finish_bytes(td_packer *out, bool ok);

/* The options that are not None, as the bytes of a map. */
PyObject *tdpy_options_as_bytes(PyObject *options);

/* Of a bytes object. Empty for NULL. */
static inline td_str tdpy_bytes_view(PyObject *bytes)
{
    return bytes ? (td_str){PyBytes_AsString(bytes), (size_t)Py_SIZE(bytes)} : (td_str){0};
}

#endif

#include "cli/display/spec.h"

#include "cli/display/terminal.h"
#include "cli/json/write.h"
#include "protocol/unpack.h"

void write_plainly(FILE *out, const msgpack_object *object)
{
    if (object->type == MSGPACK_OBJECT_STR) {
        write_text(out, (td_str){object->via.str.ptr, object->via.str.size});
    } else {
        write_json(out, object);
    }
}

/* `container` is an array or a map. */
static void write_each(FILE *out, const msgpack_object *container, const char brackets[2],
                       void (*write_one)(FILE *, const msgpack_object *))
{
    bool map = container->type == MSGPACK_OBJECT_MAP;
    putc(brackets[0], out);
    for (uint32_t i = 0; i < (map ? container->via.map.size : container->via.array.size); i++) {
        fputs(i ? ", " : "", out);
        if (map) {
            write_plainly(out, &container->via.map.ptr[i].key);
            fputs(": ", out);
        }
        write_one(out, map ? &container->via.map.ptr[i].val : &container->via.array.ptr[i]);
    }
    putc(brackets[1], out);
}

void write_shape(FILE *out, const msgpack_object *shape)
{
    if (shape->type == MSGPACK_OBJECT_NIL) {
        putc('?', out);
    } else if (shape->type == MSGPACK_OBJECT_ARRAY || shape->type == MSGPACK_OBJECT_MAP) {
        write_each(out, shape, shape->type == MSGPACK_OBJECT_MAP ? "{}" : "[]", write_shape);
    } else {
        write_plainly(out, shape);
    }
}

void write_spec(FILE *out, const msgpack_object *spec)
{
    const msgpack_object *record = td_object_get(spec, "record");
    const msgpack_object *tuple = td_object_get(spec, "tuple");
    if (record || tuple) {
        write_each(out, record ? record : tuple, record ? "{}" : "()", write_spec);
        return;
    }
    const msgpack_object *dtype = td_object_get(spec, "dtype");
    const msgpack_object *shape = td_object_get(spec, "shape");
    const msgpack_object *layout = td_object_get(spec, "layout");
    if (dtype) {
        write_plainly(out, dtype);
    } else {
        fputs("any", out);
    }
    if (!shape) {
        fputs(dtype ? "[...]" : "", out);
    } else if (shape->via.array.size > 0) {
        write_shape(out, shape);
    }
    if (layout) {
        fputs(" layout ", out);
        write_shape(out, layout);
    }
}

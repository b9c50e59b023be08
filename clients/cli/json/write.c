#include "cli/json/write.h"

#include <inttypes.h>

#include "cli/display/numbers.h"
#include "protocol/unpack.h"

void write_json_string(FILE *out, td_str text)
{
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    putc('"', out);
    for (size_t at = 0; at < text.size;) {
        uint32_t point = 0;
        size_t size = td_utf8_next((td_str){text.data + at, text.size - at}, &point);
        const char *escaped = size == 1 ? memchr(special, (int)point, sizeof special - 1) : NULL;
        if (escaped) {
            fprintf(out, "\\%c", letters[escaped - special]);
        } else if (size == 0 || td_is_unprintable(point)) {
            fprintf(out, "\\u%04x", size ? point : 0xfffd);
        } else {
            fwrite_unlocked(text.data + at, 1, size, out);
        }
        at += TD_MAX(size, 1);
    }
    putc('"', out);
}

void write_json_bytes(FILE *out, td_str bytes)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    putc('"', out);
    for (size_t at = 0; at < bytes.size; at += 3) {
        uint8_t three[3] = {0};
        size_t count = TD_MIN(bytes.size - at, sizeof three);
        memcpy(three, bytes.data + at, count);
        int bits = three[0] << 16 | three[1] << 8 | three[2];
        for (size_t i = 0; i < 4; i++) {
            putc_unlocked(i <= count ? alphabet[bits >> (18 - 6 * i) & 63] : '=', out);
        }
    }
    putc('"', out);
}

/* An attr's map may have keys of any type, and JSON's may not. */
static void write_key(FILE *out, const msgpack_object *key)
{
    td_str text;
    if (td_object_text(key, &text)) {
        write_json_string(out, text);
    } else if (key->type <= MSGPACK_OBJECT_FLOAT64 || key->type == MSGPACK_OBJECT_FLOAT32) {
        putc('"', out);
        write_json(out, key);
        putc('"', out);
    } else {
        write_json_string(out, td_str_from(td_object_kind(key)));
    }
}

static void write_map(FILE *out, const msgpack_object_map *map)
{
    putc('{', out);
    for (uint32_t i = 0; i < map->size; i++) {
        fputs(i ? ", " : "", out);
        write_key(out, &map->ptr[i].key);
        fputs(": ", out);
        write_json(out, &map->ptr[i].val);
    }
    putc('}', out);
}

static void write_array(FILE *out, const msgpack_object_array *array)
{
    putc('[', out);
    for (uint32_t i = 0; i < array->size; i++) {
        fputs(i ? ", " : "", out);
        write_json(out, &array->ptr[i]);
    }
    putc(']', out);
}

void write_json(FILE *out, const msgpack_object *object)
{
    const msgpack_object_union *via = &object->via;
    switch (object->type) {
    case MSGPACK_OBJECT_NIL:
        fputs("null", out);
        break;
    case MSGPACK_OBJECT_BOOLEAN:
        fputs(via->boolean ? "true" : "false", out);
        break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        fprintf(out, "%" PRIu64, via->u64);
        break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        fprintf(out, "%" PRId64, via->i64);
        break;
    case MSGPACK_OBJECT_FLOAT32:
        fputs(format_float(via->f64, TD_FLOAT32).text, out);
        break;
    case MSGPACK_OBJECT_FLOAT64:
        fputs(format_float(via->f64, TD_FLOAT64).text, out);
        break;
    case MSGPACK_OBJECT_STR:
        write_json_string(out, (td_str){via->str.ptr, via->str.size});
        break;
    case MSGPACK_OBJECT_BIN:
        write_json_bytes(out, (td_str){via->bin.ptr, via->bin.size});
        break;
    case MSGPACK_OBJECT_EXT:
        write_json_bytes(out, (td_str){via->ext.ptr, via->ext.size});
        break;
    case MSGPACK_OBJECT_ARRAY:
        write_array(out, &via->array);
        break;
    case MSGPACK_OBJECT_MAP:
        write_map(out, &via->map);
        break;
    }
}

void print_json(const msgpack_object *object)
{
    write_json(stdout, object);
    putchar('\n');
}

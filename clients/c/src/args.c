#include "client/args.h"

static td_arg of_bits(const char *key, td_kind_of_arg kind, uint64_t bits)
{
    return (td_arg){.key = key, .kind = kind, .as.bits = bits};
}

static td_arg of_pointer(const char *key, td_kind_of_arg kind, const void *pointer, size_t size)
{
    return (td_arg){.key = key, .kind = kind, .size = size, .as.pointer = pointer};
}

td_arg td_end(void)
{
    return of_bits(NULL, TD_IS_END, 0);
}

td_arg td_nil(const char *key)
{
    return of_bits(key, TD_IS_NIL, 0);
}

td_arg td_bool(const char *key, bool value)
{
    return of_bits(key, TD_IS_BOOL, value);
}

td_arg td_int(const char *key, int64_t value)
{
    return of_bits(key, TD_IS_INT, (uint64_t)value);
}

td_arg td_uint(const char *key, uint64_t value)
{
    return of_bits(key, TD_IS_UINT, value);
}

td_arg td_float(const char *key, double value)
{
    return (td_arg){.key = key, .kind = TD_IS_FLOAT, .as.number = value};
}

td_arg td_binary(const char *key, const void *data, size_t size)
{
    return of_pointer(key, TD_IS_BYTES, data, size);
}

td_arg td_list_of(const char *key, const td_arg *items)
{
    return of_pointer(key, TD_IS_LIST, items, 0);
}

td_arg td_map_of(const char *key, const td_arg *entries)
{
    return of_pointer(key, TD_IS_MAP, entries, 0);
}

td_arg td_text(const char *key, const char *text)
{
    return text ? of_pointer(key, TD_IS_TEXT, text, strlen(text)) : td_nil(key);
}

td_arg td_tensor_arg(const char *key, const td_tensor *tensor)
{
    return of_pointer(key, tensor ? TD_IS_TENSOR : TD_IS_NIL, tensor, 0);
}

td_arg td_spec_arg(const char *key, const td_row_spec *spec)
{
    return of_pointer(key, spec ? TD_IS_SPEC : TD_IS_NIL, spec, 0);
}

td_arg td_item_arg(const char *key, const td_item *item)
{
    return of_pointer(key, item ? TD_IS_ITEM : TD_IS_NIL, item, 0);
}

td_arg td_value_arg(const td_value *value)
{
    return of_pointer(NULL, (td_kind_of_arg)TD_IS_VALUE, value, 0);
}

size_t td_args_count(const td_arg *args)
{
    size_t count = 0;
    while (args && args[count].kind != TD_IS_END) {
        count++;
    }
    return count;
}

const td_arg *td_args_find(const td_arg *options, const char *key)
{
    for (; options && options->kind != TD_IS_END; options++) {
        if (options->kind != TD_IS_NIL && options->key && strcmp(options->key, key) == 0) {
            return options;
        }
    }
    return NULL;
}

td_code td_args_check_keys(const td_arg *options, const char *const *known, td_error *err)
{
    for (; options && options->kind != TD_IS_END; options++) {
        TD_TRY(td_require(options->key, "an option's key", err));
        const char *const *match = known;
        while (*match && strcmp(*match, options->key) != 0) {
            match++;
        }
        if (!*match) {
            return td_fail(err, TD_ERR_INVALID, "unknown option \"%s\"", options->key);
        }
    }
    return TD_OK;
}

td_code td_args_bool(const td_arg *options, const char *key, bool *value, td_error *err)
{
    const td_arg *option = td_args_find(options, key);
    if (option && option->kind != TD_IS_BOOL) {
        return td_fail(err, TD_ERR_INVALID, "%s must be a boolean", key);
    }
    *value = option ? option->as.bits : *value;
    return TD_OK;
}

td_code td_args_number(const td_arg *options, const char *key, double *value, td_error *err)
{
    const td_arg *option = td_args_find(options, key);
    switch (option ? option->kind : TD_IS_NIL) {
    case TD_IS_NIL:
        return TD_OK;
    case TD_IS_FLOAT:
        *value = option->as.number;
        return TD_OK;
    case TD_IS_INT:
        *value = (double)(int64_t)option->as.bits;
        return TD_OK;
    case TD_IS_UINT:
        *value = (double)option->as.bits;
        return TD_OK;
    default:
        return td_fail(err, TD_ERR_INVALID, "%s must be a number", key);
    }
}

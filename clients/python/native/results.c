#include "results.h"

#include "arrays.h"

static PyObject *read_value(const msgpack_object *object, td_reply *reply)
{
    td_arena arena = {0};
    td_value value;
    td_error err;
    PyObject *result = td_reply_value(reply, object, &arena, &value, &err) == TD_OK
                           ? tdpy_from_value(&value, reply)
                           : tdpy_raise(&err);
    td_arena_free(&arena);
    return result;
}

static PyObject *read_list(const msgpack_object_array *array,
                           PyObject *(*read_item)(const msgpack_object *))
{
    PyObject *list = PyList_New(array->size);
    for (uint32_t i = 0; list && i < array->size; i++) {
        PyObject *item = read_item(&array->ptr[i]);
        if (!item || PyList_SetItem(list, i, item) < 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

/* A key must hash, so an array is a tuple, and a map the text of a dict. */
static PyObject *read_key(const msgpack_object *key)
{
    bool is_array = key->type == MSGPACK_OBJECT_ARRAY;
    PyObject *read = is_array ? read_list(&key->via.array, read_key) : tdpy_from_object(key);
    if (!read || !(is_array || key->type == MSGPACK_OBJECT_MAP)) {
        return read;
    }
    PyObject *hashable = is_array ? PyList_AsTuple(read) : PyObject_Repr(read);
    Py_DECREF(read);
    return hashable;
}

/* With a `reply`, the members that are maps are values. */
static PyObject *read_map(const msgpack_object_map *map, td_reply *reply)
{
    PyObject *dict = PyDict_New();
    for (uint32_t i = 0; dict && i < map->size; i++) {
        const msgpack_object *member = &map->ptr[i].val;
        PyObject *key = read_key(&map->ptr[i].key);
        PyObject *item = !key                                          ? NULL
                         : reply && member->type == MSGPACK_OBJECT_MAP ? read_value(member, reply)
                                                                       : tdpy_from_object(member);
        if (!item || PyDict_SetItem(dict, key, item) < 0) {
            Py_CLEAR(dict);
        }
        Py_XDECREF(key);
        Py_XDECREF(item);
    }
    return dict;
}

PyObject *tdpy_from_object(const msgpack_object *object)
{
    const msgpack_object_union *via = &object->via;
    switch (object->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        return PyBool_FromLong(via->boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return PyLong_FromUnsignedLongLong(via->u64);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return PyLong_FromLongLong(via->i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return PyFloat_FromDouble(via->f64);
    case MSGPACK_OBJECT_STR:
        return PyUnicode_DecodeUTF8(via->str.ptr, via->str.size, "replace");
    case MSGPACK_OBJECT_BIN:
        return PyBytes_FromStringAndSize(via->bin.ptr, via->bin.size);
    case MSGPACK_OBJECT_EXT:
        return Py_BuildValue("(iy#)", via->ext.type, via->ext.ptr, (Py_ssize_t)via->ext.size);
    case MSGPACK_OBJECT_ARRAY:
        return read_list(&via->array, tdpy_from_object);
    case MSGPACK_OBJECT_MAP:
        return read_map(&via->map, NULL);
    default:
        return Py_NewRef(Py_None);
    }
}

PyObject *tdpy_from_reply(td_reply *reply, td_result_form form)
{
    const msgpack_object *object = td_reply_object(reply);
    if (form == TD_GIVES_VALUE) {
        return read_value(object, reply);
    }
    if (form == TD_GIVES_VALUES && object->type == MSGPACK_OBJECT_MAP) {
        return read_map(&object->via.map, reply);
    }
    return tdpy_from_object(object);
}

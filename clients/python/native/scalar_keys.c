#include "scalar_keys.h"

typedef struct tdpy_key_set {
    PyObject *packed;
    size_t count;
    PyObject *keys[];
} key_set;

static void free_set(key_set *set)
{
    if (set) {
        for (size_t i = 0; i < set->count; i++) {
            Py_DECREF(set->keys[i]);
        }
        Py_DECREF(set->packed);
        PyMem_Free(set);
    }
}

static inline bool matches(const key_set *set, const tdpy_metrics *metrics, bool by_text)
{
    if (!set || set->count != metrics->count) {
        return false;
    }
    for (size_t i = 0; i < set->count; i++) {
        PyObject *key = metrics->entries[i].key;
        if (set->keys[i] != key && !(by_text && PyUnicode_Compare(set->keys[i], key) == 0)) {
            return false;
        }
    }
    return true;
}

static size_t slot_of(const tdpy_metrics *metrics)
{
    size_t hash = 0;
    for (size_t i = 0; i < metrics->count; i++) {
        hash = 31 * hash + (size_t)PyObject_Hash(metrics->entries[i].key);
    }
    return hash % TDPY_KEY_SLOTS;
}

static PyObject *pack_key(const tdpy_metrics *metrics, PyObject *run, PyObject *options)
{
    td_str name, *keys = PyMem_Calloc(metrics->count, sizeof *keys);
    if (!keys) {
        return PyErr_NoMemory();
    }
    bool ok = tdpy_utf8(run, TD_ERR_INVALID, &name);
    for (size_t i = 0; ok && i < metrics->count; i++) {
        ok = tdpy_utf8(metrics->entries[i].key, TD_ERR_INVALID, &keys[i]);
    }
    td_bytes bytes = {0};
    td_packer out;
    td_packer_start(&out, &bytes, SIZE_MAX);
    if (ok) {
        td_pack_scalars_key(&out, name, keys, metrics->count, tdpy_bytes_view(options));
    }
    PyMem_Free(keys);
    return tdpy_finish_bytes(&out, ok);
}

static key_set *new_set(const tdpy_metrics *metrics, PyObject *run, PyObject *options)
{
    PyObject *packed = pack_key(metrics, run, options);
    if (!packed) {
        return NULL;
    }
    key_set *set = PyMem_Malloc(sizeof *set + metrics->count * sizeof *set->keys);
    if (!set) {
        Py_DECREF(packed);
        PyErr_NoMemory();
        return NULL;
    }
    set->packed = packed;
    set->count = metrics->count;
    for (size_t i = 0; i < set->count; i++) {
        set->keys[i] = Py_NewRef(metrics->entries[i].key);
    }
    return set;
}

PyObject *tdpy_scalar_keys_get(tdpy_scalar_keys *cache, const tdpy_metrics *metrics, PyObject *run,
                               PyObject *options)
{
    if (TD_LIKELY(matches(cache->last, metrics, false))) {
        return cache->last->packed;
    }
    key_set **slot = &cache->slots[slot_of(metrics)];
    if (!matches(*slot, metrics, true)) {
        key_set *set = new_set(metrics, run, options);
        if (!set) {
            return NULL;
        }
        free_set(*slot);
        *slot = set;
    }
    cache->last = *slot;
    return cache->last->packed;
}

void tdpy_scalar_keys_clear(tdpy_scalar_keys *cache)
{
    for (size_t i = 0; i < TDPY_KEY_SLOTS; i++) {
        free_set(cache->slots[i]);
    }
    *cache = (tdpy_scalar_keys){0};
}

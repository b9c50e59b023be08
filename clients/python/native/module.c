#include "module.h"

#include "appender.h"
#include "arrays.h"
#include "backup.h"
#include "capsules.h"
#include "connection.h"
#include "handles.h"
#include "holder.h"
#include "logger.h"
#include "shapes.h"
#include "splits.h"
#include "waiting.h"

tdpy_imports tdpy;

PyObject *tdpy_import(const char *module, const char *name)
{
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *found = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return found;
}

PyTypeObject *tdpy_add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    if (type && PyModule_AddType(module, type) < 0) {
        Py_CLEAR(type);
    }
    return type;
}

void tdpy_free(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

static bool import_names(void)
{
    const struct {
        PyObject **slot;
        const char *module, *name;
    } names[] = {
        {&tdpy.ndarray, "numpy", "ndarray"},
        {&tdpy.numpy_scalar, "numpy", "generic"},
        {&tdpy.empty, "numpy", "empty"},
        {&tdpy.array, "numpy", "array"},
        {&tdpy.error, "tensord._errors", "Error"},
        {&tdpy.errors_by_code, "tensord._errors", "BY_CODE"},
        {&tdpy.typed, "tensord._values", "Typed"},
        {&tdpy.media, "tensord._values", "Media"},
        {&tdpy.defined, "tensord._values", "Defined"},
        {&tdpy.to_value, "tensord._values", "to_value"},
        {&tdpy.to_metric, "tensord._values", "to_metric"},
        {&tdpy.to_plain, "tensord._values", "to_plain"},
        {&tdpy.to_text, "tensord._settings", "to_text"},
        {&tdpy.from_bfloat16_bits, "tensord._dtypes", "from_bfloat16_bits"},
    };
    for (size_t i = 0; i < TD_COUNT(names); i++) {
        *names[i].slot = tdpy_import(names[i].module, names[i].name);
        if (!*names[i].slot) {
            return false;
        }
    }
    return true;
}

static bool make_dtypes(void)
{
    PyObject *maker = tdpy_import("numpy", "dtype");
    bool ok = maker != NULL;
    for (td_dtype dtype = TD_BOOL; ok && dtype <= TD_BYTES; dtype++) {
        const char *name = td_dtype_name(dtype == TD_BFLOAT16 ? TD_UINT16 : dtype);
        tdpy.dtypes[dtype] =
            PyObject_CallFunction(maker, "s", td_dtype_is_text(dtype) ? "O" : name);
        ok = tdpy.dtypes[dtype] != NULL;
    }
    Py_XDECREF(maker);
    return ok;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tensord._native", .m_size = -1};

__attribute__((visibility("default"))) PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = import_names() && make_dtypes() ? PyModule_Create(&definition) : NULL;
    bool ok = module && tdpy_add_memory_type(module) && tdpy_add_connection_type(module) &&
              tdpy_add_appender_type(module) && tdpy_add_logger_type(module) &&
              PyModule_AddFunctions(module, tdpy_backup_functions) == 0 &&
              PyModule_AddFunctions(module, tdpy_capsule_functions) == 0 &&
              PyModule_AddFunctions(module, tdpy_handle_functions) == 0 &&
              PyModule_AddFunctions(module, tdpy_holder_functions) == 0 &&
              PyModule_AddFunctions(module, tdpy_shape_functions) == 0 &&
              PyModule_AddFunctions(module, tdpy_split_functions) == 0 &&
              PyModule_AddFunctions(module, tdpy_waiting_functions) == 0 &&
              PyModule_AddStringConstant(module, "VERSION", TD_VERSION) == 0;
    if (!ok) {
        Py_CLEAR(module);
    }
    return module;
}

#include "store/read.h"
#include "store/state.h"

static td_code make_view(td_entry *entry, td_arena *arena, td_view *view, td_error *err)
{
    td_entry_finish_chores(entry);
    *view = (td_view){.first = td_entry_memory_first(entry), .size = entry->size - entry->unloaded};
    TD_TRY(td_entry_check_kind(entry, TD_KINDS_WITH_ROWS, err));
    const td_spec *spec = entry->spec_size ? td_spec_copy(entry->spec, arena) : entry->spec;
    if (!spec) {
        return td_fail_memory(err);
    }
    if (view->size == 0) {
        return td_rows_empty(spec, arena, &view->rows, err);
    }
    if (!td_rowset_value(entry->rows, spec, view->size, arena, &view->rows) ||
        !(view->pin = td_pin_rows(&entry->store->pool, entry->rows, arena))) {
        return td_fail_memory(err);
    }
    return TD_OK;
}

td_code td_entry_view(td_entry *entry, td_arena *arena, td_view *view, td_error *err)
{
    return td_name_error(td_entry_name(entry), make_view(entry, arena, view, err), err);
}

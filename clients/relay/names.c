#include "relay/names.h"

#include <stdlib.h>

bool names_init(names *set)
{
    *set = (names){0};
    td_list_init(&set->order);
    return td_table_init(&set->table, NULL);
}

void names_free(names *set)
{
    TD_LIST_FOREACH (link, &set->order) {
        td_bytes_free(&TD_OWNER(link, named, order)->value);
        free(TD_OWNER(link, named, order));
    }
    td_table_free(&set->table);
}

named *names_add(names *set, td_str name)
{
    named *item = names_find(set, name);
    if (!item && (item = calloc(1, sizeof *item + name.size + 1))) {
        memcpy(item->text, name.data, name.size);
        td_table_add(&set->table, &item->link, (td_str){item->text, name.size});
        td_list_push(&set->order, &item->order);
    }
    return item;
}

void names_remove(names *set, named *item)
{
    td_table_remove(&set->table, &item->link);
    td_list_remove(&item->order);
    td_bytes_free(&item->value);
    free(item);
}

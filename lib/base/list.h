/* A circular, doubly linked list whose links live inside its items. */
#ifndef TD_BASE_LIST_H
#define TD_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Both a list's head and an item's link. A link that is in no list points at itself. */
typedef struct td_list {
    struct td_list *previous, *next;
} td_list;

static inline void td_list_init(td_list *list)
{
    list->previous = list->next = list;
}

static inline bool td_list_empty(const td_list *list)
{
    return list->next == list;
}

/* Harmless on a link that is in no list. */
static inline void td_list_remove(td_list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    td_list_init(link);
}

/* `link` is in no list. */
static inline void td_list_push(td_list *list, td_list *link)
{
    link->previous = list->previous;
    link->next = list;
    list->previous->next = link;
    list->previous = link;
}

/* Removes and returns the first link, or NULL. */
static inline td_list *td_list_pop(td_list *list)
{
    td_list *link = list->next;
    if (link == list) {
        return NULL;
    }
    list->next = link->next;
    link->next->previous = list;
    td_list_init(link);
    return link;
}

/* Moves every item of `from` to the end of `list`. */
static inline void td_list_splice(td_list *list, td_list *from)
{
    if (!td_list_empty(from)) {
        from->next->previous = list->previous;
        list->previous->next = from->next;
        from->previous->next = list;
        list->previous = from->previous;
        td_list_init(from);
    }
}

/* The body may remove `link`, but no other. */
#define TD_LIST_FOREACH(link, list)                                                                \
    for (td_list * (link) = (list)->next, *link##_next = (link)->next; (link) != (list);           \
         (link) = link##_next, link##_next = (link)->next)

#endif

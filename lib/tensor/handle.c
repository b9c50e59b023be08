/* A tensor is one allocation: a root, then a node for each member, and all their dims and names. */
#include "tensor/handle.h"

#include <stdalign.h>
#include <stdlib.h>

#include "tensor/layout.h"

struct td_tensor {
    struct root *root;
    const td_value *value;
    const td_tensor *members;
    bool shared;
};

typedef struct root {
    atomic_size_t references;
    td_tensor_owner owner;
    td_arena arena; /* whose memory it has taken */
    td_tensor node;
    td_value value;
    alignas(max_align_t) char memory[];
} root;

/* One walk both measures a tensor and builds it. With no `root` it only measures. */
typedef struct builder {
    root *root;
    size_t size;
} builder;

/* Copies `size` bytes, if there is `data`, and leaves `spare` more zeroed after them. */
static void *put(builder *into, const void *data, size_t size, size_t spare)
{
    char *copy = into->root ? into->root->memory + into->size : NULL;
    if (copy && data && size) {
        memcpy(copy, data, size);
    }
    into->size += td_round_up(size + spare, alignof(td_value));
    return copy;
}

/* The public splits start at 0. */
static const int64_t *put_bounds(builder *into, td_splits splits)
{
    if (splits.at[0] == 0) {
        return splits.at;
    }
    int64_t *bounds = put(into, NULL, ((size_t)splits.count + 1) * sizeof *bounds, 0);
    for (int64_t i = 0; bounds && i <= splits.count; i++) {
        bounds[i] = splits.at[i] - splits.at[0];
    }
    return bounds;
}

static td_array put_array(builder *into, const td_array *array)
{
    size_t rank = (size_t)array->rank;
    td_array copy = *array;
    copy.bare = false;
    copy.dims = put(into, array->dims, rank * sizeof *array->dims, 0);
    bool row_major = td_layout_equal(array->layout, NULL, array->rank);
    copy.layout = row_major ? NULL : put(into, array->layout, rank, 0);
    td_splits *splits = put(into, NULL, (size_t)array->split_count * sizeof *splits, 0);
    for (int k = 0; k < array->split_count; k++) {
        td_splits level = {put_bounds(into, array->splits[k]), array->splits[k].count};
        if (splits) {
            splits[k] = level;
        }
    }
    copy.splits = array->split_count ? splits : NULL;
    return copy;
}

static const td_str *put_names(builder *into, const td_str *names, size_t count)
{
    td_str *copies = put(into, names, count * sizeof *names, 0);
    for (size_t i = 0; i < count; i++) {
        const char *text = put(into, names[i].data, names[i].size, 1);
        if (copies) {
            copies[i].data = text;
        }
    }
    return copies;
}

/* `node` and `copy` are NULL while measuring. */
static void put_value(builder *into, const td_value *value, td_tensor *node, td_value *copy)
{
    td_value made = {.structure = value->structure};
    td_tensor *nodes = NULL;
    bool shared = false;
    if (value->structure == TD_ARRAY) {
        made.array = put_array(into, &value->array);
        const td_tensor_owner *owner = into->root ? &into->root->owner : NULL;
        shared = owner && owner->is_shared && owner->is_shared(owner->context, value->array.data);
    } else {
        td_value *members = put(into, NULL, value->count * sizeof *members, 0);
        nodes = put(into, NULL, value->count * sizeof *nodes, 0);
        for (size_t i = 0; i < value->count; i++) {
            put_value(into, &value->members[i], nodes ? &nodes[i] : NULL,
                      members ? &members[i] : NULL);
            shared |= nodes && nodes[i].shared;
        }
        made.array.rank = TD_UNKNOWN_RANK;
        made.count = value->count;
        made.members = members;
        made.names =
            value->structure == TD_RECORD ? put_names(into, value->names, value->count) : NULL;
    }
    if (node && copy) {
        *copy = made;
        *node = (td_tensor){into->root, copy, nodes, shared};
    }
}

td_code td_tensor_adopt(const td_value *value, const td_tensor_owner *owner, td_tensor **tensor,
                        td_error *err)
{
    if (!tensor) {
        return td_fail(err, TD_ERR_INVALID, "the place for the tensor is NULL");
    }
    td_str device = td_str_from(owner->device ? owner->device : "local");
    builder measured = {0};
    put(&measured, device.data, device.size, 1);
    put_value(&measured, value, NULL, NULL);
    root *made = calloc(1, sizeof *made + measured.size);
    if (!made) {
        return td_fail_memory(err);
    }
    builder building = {.root = made};
    made->references = 1;
    made->owner = *owner;
    made->owner.device = put(&building, device.data, device.size, 1);
    put_value(&building, value, &made->node, &made->value);
    *tensor = &made->node;
    return TD_OK;
}

td_code td_tensor_adopt_arena(const td_value *value, td_arena *arena, td_tensor **tensor,
                              td_error *err)
{
    TD_TRY(td_tensor_adopt(value, &(td_tensor_owner){0}, tensor, err));
    TD_OWNER(*tensor, root, node)->arena = *arena;
    *arena = (td_arena){.budget = arena->budget};
    return TD_OK;
}

td_tensor *td_tensor_retain(const td_tensor *tensor)
{
    if (tensor) {
        atomic_fetch_add(&tensor->root->references, 1);
    }
    return (td_tensor *)tensor;
}

void td_tensor_release(td_tensor *tensor)
{
    root *whole = tensor ? tensor->root : NULL;
    if (whole && atomic_fetch_sub(&whole->references, 1) == 1) {
        td_arena_free(&whole->arena);
        if (whole->owner.release) {
            whole->owner.release(whole->owner.context);
        }
        free(whole);
    }
}

const td_value *td_tensor_value(const td_tensor *tensor)
{
    return tensor->value;
}

const char *td_tensor_device(const td_tensor *tensor)
{
    return tensor->root->owner.device;
}

bool td_tensor_is_shared(const td_tensor *tensor)
{
    return tensor->shared;
}

const td_tensor *td_tensor_member(const td_tensor *tensor, size_t index)
{
    return index < tensor->value->count ? &tensor->members[index] : NULL;
}

/* Making, filling, describing and removing buffers. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/calls/attrs.h"
#include "daemon/calls/definition.h"
#include "daemon/calls/parameters.h"
#include "daemon/methods/listing.h"
#include "daemon/methods/methods.h"
#include "store/read.h"

td_code td_write_create(td_call *call, td_error *err)
{
    td_create_options options;
    td_spec *spec = TD_ARENA_NEW(call->arena, td_spec, 1);
    if (!spec) {
        return td_fail_memory(err);
    }
    if (td_unpack_spec(call->arguments[1].object, call->limits, call->arena, spec, err) != TD_OK ||
        td_create_options_read(&call->options, call->connection, call->arena, &options, err) !=
            TD_OK) {
        return td_call_blame(call, err);
    }
    TD_TRY(td_call_reserve_answer(call, (td_attrs){0}, err));
    return td_prepare_create(&call->change, call->arguments[0].text, spec, &options, err);
}

static td_code read_priorities(td_call *call, td_new_priorities *given, td_error *err)
{
    const msgpack_object *many = td_option_object(&call->options, TD_OPT_PRIORITIES);
    if (td_option_given(&call->options, TD_OPT_PRIORITY)) {
        *given = (td_new_priorities){&call->options.values[TD_OPT_PRIORITY].number, 1, false};
    } else if (many && td_unpack_doubles(many, call->arena, &given->values, &given->count,
                                         &given->for_each, err) != TD_OK) {
        return td_option_blame(TD_OPT_PRIORITIES, err);
    }
    return TD_OK;
}

static td_code write_rows(td_call *call, td_form form, td_error *err)
{
    td_str name = call->arguments[0].text;
    td_entry *entry = td_store_find(call->store, name);
    td_creation creation;
    TD_TRY(td_call_creation(call, entry, &creation, err));
    td_append_options options = {.create = creation.allowed,
                                 .position =
                                     td_option_flag(&call->options, TD_OPT_POSITION, false)};
    options.unpaced = !td_option_flag(&call->options, TD_OPT_PACED, true);
    TD_TRY(read_priorities(call, &options.priorities, err));
    td_value value;
    const msgpack_object *attrs = td_option_object(&call->options, TD_OPT_ATTRS);
    TD_TRY(attrs ? td_call_attrs(call, attrs, &options.attrs, err) : TD_OK);
    TD_TRY(td_call_value(call, call->arguments[1].object,
                         entry ? td_entry_spec(entry) : creation.spec, form, &value, err));
    TD_TRY(td_creation_prepare(&call->change, name, &creation, &value, form, &entry, err));
    return td_prepare_append(&call->change, name, entry, &value, form, &options, err);
}

td_code td_write_append(td_call *call, td_error *err)
{
    return write_rows(call, TD_ONE_ROW, err);
}

td_code td_write_extend(td_call *call, td_error *err)
{
    return write_rows(call, TD_MANY_ROWS, err);
}

td_code td_write_set_shape(td_call *call, td_error *err)
{
    td_member_keys field;
    td_shape shape;
    TD_TRY(td_call_member_keys(call, TD_OPT_FIELD, &field, err));
    if (td_unpack_shape(call->arguments[1].object, call->arena, &shape, err) != TD_OK) {
        return td_call_blame(call, err);
    }
    return td_prepare_set_shape(&call->change, call->arguments[0].text, field, &shape, err);
}

td_code td_write_set_attrs(td_call *call, td_error *err)
{
    td_attrs update;
    TD_TRY(td_call_attrs(call, call->arguments[1].object, &update, err));
    td_entry *entry = NULL;
    td_info info;
    TD_TRY(td_call_info(call, TD_ALL_KINDS, &entry, &info, err));
    TD_TRY(td_call_reserve_answer(call, info.attrs, err));
    return td_prepare_set_attrs(&call->change, call->arguments[0].text, update, err);
}

td_code td_write_set_max_rows(td_call *call, td_error *err)
{
    const msgpack_object *given = call->arguments[1].object;
    td_parameter cap = {.integer = 0};
    td_entry *entry = NULL;
    if (given->type != MSGPACK_OBJECT_NIL && td_parameter_read(TD_AS_POSITIVE, given, &cap, err)) {
        return td_error_prefix(err, "set_max_rows: max_rows");
    }
    TD_TRY(td_call_entry(call, TD_KINDS_WITH_ROWS, &entry, err));
    return td_prepare_set_max_rows(&call->change, entry, cap.integer, err);
}

td_code td_write_delete(td_call *call, td_error *err)
{
    if (!td_call_spares(call, false)) {
        TD_TRY(td_prepare_delete(&call->change, call->arguments[0].text, err));
    }
    call->is_audited = call->change.outcome > 0;
    return TD_OK;
}

td_code td_answer_outcome(td_call *call, td_error *err)
{
    (void)err;
    td_pack_int(td_call_reply(call), call->change.outcome);
    return TD_OK;
}

td_code td_answer_existed(td_call *call, td_error *err)
{
    (void)err;
    td_pack_bool(td_call_reply(call), call->change.outcome != 0);
    return TD_OK;
}

static void pack_settings(td_packer *packer, const td_settings *settings)
{
    td_pack_map(packer, td_settings_count(settings));
    for (size_t i = 0; settings && i < TD_SETTING_COUNT; i++) {
        const td_setting *setting = &settings->all[i];
        if (!setting->given) {
            continue;
        }
        td_pack_text(packer, td_setting_rules[i].name);
        if (setting->text.data) {
            td_pack_str(packer, setting->text);
        } else if (td_setting_rules[i].form == TD_TAKES_COUNT) {
            td_pack_int(packer, (int64_t)setting->number);
        } else {
            td_pack_double(packer, setting->number);
        }
    }
}

static void pack_rewound(td_packer *packer, const td_rewound *rewound)
{
    char id[TD_ID_SIZE];
    snprintf(id, sizeof id, "%016" PRIx64, rewound->head.first_id);
    td_pack_map(packer, 4);
    td_pack_text(td_pack_key(packer, "first_id"), id);
    td_pack_array(td_pack_key(packer, "gaps"), rewound->head.gap_count);
    for (size_t i = 0; i < rewound->head.gap_count; i++) {
        td_gap gap = td_rewound_gap(rewound, i);
        td_pack_array(packer, 2);
        td_pack_uint(packer, gap.start);
        td_pack_uint(packer, gap.stop);
    }
    td_pack_uint(td_pack_key(packer, "forgotten"), rewound->head.forgotten);
    td_pack_array(td_pack_key(packer, "losses"), rewound->head.loss_count);
    for (size_t i = 0; i < rewound->head.loss_count; i++) {
        td_lost_rows loss = td_rewound_loss(rewound, i);
        td_pack_array(packer, 4);
        td_pack_int(packer, loss.step);
        td_pack_int(packer, loss.worker);
        td_pack_double(packer, loss.time);
        td_pack_double(packer, loss.until);
    }
}

static void pack_info(td_packer *packer, const td_info *info)
{
    td_pack_map(packer, 20 + (info->rewound.gaps != NULL));
    td_pack_str(td_pack_key(packer, "name"), info->name);
    td_pack_text(td_pack_key(packer, "id"), info->id);
    td_pack_text(td_pack_key(packer, "kind"), td_kind_name(info->kind));
    td_pack_spec(td_pack_key(packer, "spec"), info->spec);
    td_pack_int(td_pack_key(packer, "size"), info->size);
    td_pack_int(td_pack_key(packer, "total"), info->total);
    td_pack_int_if(td_pack_key(packer, "capacity"), info->capacity != 0, info->capacity);
    td_pack_int_if(td_pack_key(packer, "max_rows"), info->max_rows != 0, info->max_rows);
    td_str op = info->op == TD_OP_NONE ? (td_str){0} : td_str_from(td_op_name(info->op));
    td_pack_str_if(td_pack_key(packer, "op"), op.data != NULL, op);
    td_pack_uint(td_pack_key(packer, "bytes"), info->bytes);
    td_pack_bool(td_pack_key(packer, "persist"), info->persist);
    td_pack_double(td_pack_key(packer, "created"), info->created);
    td_pack_double(td_pack_key(packer, "updated"), info->updated);
    td_pack_attrs(td_pack_key(packer, "attrs"), info->attrs);
    td_pack_str_if(td_pack_key(packer, "run"), info->run.data != NULL, info->run);
    td_pack_str_if(td_pack_key(packer, "key"), info->key.data != NULL, info->key);
    td_pack_uint(td_pack_key(packer, "memory"), info->memory);
    td_pack_uint(td_pack_key(packer, "disk"), info->disk);
    pack_settings(td_pack_key(packer, "settings"), info->settings);
    td_pack_double_if(td_pack_key(packer, "highest_priority"), info->highest_priority > 0,
                      info->highest_priority);
    if (info->rewound.gaps) {
        pack_rewound(td_pack_key(packer, "rewound"), &info->rewound);
    }
}

td_code td_answer_info(td_call *call, td_error *err)
{
    td_entry *entry = NULL;
    td_info info;
    TD_TRY(td_call_info(call, TD_ALL_KINDS, &entry, &info, err));
    pack_info(td_call_reply(call), &info);
    return TD_OK;
}

td_code td_answer_attrs(td_call *call, td_error *err)
{
    td_entry *entry = NULL;
    td_info info;
    TD_TRY(td_call_info(call, TD_ALL_KINDS, &entry, &info, err));
    td_pack_attrs(td_call_reply(call), info.attrs);
    return TD_OK;
}

static td_code list_more(td_listing *listing, td_call *call, td_error *err)
{
    td_reach reach;
    td_page page = td_listing_next(listing, call, td_listing_room(listing, call), &reach);
    td_entry **entries = NULL;
    size_t count = 0;
    TD_TRY(td_store_list(call->store, &page, call->arena, &entries, &count, err));
    td_packer *packer = td_listing_begin_items(listing, call);
    for (size_t i = 0; i < count; i++) {
        td_info info;
        td_entry_info(entries[i], &info);
        pack_info(packer, &info);
    }
    TD_TRY(td_listing_end_items(listing, call, count, err));
    td_listing_pass(listing, reach.stopped_at);
    return TD_OK;
}

td_code td_answer_list(td_call *call, td_error *err)
{
    td_listing *listing = td_listing_of(call);
    if (!listing) {
        return td_fail_memory(err);
    }
    if (!listing->has_seen_all) {
        TD_TRY(list_more(listing, call, err));
    }
    return td_listing_end_step(listing, call, !listing->has_seen_all, err);
}

static void pack_shapes(td_packer *packer, const td_spec *shapes)
{
    if (shapes->structure == TD_ARRAY) {
        td_pack_shape(packer, &shapes->shape, false);
        return;
    }
    bool named = shapes->structure == TD_RECORD;
    (named ? td_pack_map : td_pack_array)(packer, shapes->count);
    for (size_t i = 0; i < shapes->count; i++) {
        if (named) {
            td_pack_str(packer, shapes->names[i]);
        }
        pack_shapes(packer, &shapes->members[i]);
    }
}

td_code td_answer_shape(td_call *call, td_error *err)
{
    const msgpack_object *expected = td_option_object(&call->options, TD_OPT_EXPECT);
    td_entry *entry = NULL;
    td_member_keys field;
    td_shape expect;
    td_spec shapes;
    TD_TRY(td_call_member_keys(call, TD_OPT_FIELD, &field, err));
    if (expected && td_unpack_shape(expected, call->arena, &expect, err) != TD_OK) {
        return td_option_blame(TD_OPT_EXPECT, err);
    }
    TD_TRY(td_call_entry(call, TD_ALL_KINDS, &entry, err));
    TD_TRY(td_entry_shape(entry, field, expected ? &expect : NULL, call->arena, &shapes, err));
    pack_shapes(td_call_reply(call), &shapes);
    return TD_OK;
}

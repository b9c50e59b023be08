#include "journal/bounded.h"

#include "journal/decode.h"
#include "journal/reader.h"

typedef struct scan {
    td_bounded *bounded;
    td_arena arena;
    int64_t placings;
} scan;

static td_code scan_body(scan *self, td_str body, td_error *err)
{
    td_input in = {body.data, body.data + body.size, &self->arena, TD_OK};
    td_effect effect = {0};
    while (td_decode_type(&in, &effect)) {
        td_arena_reset(&self->arena);
        td_decode_effect(&in, self->bounded->player->replay, &effect);
        if (!in.failure && td_effect_places_rows(effect.type)) {
            td_intmap_slot *slot =
                td_intmap_claim(&self->bounded->last_placing, NULL, (int64_t)effect.key);
            if (!slot) {
                return td_fail_memory(err);
            }
            slot->value = ++self->placings;
        }
    }
    return in.failure == TD_ERR_LIMIT ? td_fail_memory(err) : TD_OK;
}

/* It goes on past damage, as a repair does. Counting more than is played only spills less. */
static td_code scan_file(scan *self, td_reader *reader, td_error *err)
{
    td_error problem;
    if (td_reader_check_header(reader, &problem) == TD_HEADER_GOOD
            ? reader->format == TD_FIRST_FORMAT
            : !td_reader_guess_salt(reader)) {
        return TD_OK;
    }
    for (uint64_t offset = sizeof(td_file_header); offset < reader->size;) {
        td_frame frame;
        if (!td_reader_frame(reader, offset, &frame)) {
            offset = td_reader_find(reader, offset + 1, &frame);
            continue;
        }
        TD_TRY(frame.kind == TD_FRAME_EFFECTS ? scan_body(self, frame.body, err) : TD_OK);
        offset = frame.end;
    }
    return TD_OK;
}

static td_code look_ahead(td_bounded *bounded, td_error *err)
{
    scan self = {.bounded = bounded};
    td_code code = TD_OK;
    for (size_t i = 0; code == TD_OK && i < bounded->listing->count; i++) {
        td_reader reader;
        code = td_reader_open(&reader, bounded->directory, bounded->listing->files[i], err);
        if (code == TD_OK) {
            code = td_reader_close(&reader, scan_file(&self, &reader, err), err);
        }
    }
    td_arena_free(&self.arena);
    return code;
}

static bool may_spill(td_overflow *overflow, uint64_t key)
{
    const td_bounded *bounded = TD_OWNER(overflow, td_bounded, overflow);
    const td_intmap_slot *last = td_intmap_find(&bounded->last_placing, (int64_t)key);
    return bounded->has_looked_ahead && (!last || last->value <= bounded->player->placings);
}

/* Only a start that runs short of memory pays for reading the files twice. */
static void on_news(td_overflow *overflow, const td_error *failure)
{
    td_bounded *bounded = TD_OWNER(overflow, td_bounded, overflow);
    td_error err;
    if (!failure) {
        bounded->report("%s holds more than fits in max_memory, so rows are written out as they "
                        "are read",
                        bounded->directory->path);
        bounded->has_looked_ahead = look_ahead(bounded, &err) == TD_OK;
        failure = bounded->has_looked_ahead ? NULL : &err;
    }
    if (failure) {
        bounded->report("rows cannot be written out, and stay in memory, past max_memory if need "
                        "be: %s",
                        failure->message);
    }
}

void td_bounded_begin(td_bounded *bounded, td_player *player, const td_directory *directory,
                      const td_file_list *listing, td_reporter report)
{
    *bounded = (td_bounded){.overflow = {.may_spill = may_spill, .on_news = on_news},
                            .player = player,
                            .directory = directory,
                            .listing = listing,
                            .report = report};
    td_replay_overflow_to(player->replay, &bounded->overflow);
}

void td_bounded_finish(td_bounded *bounded)
{
    td_overflow_finish(&bounded->overflow);
}

void td_bounded_end(td_bounded *bounded, bool keep)
{
    td_overflow_end(&bounded->overflow, keep);
    td_intmap_free(&bounded->last_placing, NULL);
}

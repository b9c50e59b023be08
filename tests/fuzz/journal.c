/* The journal's reader, decoder and replay. An input is one file of a data directory, so the seeds
 * are the .snapshot and .journal files that seeds.py gathers. No fuzzer finds a checksum,
 * so after the reader has had the input, its frames are played whatever their checksums say. */
#include <stdlib.h>

#include "journal/encode.h"
#include "journal/reader.h"
#include "journal/salvage.h"
#include "store/snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition) {
        abort();
    }
}

static void ignore_report(const char *format, ...)
{
    (void)format;
}

static void find_frames(const char *data, size_t size)
{
    td_reader reader = {.id = {TD_FILE_JOURNAL, 2}, .data = data, .size = size};
    td_error err;
    if (td_reader_check_header(&reader, &err) != TD_HEADER_GOOD && !td_reader_guess_salt(&reader)) {
        return;
    }
    td_frame found, frame;
    for (uint64_t at = 0; (at = td_reader_find(&reader, at, &found)) < size; at = found.end) {
        require(at < found.end && found.end <= size);
        require(!td_reader_frame(&reader, at, &frame) || frame.end == found.end);
    }
}

static void play_frames(td_store *store, const char *data, size_t size)
{
    td_salvage salvage;
    td_error err;
    require(td_salvage_begin(&salvage, store, ignore_report, &err) == TD_OK);
    salvage.has_gap = true;
    td_frame_header header;
    for (size_t at = sizeof(td_file_header); at + sizeof header <= size;) {
        memcpy(&header, data + at, sizeof header);
        at += sizeof header;
        td_str body = {data + at, TD_MIN(td_frame_size_of(&header), size - at)};
        if (td_frame_kind_of(&header) == TD_FRAME_EFFECTS) {
            td_player_play(&salvage.player, body, &err);
        }
        at += body.size;
    }
    td_player_settle(&salvage.player, &err);
    td_salvage_settle_folds(&salvage, &err);
    td_salvage_end(&salvage);
}

static void play_effect(td_encoder *encoder, const td_effect *effect, td_player *player)
{
    td_error err;
    td_bytes frame = {0};
    size_t count = 0;
    td_encode_effect(encoder, effect);
    const struct iovec *pieces = td_encoder_finish(encoder, &count);
    for (size_t i = 0; i < count; i++) {
        require(td_bytes_append(&frame, pieces[i].iov_base, pieces[i].iov_len));
    }
    td_encoder_reset(encoder);
    td_str body = {frame.data + sizeof(td_frame_header), frame.size - sizeof(td_frame_header)};
    require(td_player_play(player, body, &err) == TD_OK);
    td_bytes_free(&frame);
}

/* Whatever a repair has accepted, the next start must accept its snapshot. */
static void copy_by_snapshot(td_store *from, td_store *to)
{
    td_error err;
    td_encoder encoder;
    td_player player;
    td_snapshot *snapshot = NULL;
    require(td_encoder_init(&encoder, NULL) && td_player_begin(&player, to, &err) == TD_OK &&
            td_snapshot_begin(from, NULL, &snapshot, &err) == TD_OK);
    td_capture *capture = NULL;
    while (td_snapshot_next(snapshot, 4, &capture, &err) == TD_OK && capture) {
        for (const td_effect *effect = td_capture_effects(capture); effect; effect = effect->next) {
            play_effect(&encoder, effect, &player);
        }
        td_capture_release(capture);
    }
    require(td_player_settle(&player, &err) == TD_OK);
    td_snapshot_end(snapshot);
    td_player_end(&player);
    td_encoder_free(&encoder);
    require(td_store_entry_count(from) == td_store_entry_count(to));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    td_budget budget = {.limit = SIZE_MAX / 2};
    td_store_config config = {.limits = TD_DEFAULT_LIMITS, .budget = &budget, .persist = true};
    td_store *store = NULL, *copy = NULL;
    td_error err;
    require(td_store_open(&config, &store, &err) == TD_OK &&
            td_store_open(&config, &copy, &err) == TD_OK);
    find_frames((const char *)data, size);
    play_frames(store, (const char *)data, size);
    copy_by_snapshot(store, copy);
    td_store_close(copy);
    td_store_close(store);
    require(budget.used == 0);
    return 0;
}

#include "disk/metric_reader.h"

#include "tensor/convert.h"

typedef struct td_leaf_columns {
    int64_t steps[TD_LEAF_ROWS];
    double times[TD_LEAF_ROWS];
    int32_t workers[TD_LEAF_ROWS];
    double values[TD_LEAF_ROWS], widened[TD_LEAF_ROWS];
} leaf_columns;

/* A digest that counts rows that have gone is of no use. */
static const td_digest *digest_of(td_metric_reader *reader, size_t section)
{
    td_source_reader *self = (td_source_reader *)reader;
    if (section >= self->chunk_count) {
        return self->memory.reader.digest(&self->memory.reader, section - self->chunk_count);
    }
    const td_chunk *chunk = &self->source->rest.chunks[section];
    return chunk->first >= self->source->first ? &chunk->digest : NULL;
}

static td_code leaves_of(td_metric_reader *reader, size_t section, const td_digest **digests,
                         size_t *count, td_error *err)
{
    td_source_reader *self = (td_source_reader *)reader;
    if (section >= self->chunk_count) {
        return self->memory.reader.leaves(&self->memory.reader, section - self->chunk_count,
                                          digests, count, err);
    }
    if (!self->fetch) {
        return td_fail(err, TD_NEEDS_DISK, "the rows are on the disk");
    }
    TD_TRY(td_chunk_read_head(self->fetch, &self->source->rest.chunks[section], &self->head, err));
    self->skipped = td_head_find_leaf(&self->head, self->source->first);
    *count = self->head.leaf_count - self->skipped;
    *digests = self->head.digests + self->skipped;
    if (self->head.firsts[self->skipped] < self->source->first) {
        *digests = memcpy(self->digests, *digests, *count * sizeof(td_digest));
        self->digests[0].rows = 0;
    }
    return TD_OK;
}

static td_code read_leaf(td_metric_reader *reader, size_t section, size_t leaf, unsigned members,
                         td_metric_rows *rows, td_error *err)
{
    td_source_reader *self = (td_source_reader *)reader;
    if (section >= self->chunk_count) {
        return self->memory.reader.read(&self->memory.reader, section - self->chunk_count, leaf,
                                        members, rows, err);
    }
    const td_source *source = self->source;
    leaf_columns *columns = self->columns;
    bool has_values =
        source->kind == TD_SCALAR_METRIC_ROWS || self->widened_from != TD_DTYPE_UNKNOWN;
    void *targets[] = {columns->steps, columns->times, columns->workers, columns->values};
    leaf += self->skipped;
    for (size_t i = 0; i < (has_values ? TD_METRIC_MEMBER_COUNT : TD_METRIC_VALUE); i++) {
        if (members & 1U << i) {
            TD_TRY(td_leaf_read_column(self->fetch, &self->head, leaf, source->forms.items[i],
                                       targets[i], err));
        }
    }
    int64_t gone = TD_MAX(source->first - self->head.firsts[leaf], 0);
    *rows = (td_metric_rows){columns->steps + gone, columns->times + gone, columns->workers + gone,
                             has_values ? columns->values + gone : NULL,
                             (size_t)(self->head.digests[leaf].rows - gone)};
    return TD_OK;
}

static const td_digest *no_digest(td_metric_reader *reader, size_t section)
{
    (void)reader;
    (void)section;
    return NULL;
}

static td_code leaves_without_digests(td_metric_reader *reader, size_t section,
                                      const td_digest **digests, size_t *count, td_error *err)
{
    td_code code = leaves_of(reader, section, digests, count, err);
    *digests = NULL;
    return code;
}

static td_code read_widened(td_metric_reader *reader, size_t section, size_t leaf, unsigned members,
                            td_metric_rows *rows, td_error *err)
{
    td_source_reader *self = (td_source_reader *)reader;
    TD_TRY(read_leaf(reader, section, leaf, members, rows, err));
    if (members & 1U << TD_METRIC_VALUE) {
        bool in_memory = section >= self->chunk_count;
        const char *narrow = in_memory ? self->narrow_values : (char *)self->columns->values;
        const int64_t *first = in_memory ? self->memory.rows.steps : self->columns->steps;
        narrow += (size_t)(rows->steps - first) * td_dtype_size(self->widened_from);
        td_widen(self->widened_from, narrow, self->columns->widened, rows->count);
        rows->values = self->columns->widened;
    }
    return TD_OK;
}

td_code td_source_reader_start(td_source_reader *self, const td_source *source, td_fetch *fetch,
                               td_arena *arena, td_error *err)
{
    self->source = source;
    self->fetch = fetch;
    self->chunk_count = 0;
    self->widened_from =
        source->kind == TD_METRIC_ROWS ? td_metric_number_dtype(source->spec) : TD_DTYPE_UNKNOWN;
    bool widens = self->widened_from != TD_DTYPE_UNKNOWN;
    td_source newer = *source;
    if (td_source_needs_disk(
            source)) { /* whole chunks, even where some of their rows are in memory too */
        self->chunk_count = td_rest_find_chunk(&source->rest, source->memory_first - 1) + 1;
        TD_TRY(td_source_narrow(&newer, td_chunk_end(&source->rest.chunks[self->chunk_count - 1]),
                                source->end, arena, err));
    }
    bool needs_columns = widens || (self->chunk_count && fetch);
    self->columns = needs_columns ? TD_ARENA_NEW(arena, leaf_columns, 1) : NULL;
    td_value *rows = TD_ARENA_NEW(arena, td_value, 1);
    if (!rows || (needs_columns && !self->columns)) {
        return td_fail_memory(err);
    }
    TD_TRY(td_source_read(&newer, NULL, arena, rows, err));
    td_memory_reader_start(&self->memory, rows,
                           newer.digest_count ? newer.digests_first - newer.first : 0,
                           newer.digests, newer.digest_count);
    size_t sections = self->chunk_count + self->memory.reader.section_count;
    self->narrow_values = rows->members[TD_METRIC_VALUE].array.data;
    self->reader =
        widens ? (td_metric_reader){sections, no_digest, leaves_without_digests, read_widened}
               : (td_metric_reader){sections, digest_of, leaves_of, read_leaf};
    return TD_OK;
}

typedef struct visit {
    td_metric_reader *reader;
    td_visitor *visitor;
    int64_t position; /* up to which it has got, from its end */
    bool stopped;
} visit;

static int64_t first_of(const visit *walk, int64_t rows)
{
    return walk->visitor->backward ? walk->position - rows : walk->position;
}

static void pass(visit *walk, int64_t rows, td_verdict verdict)
{
    walk->position += walk->visitor->backward ? -rows : rows;
    walk->stopped = verdict == TD_STOP;
}

static bool suffices(visit *walk, const td_digest *digest)
{
    td_verdict verdict =
        digest && digest->rows
            ? walk->visitor->on_digest(walk->visitor, digest, first_of(walk, digest->rows))
            : TD_LOOK_INSIDE;
    if (verdict != TD_LOOK_INSIDE) {
        pass(walk, digest->rows, verdict);
    }
    return verdict != TD_LOOK_INSIDE;
}

static td_code visit_leaves(visit *walk, size_t section, td_error *err)
{
    td_metric_reader *reader = walk->reader;
    td_visitor *visitor = walk->visitor;
    const td_digest *digests = NULL;
    size_t count = 0;
    TD_TRY(reader->leaves(reader, section, &digests, &count, err));
    for (size_t i = 0; i < count && !walk->stopped; i++) {
        size_t leaf = visitor->backward ? count - 1 - i : i;
        if (!suffices(walk, digests ? &digests[leaf] : NULL)) {
            td_metric_rows rows;
            TD_TRY(reader->read(reader, section, leaf, visitor->members, &rows, err));
            pass(walk, (int64_t)rows.count,
                 visitor->on_rows(visitor, &rows, first_of(walk, (int64_t)rows.count)));
        }
    }
    return TD_OK;
}

td_code td_source_visit(const td_source *source, td_fetch *fetch, td_arena *arena,
                        td_visitor *visitor, td_error *err)
{
    td_source_reader tree;
    TD_TRY(td_source_reader_start(&tree, source, fetch, arena, err));
    visit walk = {&tree.reader, visitor, visitor->backward ? source->end : source->first, false};
    for (size_t i = 0, count = tree.reader.section_count; i < count && !walk.stopped; i++) {
        size_t section = visitor->backward ? count - 1 - i : i;
        if (!suffices(&walk, tree.reader.digest(&tree.reader, section))) {
            TD_TRY(visit_leaves(&walk, section, err));
        }
    }
    return TD_OK;
}

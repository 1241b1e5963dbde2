/* Parses the footer.
 *   "PAR1" | pages and indexes | FileMetaData | its size u32 | "PAR1"
 * Hudi keeps a bloom filter of up to megabytes in the middle of FileMetaData, so it is read in windows, and the parser
 * jumps over large values. Member ids are those of parquet.thrift. */
#include "format/parquet/decode/footer.h"

#include <inttypes.h>

#include "format/parquet/decode/calendar.h"
#include "format/parquet/decode/schema.h"

#define MAGIC_BYTES 4
#define TRAILER_BYTES 8
#define WINDOW_BYTES ((size_t)32 << 10)
#define LARGE_VALUE_BYTES 4096
#define MAX_ROWS ((int64_t)1 << 48)
#define TYPE_DEFINED_ORDER 1

typedef struct {
    thrift_in t; /* First, so that a refill can find the rest. */
    pq_file *file;
    uint64_t end;
    buf tail, window;
    span checked; /* The end of the footer, within `tail`. */
    size_t window_bytes;
    pq_schema_node *nodes;
    bool *type_ordered;
    size_t num_nodes, num_orders;
    uint64_t declared_rows;
    parka_status status; /* Why the parse was stopped, if not for damage. */
    parka_error *err;
} parser;

static void stop(parser *p, parka_status status) {
    if (!p->status) p->status = status;
    thrift_fail(&p->t);
}

static void refuse(parser *p, const char *what) {
    stop(p, err_set(p->err, PARKA_UNSUPPORTED, "Parquet %s is not supported", what));
}

static bool refill(thrift_in *t, size_t size) {
    parser *p = (parser *)t;
    uint64_t left = thrift_left(t);
    uint64_t offset = p->end - left;
    if (left <= p->checked.size) {
        t->in = (span){p->checked.at + (p->checked.size - left), left};
    } else {
        p->window.size = 0;
        void *into = buf_extend(&p->window, MIN(MAX(size, p->window_bytes), left));
        p->status = into ? pq_file_footer_bytes(p->file, offset, into, p->window.size, p->err) : err_memory(p->err);
        p->window_bytes *= 2;
        t->in = buf_span(&p->window);
    }
    t->beyond = left - t->in.size;
    return !p->status;
}

/* Starts a list, with zeroed room for its items. */
static void *begin_list(parser *p, thrift_wire_type *type, size_t least_bytes, size_t item_size, size_t *count) {
    *count = thrift_list(&p->t, *type, least_bytes, type);
    bool too_many = *count > LIMIT_FOOTER_ITEMS;
    void *items = too_many ? NULL : arena_alloc(&p->file->arena, *count, item_size);
    if (items) return items;
    *count = 0;
    stop(p, too_many ? limit_refuse(p->err, "a list in the Parquet footer", LIMIT_FOOTER_ITEMS, "items")
                     : err_memory(p->err));
    return NULL;
}

static span keep(parser *p, span bytes) {
    const char *copy = arena_strndup(&p->file->arena, bytes.at, bytes.size);
    if (!copy) stop(p, err_memory(p->err));
    return copy ? (span){(const uint8_t *)copy, bytes.size} : span_of_text("");
}

static void parse_statistics(parser *p, thrift_wire_type type, pq_raw_statistics *out) {
    enum { OLD_MAX = 1, OLD_MIN = 2, NULL_COUNT = 3, MAX_VALUE = 5, MIN_VALUE = 6 };
    span bounds[MIN_VALUE + 1] = {{0}};
    for (thrift_member m = thrift_enter(&p->t, type); thrift_next(&p->t, &m);) {
        bool is_bound = m.id == OLD_MAX || m.id == OLD_MIN || m.id == MAX_VALUE || m.id == MIN_VALUE;
        if (is_bound) bounds[m.id] = keep(p, thrift_binary(&p->t, m.type));
        else if (m.id == NULL_COUNT) out->null_count = thrift_integer(&p->t, m.type);
        else thrift_skip(&p->t, m.type);
    }
    out->deprecated = !bounds[MIN_VALUE].at && !bounds[MAX_VALUE].at;
    out->min = bounds[out->deprecated ? OLD_MIN : MIN_VALUE];
    out->max = bounds[out->deprecated ? OLD_MAX : MAX_VALUE];
}

static uint32_t parse_encodings(thrift_in *t, thrift_wire_type type) {
    uint32_t encodings = 0;
    for (size_t left = thrift_list(t, type, 1, &type); left; left--) {
        uint64_t encoding = (uint64_t)thrift_integer(t, type);
        encodings |= 1U << MIN(encoding, 31);
    }
    return encodings;
}

static int64_t parse_string_bytes(thrift_in *t, thrift_wire_type type) {
    int64_t bytes = -1;
    for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
        if (m.id == 1) bytes = thrift_integer(t, m.type);
        else thrift_skip(t, m.type);
    }
    return MAX(bytes, -1);
}

static void parse_chunk_metadata(parser *p, thrift_wire_type type, pq_stored_chunk *out) {
    const unsigned required = 1U << 4 | 1U << 5 | 1U << 7 | 1U << 9;
    thrift_in *t = &p->t;
    unsigned seen = 0;
    int64_t dictionary_offset = 0;
    for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
        if (m.id > 0 && m.id < 16) seen |= 1U << m.id;
        switch (m.id) {
        case 2: out->encodings = parse_encodings(t, m.type); break;
        case 4: out->codec = (pq_codec)thrift_natural(t, m.type, INT32_MAX); break;
        case 5: out->num_values = thrift_natural(t, m.type, INT64_MAX); break;
        case 6: out->uncompressed_bytes = thrift_natural(t, m.type, INT64_MAX); break;
        case 7: out->pages.size = thrift_natural(t, m.type, INT64_MAX); break;
        case 9: out->pages.offset = thrift_natural(t, m.type, INT64_MAX); break;
        case 11: dictionary_offset = thrift_integer(t, m.type); break;
        case 12: parse_statistics(p, m.type, &out->statistics); break;
        case 16: out->string_bytes = parse_string_bytes(t, m.type); break;
        default: thrift_skip(t, m.type);
        }
    }
    if ((seen & required) != required) thrift_fail(t);
    /* Writers use an offset of 0 for a page that is not there. */
    if (dictionary_offset > 0 && (!out->pages.offset || (uint64_t)dictionary_offset < out->pages.offset)) {
        out->pages.offset = (uint64_t)dictionary_offset;
    }
}

static void parse_chunk(parser *p, thrift_wire_type type, pq_stored_chunk *out) {
    thrift_in *t = &p->t;
    out->string_bytes = out->statistics.null_count = -1;
    for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
        switch (m.id) {
        case 1:
            if (thrift_binary(t, m.type).size) refuse(p, "with columns in other files");
            break;
        case 3: parse_chunk_metadata(p, m.type, out); break;
        case 4: out->offset_index.offset = thrift_natural(t, m.type, INT64_MAX); break;
        case 5: out->offset_index.size = thrift_natural(t, m.type, INT32_MAX); break;
        case 6: out->column_index.offset = thrift_natural(t, m.type, INT64_MAX); break;
        case 7: out->column_index.size = thrift_natural(t, m.type, INT32_MAX); break;
        case 8:
        case 9: refuse(p, "encryption"); break;
        default: thrift_skip(t, m.type);
        }
    }
}

static void parse_group(parser *p, thrift_wire_type type, pq_stored_row_group *out) {
    for (thrift_member m = thrift_enter(&p->t, type); thrift_next(&p->t, &m);) {
        if (m.id == 1) {
            out->chunks = begin_list(p, &m.type, 10, sizeof *out->chunks, &out->num_chunks);
            for (size_t i = 0; i < out->num_chunks; i++) parse_chunk(p, m.type, &out->chunks[i]);
        } else if (m.id == 3) {
            out->rows = thrift_natural(&p->t, m.type, MAX_ROWS);
        } else {
            thrift_skip(&p->t, m.type);
        }
    }
}

static void parse_entry(parser *p, thrift_wire_type type, pq_footer_entry *out) {
    thrift_in *t = &p->t;
    for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
        if (m.id == 1) {
            out->key = keep(p, thrift_binary(t, m.type));
        } else if (m.id == 2) {
            out->value = (span){NULL, thrift_binary_size(t, m.type)};
            out->offset = p->end - thrift_left(t);
            if (out->value.size < LARGE_VALUE_BYTES) out->value = keep(p, thrift_take(t, out->value.size));
            else thrift_pass(t, out->value.size);
        } else {
            thrift_skip(t, m.type);
        }
    }
}

static void parse_nodes(parser *p, thrift_wire_type type) {
    p->nodes = begin_list(p, &type, 3, sizeof *p->nodes, &p->num_nodes);
    for (size_t i = 0; i < p->num_nodes && !p->t.failed; i++) {
        pq_schema_node_parse(&p->t, type, &p->file->arena, &p->nodes[i]);
        if (!p->nodes[i].name && !p->t.failed) stop(p, err_memory(p->err));
    }
}

static void parse_file(parser *p) {
    thrift_in *t = &p->t;
    pq_file *file = p->file;
    for (thrift_member m = {0}; thrift_next(t, &m);) {
        switch (m.id) {
        case 2: parse_nodes(p, m.type); break;
        case 3: p->declared_rows = thrift_natural(t, m.type, MAX_ROWS); break;
        case 4:
            file->groups = begin_list(p, &m.type, 4, sizeof *file->groups, &file->num_groups);
            for (size_t i = 0; i < file->num_groups; i++) parse_group(p, m.type, &file->groups[i]);
            break;
        case 5:
            file->entries = begin_list(p, &m.type, 3, sizeof *file->entries, &file->num_entries);
            for (size_t i = 0; i < file->num_entries; i++) parse_entry(p, m.type, &file->entries[i]);
            break;
        case 6: file->created_by = (const char *)keep(p, thrift_binary(t, m.type)).at; break;
        case 7:
            p->type_ordered = begin_list(p, &m.type, 1, sizeof *p->type_ordered, &p->num_orders);
            for (size_t i = 0; i < p->num_orders; i++)
                p->type_ordered[i] = thrift_union_id(t, m.type) == TYPE_DEFINED_ORDER;
            break;
        case 8: refuse(p, "encryption"); break;
        default: thrift_skip(t, m.type);
        }
    }
    if (!file->groups) thrift_fail(t);
}

static void settle_orders(const parser *p) {
    pq_file *file = p->file;
    /* Before it took the name parquet-cpp-arrow, this writer compared the bytes of decimals wrongly. */
    static const char old_cpp[] = "parquet-cpp version";
    bool misorders_decimals = !strncmp(file->created_by, old_cpp, sizeof old_cpp - 1);
    for (size_t i = 0; i < file->num_leaves; i++) {
        pq_leaf *leaf = &file->leaves[i];
        if (p->num_orders != file->num_leaves || !p->type_ordered[i]) leaf->known_order = false;
        if (misorders_decimals && leaf->conversion == PQ_BYTES_TO_DECIMAL) leaf->known_order = false;
    }
}

static parka_status check_group(const pq_file *file, pq_stored_row_group *group, uint64_t data_end, parka_error *err) {
    if (group->num_chunks != file->num_leaves) {
        return err_set(err, PARKA_CORRUPT, "a row group has %zu columns, and the schema %zu", group->num_chunks,
                       file->num_leaves);
    }
    for (size_t i = 0; i < group->num_chunks; i++) {
        pq_stored_chunk *chunk = &group->chunks[i];
        const pq_leaf *leaf = &file->leaves[i];
        if (chunk->num_values < group->rows || (!leaf->max_rep && chunk->num_values != group->rows)) {
            return err_set(err, PARKA_CORRUPT, "column '%s' has %" PRIu64 " values for %" PRIu64 " rows", leaf->path,
                           chunk->num_values, group->rows);
        }
        if (chunk->num_values &&
            (chunk->pages.offset < MAGIC_BYTES || chunk->pages.offset + chunk->pages.size > data_end))
            return err_set(err, PARKA_CORRUPT, "the pages of column '%s' lie outside the file", leaf->path);
        if ((uint64_t)chunk->statistics.null_count > chunk->num_values) chunk->statistics.null_count = -1;
    }
    return PARKA_OK;
}

static parka_status check_groups(const parser *p, uint64_t data_end) {
    pq_file *file = p->file;
    for (size_t i = 0; i < file->num_groups && file->rows <= MAX_ROWS; i++) {
        TRY(check_group(file, &file->groups[i], data_end, p->err));
        file->rows += file->groups[i].rows;
    }
    /* Early Rust writers left the total at 0. */
    if (file->rows == p->declared_rows || (!p->declared_rows && file->rows <= MAX_ROWS)) return PARKA_OK;
    return err_set(p->err, PARKA_CORRUPT, "the footer counts %" PRIu64 " rows, and its row groups %" PRIu64,
                   p->declared_rows, file->rows);
}

/* Reads the end of the file, and points the parser at the footer. */
static parka_status find_footer(parser *p) {
    io_input *input = p->file->input;
    if (input->size < MAGIC_BYTES + TRAILER_BYTES) {
        return err_set(p->err, PARKA_CORRUPT, "not a Parquet file: it has only %" PRIu64 " bytes", input->size);
    }
    if (!buf_extend(&p->tail, MIN(input->size, WINDOW_BYTES))) return err_memory(p->err);
    p->end = input->size - TRAILER_BYTES;
    TRY(io_read(input, input->size - p->tail.size, p->tail.data, p->tail.size, p->err));
    span trailer = {p->tail.data + p->tail.size - TRAILER_BYTES, TRAILER_BYTES};
    uint32_t size = 0;
    cur_read(&trailer, &size, sizeof size);
    if (span_is(trailer, "PARE")) return err_set(p->err, PARKA_UNSUPPORTED, "Parquet encryption is not supported");
    if (!span_is(trailer, "PAR1")) {
        return err_set(p->err, PARKA_CORRUPT, "not a Parquet file, or one that was cut off: it does not end in PAR1");
    }
    if (size > p->end - MAGIC_BYTES) return err_set(p->err, PARKA_CORRUPT, "the footer is longer than the file");
    if (size > LIMIT_FOOTER_BYTES) return limit_refuse_bytes(p->err, "the Parquet footer", LIMIT_FOOTER_BYTES);
    p->t = (thrift_in){.beyond = size, .refill = refill};
    size_t held = MIN(size, p->tail.size - TRAILER_BYTES);
    p->checked = (span){p->tail.data + p->tail.size - TRAILER_BYTES - held, held};
    return pq_footer_sums_load(p->file->mem, input, (io_extent){p->end - size, size}, &p->checked, &p->file->sums,
                               p->err);
}

parka_status pq_footer_read(pq_file *file, parka_error *err) {
    parser p = {.file = file, .tail.mem = file->mem, .window.mem = file->mem, .window_bytes = WINDOW_BYTES, .err = err};
    parka_status rc;
    file->created_by = "";
    TRY_DONE(find_footer(&p));
    uint64_t data_end = p.end - thrift_left(&p.t);
    parse_file(&p);
    TRY_DONE(p.status);
    if (p.t.failed) TRY_DONE(err_set(err, PARKA_CORRUPT, "the Parquet footer is damaged"));
    TRY_DONE(pq_schema_build(file, p.nodes, p.num_nodes, err));
    settle_orders(&p);
    TRY_DONE(check_groups(&p, data_end));
    rc = pq_calendar_detect(file, err);
done:
    buf_clear(&p.tail);
    buf_clear(&p.window);
    return rc;
}

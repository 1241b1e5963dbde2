#include "format/parquet/crafted_parquet.h"

#include "format/parquet/encode/thrift.h"

#define MAGIC "PAR1"

typedef struct {
    size_t count, values;
    size_t offsets[5]; /* Of each page, then of the end of the last. */
    size_t index_bytes;
} layout;

static void put_page(const crafted_file *file, const crafted_page *page, buf *out) {
    pq_struct header = {.out = out};
    pq_put_i32(&header, 1, PQ_DATA_PAGE);
    for (unsigned id = 2; id <= 3; id++) pq_put_i32(&header, id, (uint32_t)page->body.size);
    pq_struct details = pq_put_struct(&header, 5);
    pq_put_i32(&details, 1, page->count);
    pq_put_i32(&details, 2, page->encoding);
    for (unsigned id = 3; id <= 4; id++) pq_put_i32(&details, id, file->bit_packed_levels ? PQ_BIT_PACKED : PQ_RLE);
    pq_put_end(&details);
    pq_put_end(&header);
    buf_put_span(out, page->body);
}

static void put_offset_index(const crafted_file *file, const layout *pages, buf *out) {
    pq_struct index = {.out = out};
    pq_put_list(&index, 1, PQ_WIRE_STRUCT, pages->count);
    for (size_t i = 0; i < pages->count; i++) {
        pq_struct location = {.out = out};
        pq_put_i64(&location, 1, pages->offsets[i]);
        pq_put_i32(&location, 2, (uint32_t)(pages->offsets[i + 1] - pages->offsets[i]));
        pq_put_i64(&location, 3, file->pages[i].first_row);
        pq_put_end(&location);
    }
    pq_put_end(&index);
}

static void put_schema(const crafted_file *file, pq_struct *footer) {
    size_t depth = 0;
    while (depth < COUNT_OF(file->path) && file->path[depth].name) depth++;
    pq_put_list(footer, 2, PQ_WIRE_STRUCT, depth + 1);
    for (size_t i = 0; i <= depth; i++) {
        crafted_node node = i ? file->path[i - 1] : (crafted_node){.name = "root"};
        pq_struct element = {.out = footer->out};
        if (i == depth) pq_put_i32(&element, 1, file->type);
        pq_put_i32(&element, 3, node.repetition);
        pq_put_binary(&element, 4, span_of_text(node.name));
        if (i < depth) pq_put_i32(&element, 5, 1);
        if (node.converted) pq_put_i32(&element, 6, node.converted - 1);
        if (node.converted == AS_DECIMAL) pq_put_i32(&element, 8, 9);
        pq_put_end(&element);
    }
}

static void put_chunk(const crafted_file *file, const layout *pages, buf *out) {
    size_t end = pages->offsets[pages->count];
    pq_struct chunk = {.out = out};
    pq_struct details = pq_put_struct(&chunk, 3);
    pq_put_i32(&details, 4, file->codec);
    pq_put_i64(&details, 5, pages->count ? pages->values : file->rows);
    pq_put_i64(&details, 7, end - pages->offsets[0]);
    pq_put_i64(&details, 9, pages->offsets[0]);
    if (file->min.at) {
        pq_struct statistics = pq_put_struct(&details, 12);
        pq_put_binary(&statistics, file->old_statistics ? 1 : 5, file->max);
        pq_put_binary(&statistics, file->old_statistics ? 2 : 6, file->min);
        pq_put_end(&statistics);
    }
    pq_put_end(&details);
    pq_put_i64(&chunk, 4, end);
    pq_put_i32(&chunk, 5, (uint32_t)pages->index_bytes);
    pq_put_end(&chunk);
}

static void put_footer(const crafted_file *file, const layout *pages, buf *out) {
    pq_struct footer = {.out = out};
    pq_struct group = footer;
    pq_struct entry = footer;
    pq_struct order = footer;
    put_schema(file, &footer);
    pq_put_i64(&footer, 3, file->rows);
    pq_put_list(&footer, 4, PQ_WIRE_STRUCT, 1);
    pq_put_list(&group, 1, PQ_WIRE_STRUCT, 1);
    put_chunk(file, pages, out);
    pq_put_i64(&group, 3, file->rows);
    pq_put_end(&group);
    pq_put_list(&footer, 5, PQ_WIRE_STRUCT, 1);
    pq_put_binary(&entry, 1, span_of_text("large"));
    pq_put_binary(&entry, 2, file->large_value);
    pq_put_end(&entry);
    if (file->created_by) pq_put_binary(&footer, 6, span_of_text(file->created_by));
    if (file->type_ordered) {
        pq_put_list(&footer, 7, PQ_WIRE_STRUCT, 1);
        pq_put_empty_struct(&order, 1);
        pq_put_end(&order);
    }
    if (file->encrypted) pq_put_empty_struct(&footer, 8);
    pq_put_end(&footer);
}

parka_status crafted_open(const crafted_file *file, stored_parquet *stored) {
    buf *out = &stored->bytes;
    layout pages = {.offsets = {sizeof MAGIC - 1}};
    stored_clear(stored);
    out->mem = test_mem;
    buf_put_text(out, MAGIC);
    for (const crafted_page *page = file->pages; pages.count < COUNT_OF(file->pages) && page->count; page++) {
        put_page(file, page, out);
        pages.values += page->count;
        pages.offsets[++pages.count] = out->size;
    }
    if (file->offset_index) put_offset_index(file, &pages, out);
    size_t footer_offset = out->size;
    pages.index_bytes = footer_offset - pages.offsets[pages.count];
    put_footer(file, &pages, out);
    buf_put_le32(out, (uint32_t)(out->size - footer_offset));
    buf_put_text(out, MAGIC);
    return stored_open(stored);
}

/* An open file, and what its footer alone can answer. */
#include "format/parquet/decode/footer.h"
#include "util/text.h"

/* A guess at the length of a string that a dictionary hides, where the writer did not count the bytes. */
#define USUAL_STRING_BYTES 32
#define BYTES_PER_LEAF 640 /* Its field, its node and their names. */
#define MAX_ESTIMATE ((uint64_t)1 << 44)

parka_status pq_file_open(mem_pool *mem, io_input *input, pq_file **out, parka_error *err) {
    pq_file *file;
    *out = NULL;
    TRY(MEM_NEW(mem, file, 1, err));
    *file = (pq_file){.mem = mem, .input = input, .arena.mem = mem};
    parka_status rc = ARENA_NEW(&file->arena, file->sharers, 1, err);
    if (!rc) {
        atomic_init(file->sharers, 1);
        rc = pq_footer_read(file, err);
    }
    if (rc) pq_file_free(file);
    else *out = file;
    return rc;
}

parka_status pq_file_share(const pq_file *file, io_input *input, pq_file **out, parka_error *err) {
    TRY(MEM_NEW(file->mem, *out, 1, err));
    **out = *file;
    (*out)->input = input;
    ++*file->sharers;
    return PARKA_OK;
}

void pq_file_free(pq_file *file) {
    if (file && (!file->sharers || !--*file->sharers)) {
        buf_clear(&file->sums.sums);
        arena_clear(&file->arena);
    }
    mem_free(file);
}

uint64_t pq_file_memory_bytes(const pq_file *file) {
    uint64_t bytes = file->sums.sums.capacity + file->num_leaves * BYTES_PER_LEAF;
    for (size_t i = 0; i < file->num_entries; i++) bytes += file->entries[i].value.at ? file->entries[i].value.size : 0;
    for (const pq_stored_row_group *group = file->groups; group < file->groups + file->num_groups; group++) {
        for (const pq_stored_chunk *chunk = group->chunks; chunk < group->chunks + group->num_chunks; chunk++)
            bytes += sizeof *chunk + chunk->statistics.min.size + chunk->statistics.max.size;
    }
    return 2 * bytes; /* An arena grows by doubling. */
}

const col_field *pq_file_schema(const pq_file *file) { return &file->schema; }
uint64_t pq_file_rows(const pq_file *file) { return file->rows; }
size_t pq_file_groups(const pq_file *file) { return file->num_groups; }
uint64_t pq_row_group_rows(const pq_file *file, size_t group) { return file->groups[group].rows; }

bool pq_file_is_ours(const pq_file *file) { return text_starts(file->created_by, PQ_CREATOR); }

bool pq_file_may_hold_residue(const pq_file *file) {
    return pq_file_is_ours(file) && text_ends(file->created_by, PQ_BUILD_WITH_RESIDUE);
}

static uint64_t string_bytes(const pq_stored_chunk *chunk, uint64_t values) {
    const uint32_t sharing = 1U << PQ_PLAIN_DICTIONARY | 1U << PQ_RLE_DICTIONARY | 1U << PQ_DELTA_BYTE_ARRAY;
    if (chunk->string_bytes >= 0) return (uint64_t)chunk->string_bytes;
    if (!(chunk->encodings & sharing)) return chunk->uncompressed_bytes;
    const pq_raw_statistics *s = &chunk->statistics;
    uint64_t each = s->min.at && s->max.at ? (s->min.size + s->max.size + 1) / 2 : USUAL_STRING_BYTES;
    return MAX(chunk->uncompressed_bytes, values * MIN(each, UINT16_MAX));
}

uint64_t pq_column_decoded_bytes(const pq_file *file, size_t group, size_t column) {
    uint64_t bytes = 0;
    for (size_t i = file->first_leaves[column]; i < file->first_leaves[column + 1]; i++) {
        const pq_leaf *leaf = &file->leaves[i];
        const pq_stored_chunk *chunk = &file->groups[group].chunks[i];
        uint64_t values = MIN(chunk->num_values, MAX_ESTIMATE);
        size_t offsets = leaf->max_rep + (size_t)col_is_bytes(leaf->field);
        uint64_t more = values * (col_value_width(leaf->field) + offsets * sizeof(int32_t));
        if (col_is_bytes(leaf->field)) more += string_bytes(chunk, values);
        bytes += MIN(more, MAX_ESTIMATE);
    }
    return bytes;
}

uint64_t pq_row_group_decoded_bytes(const pq_file *file, size_t group) {
    uint64_t bytes = 0;
    for (size_t column = 0; column < file->schema.num_children; column++)
        bytes += pq_column_decoded_bytes(file, group, column);
    return bytes;
}

uint64_t pq_row_group_stored_bytes(const pq_file *file, size_t group) {
    uint64_t bytes = 0;
    for (size_t leaf = 0; leaf < file->num_leaves; leaf++) bytes += file->groups[group].chunks[leaf].pages.size;
    return bytes;
}

pq_leaf_facts pq_file_leaf_facts(const pq_file *file, size_t index) {
    const pq_leaf *leaf = &file->leaves[index];
    bool is_plain = leaf->conversion == PQ_AS_STORED || leaf->conversion == PQ_INT32_TO_DECIMAL ||
                    leaf->conversion == PQ_INT64_TO_DECIMAL || leaf->conversion == PQ_BYTES_TO_DECIMAL;
    return (pq_leaf_facts){leaf->field_id, !is_plain || leaf->legacy_calendar};
}

size_t pq_file_count_metadata(const pq_file *file) { return file->num_entries; }

const char *pq_file_metadata_key(const pq_file *file, size_t index) {
    return text_or((const char *)file->entries[index].key.at, "");
}

bool pq_file_metadata_extent(const pq_file *file, const char *key, io_extent *out) {
    for (const pq_footer_entry *entry = file->entries; entry < file->entries + file->num_entries; entry++) {
        *out = (io_extent){entry->offset, entry->value.size};
        if (span_is(entry->key, key)) return true;
    }
    return false;
}

parka_status pq_file_footer_bytes(const pq_file *file, uint64_t offset, void *into, size_t size, parka_error *err) {
    return pq_footer_sums_read(&file->sums, file->input, offset, into, size, err);
}

parka_status pq_file_metadata(const pq_file *file, const char *key, buf *out, bool *found, parka_error *err) {
    *found = false;
    for (size_t i = 0; i < file->num_entries; i++) {
        const pq_footer_entry *entry = &file->entries[i];
        if (!span_is(entry->key, key)) continue;
        *found = true;
        void *into = buf_extend(out, entry->value.size);
        if (!into) return err_memory(err);
        if (!entry->value.size) break;
        if (!entry->value.at) return pq_file_footer_bytes(file, entry->offset, into, entry->value.size, err);
        memcpy(into, entry->value.at, entry->value.size);
        break;
    }
    return PARKA_OK;
}

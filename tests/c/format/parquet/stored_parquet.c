#include "format/parquet/stored_parquet.h"

static parka_status counting_read(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    (void)err;
    stored_parquet *stored = (stored_parquet *)self;
    assert_true(offset + size <= stored->bytes.size);
    memcpy(into, stored->bytes.data + offset, size);
    stored->bytes_read += size;
    return PARKA_OK;
}

parka_status stored_open(stored_parquet *stored) {
    pq_file_free(stored->file);
    stored->input = (io_input){.size = stored->bytes.size, .read = counting_read};
    stored->bytes_read = 0;
    return pq_file_open(test_mem, &stored->input, &stored->file, &test_error);
}

void stored_clear(stored_parquet *stored) {
    pq_file_free(stored->file);
    stored->file = NULL;
    buf_clear(&stored->bytes);
}

parka_status stored_read(const stored_parquet *stored, size_t group, size_t column, const uint8_t *keep,
                         col_array *out) {
    pq_column *reader;
    TRY(col_init(test_mem, &pq_file_schema(stored->file)->children[column], out, &test_error));
    TRY(pq_column_open(stored->file, group, column, &reader, &test_error));
    parka_status rc = pq_column_read(reader, pq_row_group_rows(stored->file, group), keep, out, &test_error);
    pq_column_free(reader);
    return rc;
}

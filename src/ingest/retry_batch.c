#include "ingest/retry_batch.h"

#include "column/text/format.h"
#include "format/text/encoding.h"
#include "ingest/folder/delivery.h"
#include "input/folder_columns.h"
#include "util/budget.h"

static bool is_message(const quarantined_record *record) { return record->bad.offset >= 0; }
static bool is_whole_file(const quarantined_record *record) { return !is_message(record) && !record->bad.record.at; }

/* The file's name in a position such as "2024/a.csv, line 3" or "b.parquet, row 7". */
static span file_name(const quarantined_record *record) {
    const char *position = record->bad.position, *comma = is_whole_file(record) ? NULL : strrchr(position, ',');
    return (span){(const uint8_t *)position, comma ? (size_t)(comma - position) : strlen(position)};
}

static uint64_t line_of(const char *position) {
    const char *space = strrchr(position, ' ');
    return space ? strtoull(space + 1, NULL, 10) : 0;
}

static int order_by_offset(const void *left, const void *right) {
    const bad_record *a = left, *b = right;
    return a->partition != b->partition ? ORDER(a->partition, b->partition) : ORDER(a->offset, b->offset);
}

static int order_by_arrival(const void *left, const void *right) {
    const quarantined_record *a = left, *b = right;
    int order = order_by_offset(a, b);
    if (!order) order = ORDER(a->time_us, b->time_us);
    return order ? order : strcmp(a->bad.position, b->bad.position);
}

static int order_by_line(const void *left, const void *right) {
    const quarantined_record *a = left, *b = right;
    uint64_t a_line = line_of(a->bad.position), b_line = line_of(b->bad.position);
    return a_line != b_line ? ORDER(a_line, b_line) : order_by_arrival(a, b);
}

/* Time alone does not give the order within a file, since the reader finds a block's bad lines before the write rejects
 * other rows of that block. So each file's records are then sorted by line. */
void retry_sort(quarantined_record *records, size_t count) {
    sort_items(records, count, sizeof *records, order_by_arrival);
    for (size_t start = 0, end; start < count && !is_message(&records[start]); start = end) {
        for (end = start + 1; end < count; end++) {
            bool same_reading = !strcmp(records[end].delivered, records[start].delivered);
            if (!same_reading || !span_equal(file_name(&records[start]), file_name(&records[end]))) break;
        }
        sort_items(records + start, end - start, sizeof *records, order_by_line);
    }
}

/* A line of CSV has its header as its key. Release 0.1.0 did not keep that. */
static bool is_json(const quarantined_record *record) {
    span text = record->bad.record;
    return !record->bad.key.at && text.size && (text.at[0] == '{' || text.at[0] == '[');
}

static bool lacks_header(const quarantined_record *record) { return !record->bad.key.at && !is_json(record); }

static bool are_alike(const quarantined_record *a, const quarantined_record *b) {
    if (is_message(a) || is_message(b)) return is_message(a) && is_message(b) && order_by_offset(a, b) != 0;
    if (is_whole_file(a) || is_whole_file(b) || is_json(a) != is_json(b)) return false;
    if (lacks_header(a) || lacks_header(b))
        return !a->bad.key.at && !b->bad.key.at && span_equal(file_name(a), file_name(b));

    bool same_folders = !folder_columns_differ(a->bad.position, b->bad.position) &&
                        !folder_columns_differ(b->bad.position, a->bad.position);
    return same_folders && span_equal(a->bad.key, b->bad.key) &&
           text_is_utf8(a->bad.record) == text_is_utf8(b->bad.record);
}

size_t retry_count_alike(const quarantined_record *records, size_t most) {
    size_t count = 1;
    while (count < most && are_alike(&records[count - 1], &records[count])) count++;
    return count;
}

static parka_status fill_messages(retry_batch *batch, parka_error *err) {
    kafka_batch_reset(&batch->batch);
    batch->batch.is_too_large = false;
    batch->batch.most_stored_bytes = batch->count > 1 ? budget_kafka_messages(batch->text.mem) : SIZE_MAX;
    for (size_t i = 0; i < batch->count; i++) {
        const bad_record *bad = &batch->records[i].bad;
        kafka_event event = {KAFKA_MESSAGE, bad->partition, bad->offset, .key = bad->key, .value = bad->record};
        TRY(kafka_batch_add(&batch->batch, &event, err));
    }
    return PARKA_OK;
}

/* Opens a file that was quarantined whole, if it still has the same bytes. */
static parka_status open_original(retry_batch *batch, parka_error *err) {
    const char *path = batch->file.path;
    if (strstr(batch->records->bad.reason, GROWN_FILE_WORDS))
        return err_set(err, PARKA_BAD_INPUT, "its first rows are in the table already");

    uint64_t hash;
    char key[32];
    TRY(input_file_open(batch->text.mem, &batch->file, err));
    batch->file.lent = batch->file.input;
    batch->file.input = NULL;
    TRY(delivery_hash(batch->text.mem, batch->file.lent, &hash, err));
    (void)snprintf(key, sizeof key, WHOLE_FILE_KEY "%016" PRIx64, hash);
    if (span_is(batch->records->bad.key, key)) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "%s is no longer the file that was quarantined", path);
}

/* Copies the first line of the file that the records came from, provided that the file still contains the first
 * record. */
static parka_status put_original_header(retry_batch *batch, parka_error *err) {
    input_file file = {batch->file.path, .storage_options = batch->file.storage_options};
    buf whole = {.mem = batch->text.mem};
    text_format format;
    parka_status rc = input_file_open(whole.mem, &file, err);
    if (!rc) rc = input_file_identify(whole.mem, &file, &(text_options){0}, &(input_watch){0}, &format, err);
    if (!rc) rc = io_read_all(file.input, &whole, err);

    span record = batch->records->bad.record;
    const char *text = buf_text(&whole);
    bool has_record = !rc && memmem(text, whole.size, record.at, record.size);
    if (has_record) buf_put(&batch->text, text, strcspn(text, "\r\n"));
    if (!rc) rc = buf_status(&whole, err);
    buf_clear(&whole);
    input_file_close(&file);
    if (has_record || (rc && rc != PARKA_BAD_INPUT)) return rc;
    return err_set(err, PARKA_BAD_INPUT, "%s", batch->records->bad.reason);
}

/* Joins a header and the records into one text. It starts with a line to skip, since the reader then looks for no title
 * above the header. A byte-order mark stops the option `encoding` from being applied to text that is UTF-8 already. */
static parka_status fill_text(retry_batch *batch, parka_error *err) {
    const quarantined_record *first = batch->records;
    buf *text = &batch->text;
    text->size = 0;
    VEC_RESET(&batch->first_lines);
    buf_put_text(text, text_is_utf8(first->bad.record) ? TEXT_BOM "\n" : "\n");
    if (lacks_header(first)) TRY(put_original_header(batch, err));
    else buf_put_span(text, first->bad.key);
    buf_put_byte(text, '\n');

    uint64_t line = 1;
    for (size_t i = 0, counted = 0; i < batch->count && !text->failed; i++) {
        (void)buf_text(text);
        line += text_count_lines((span){text->data + counted, text->size - counted});
        counted = text->size;
        VEC_PUSH(&batch->first_lines, line);
        buf_put_span(text, batch->records[i].bad.record);
        buf_put_byte(text, '\n');
    }
    if (text->failed || batch->first_lines.failed) return err_memory(err);

    parka_input *input = &batch->reading.input;
    parka_option *options = (parka_option *)input->file_options;
    options[input->num_file_options++] = (parka_option){"skip-lines", "1"};
    if (is_json(first)) options[input->num_file_options++] = (parka_option){"format", "jsonl"};
    return io_open_span(text->mem, buf_span(text), &batch->file.lent, err);
}

parka_status retry_batch_fill(retry_batch *batch, quarantined_record *records, size_t count, parka_error *err) {
    batch->records = records;
    batch->count = count;
    batch->is_whole_file = is_whole_file(records);
    if (batch->load == &batch->batch.load) return fill_messages(batch, err);

    const char *folder = batch->sink->options->folder;
    io_close(batch->file.lent);
    batch->path.size = 0;
    buf_printf(&batch->path, "%s%s", folder, text_ends(folder, "/") ? "" : "/");
    batch->file =
        (input_file){.folder_bytes = batch->path.size, .storage_options = batch->sink->table->storage_options};
    buf_put_span(&batch->path, file_name(records));
    batch->file.path = buf_text(&batch->path);
    TRY(buf_status(&batch->path, err));

    batch->reading.load.is_excerpt = !batch->is_whole_file;
    batch->reading.input.num_file_options = batch->num_user_options;
    return batch->is_whole_file ? open_original(batch, err) : fill_text(batch, err);
}

quarantined_record *retry_batch_find(const retry_batch *batch, const bad_record *bad) {
    if (batch->is_whole_file) return NULL;
    if (bad->offset >= 0) return bsearch(bad, batch->records, batch->count, sizeof *batch->records, order_by_offset);

    const uint64_t *first_lines = batch->first_lines.at;
    uint64_t line = line_of(bad->position);
    size_t low = 0;
    for (size_t high = batch->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (first_lines[middle] <= line) low = middle;
        else high = middle;
    }
    return &batch->records[low];
}

parka_status retry_batch_init(ingest_sink *sink, retry_batch *out, parka_error *err) {
    buf empty = {.mem = sink->a.mem};
    *out = (retry_batch){sink, .path = empty, .text = empty, .first_lines.mem = empty.mem};
    out->load = sink->options->topic ? &out->batch.load : &out->reading.load;
    if (sink->options->topic) return kafka_batch_init(sink, &out->batch, err);

    TRY(file_load_init(sink, &out->reading, err));
    out->reading.files = &out->file;
    out->reading.num_files = 1;

    parka_option *options;
    out->num_user_options = out->reading.input.num_file_options;
    TRY(ARENA_NEW(&sink->a, options, out->num_user_options + 2, err));
    memcpy(options, out->reading.input.file_options, out->num_user_options * sizeof *options);
    out->reading.input.file_options = options;
    return PARKA_OK;
}

void retry_batch_clear(retry_batch *batch) {
    if (batch->load == &batch->batch.load) kafka_batch_clear(&batch->batch);
    io_close(batch->file.lent);
    buf_clear(&batch->path);
    buf_clear(&batch->text);
    VEC_CLEAR(&batch->first_lines);
}

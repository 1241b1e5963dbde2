#include "ingest/file_load.h"

#include <limits.h>

#include "column/text/format.h"
#include "ingest/folder/record.h"
#include "input/files.h"
#include "util/budget.h"

static bool quarantines(const file_load *self) { return self->sink->options->on_error == PARKA_ON_ERROR_QUARANTINE; }

/* Bad records wait in memory for the commit, so a file with too many is bad as a whole. */
static parka_status reject(file_load *self, bad_record bad, parka_error *err) {
    enum { CHECK_EVERY_ROWS = 64 };
    const col_array *waiting = &self->sink->bad.rows;
    bool is_check_due = waiting->length % CHECK_EVERY_ROWS == CHECK_EVERY_ROWS - 1;
    if (is_check_due && col_size_bytes(waiting) > MIN(budget_bad_records(self->sink->a.mem), UINT64_C(1) << 30))
        return err_set(err, PARKA_BAD_INPUT, "more records are bad than the memory limit can hold, as %s: %s",
                       bad.position, bad.reason);

    /* The quarantine stores a file's path from the ingested folder. */
    if (quarantines(self)) bad.position += self->files[0].folder_bytes;
    bad.source = folder_record_label(self->sink);
    bad.offset = -1;
    return sink_reject(self->sink, bad, err);
}

/* A line of CSV means nothing without its header, so the header is stored as the record's key. */
static parka_status reject_text(text_bad_records *bad_lines, const char *name, uint64_t line, span record,
                                const char *reason, parka_error *err) {
    file_load *self = (file_load *)((char *)bad_lines - offsetof(file_load, bad_lines));
    char position[PATH_MAX + 32];
    (void)snprintf(position, sizeof position, "%s, line %" PRIu64, name, line);
    return reject(
        self, (bad_record){.position = position, .reason = reason, .key = bad_lines->header, .record = record}, err);
}

static parka_status reject_row(bad_record_sink *bad_records, const col_array *batch, size_t row, const char *reason,
                               parka_error *err) {
    file_load *self = (file_load *)bad_records;
    char position[PATH_MAX + 32];
    buf record = {.mem = self->sink->a.mem};
    self->rows->locate(self->rows, row, position, sizeof position);
    format_json(&record, batch, row);

    bad_record bad = {.position = position, .reason = reason, .record = buf_span(&record)};
    parka_status rc = record.failed ? err_memory(err) : reject(self, bad, err);
    buf_clear(&record);
    return rc;
}

parka_status file_load_open(ingest_load *load, const col_field *known, col_source **out, parka_error *err) {
    file_load *self = (file_load *)load;
    const tbl_env *env = &self->sink->table->env;
    files_request request = {.table_schema = known,
                             .key_fields = self->sink->key_fields,
                             .partition_fields = self->sink->partition_fields,
                             .ordering_fields = self->sink->ordering_fields,
                             .is_excerpt = load->is_excerpt,
                             .bad_lines = quarantines(self) ? &self->bad_lines : NULL,
                             .notices = &self->sink->notices,
                             .files = self->files,
                             .num_files = self->num_files};
    TRY(files_open(env->mem, env->pool, &self->input, &request, out, err));
    self->rows = *out;
    return PARKA_OK;
}

parka_status file_load_init(ingest_sink *sink, file_load *out, parka_error *err) {
    const parka_ingest_options *options = sink->options;
    *out = (file_load){.load = {.bad_records.reject = reject_row, .open = file_load_open},
                       .bad_lines.reject = reject_text,
                       .sink = sink,
                       .input = PARKA_INPUT_INIT};

    parka_option *given;
    size_t count = options->num_file_options;
    TRY(ARENA_NEW(&sink->a, given, count + 1, err));
    for (size_t i = 0; i < count; i++) given[i] = options->file_options[i];
    if (options->format) given[count++] = (parka_option){"format", options->format};
    out->input.file_options = given;
    out->input.num_file_options = count;
    return text_options_parse(&sink->a, given, count, &(text_options){0}, err);
}

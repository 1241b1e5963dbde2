/* The commands that print rows. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report.h"

enum { FOLLOW_EVERY_MS = 500 };

typedef struct {
    parka_table *table;
    parka_scan_options scan;
    parka_export_options output;
    uint64_t rows;                                                /* Of the last export. */
    char printed[PARKA_INSTANT_SIZE], newest[PARKA_INSTANT_SIZE]; /* While following. */
    char *header;                                                 /* The columns of the CSV printed so far. */
    parka_error error;
} query;

static bool format_of_name(const char *path, parka_format *out) {
    static const struct {
        const char *suffix;
        parka_format format;
    } known[] = {{".csv", PARKA_FORMAT_CSV},    {".jsonl", PARKA_FORMAT_JSONL},     {".ndjson", PARKA_FORMAT_JSONL},
                 {".json", PARKA_FORMAT_JSONL}, {".parquet", PARKA_FORMAT_PARQUET}, {".txt", PARKA_FORMAT_TABLE}};
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < COUNT_OF(known); i++) {
        if (strcasecmp(suffix, known[i].suffix)) continue;
        *out = known[i].format;
        return true;
    }
    return false;
}

static int choose_output(const invocation *call, parka_export_options *out) {
    const char *path = call->values[FLAG_OUTPUT];
    *out = (parka_export_options)PARKA_EXPORT_OPTIONS_INIT;
    out->path = path && strcmp(path, "-") ? path : NULL;
    out->limit = call->limit;
    out->compression = call->values[FLAG_COMPRESSION];
    out->no_header = call->values[FLAG_NO_HEADER];
    out->escape_formulas = call->values[FLAG_ESCAPE_FORMULAS];
    out->storage_options = call->open.storage_options;
    out->num_storage_options = call->open.num_storage_options;
    out->width = out->path ? 0 : terminal_width(stdout);
    if (call->choices[FLAG_FORMAT]) out->format = (parka_format)(call->choices[FLAG_FORMAT] - 1);
    else if (out->path && !format_of_name(path, &out->format))
        return wrong_call(call->command, "cannot tell the format of %s from its name; add --format", path);

    bool parquet = out->format == PARKA_FORMAT_PARQUET;
    if (out->compression && !parquet) return wrong_call(call->command, "--compression is only for Parquet");
    if (out->no_header && out->format != PARKA_FORMAT_CSV)
        return wrong_call(call->command, "--no-header is only for CSV");
    if (out->escape_formulas && out->format != PARKA_FORMAT_CSV)
        return wrong_call(call->command, "--escape-formulas is only for CSV");
    if (call->values[FLAG_FOLLOW] && parquet)
        return wrong_call(call->command, "--follow prints a table, csv or jsonl; a Parquet file has to end");
    if (parquet && out->width) return wrong_call(call->command, "Parquet is not for a terminal; add --output");
    return 0;
}

static parka_status print_rows(query *self, parka_scan *scan) {
    struct ArrowArrayStream stream;
    parka_status rc = parka_scan_stream(scan, &stream, &self->error);
    return rc ? rc : parka_export(&stream, &self->output, &self->rows, &self->error);
}

static parka_status print_count(query *self, parka_scan *scan) {
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    parka_status rc = parka_scan_stream(scan, &stream, &self->error);
    if (rc) return rc;
    int code;
    while (!(code = stream.get_next(&stream, &batch)) && batch.release) {
        self->rows += (uint64_t)batch.length;
        batch.release(&batch);
    }
    rc = code ? parka_stream_status(&stream) : PARKA_OK;
    if (rc) snprintf(self->error.message, sizeof self->error.message, "%s", stream.get_last_error(&stream));
    else printf("%llu\n", (unsigned long long)self->rows);
    stream.release(&stream);
    return rc;
}

static parka_status print_explanation(query *self, parka_scan *scan) {
    char *text = NULL;
    parka_status rc = parka_scan_explain(scan, &text, &self->error);
    if (!rc) print_lines(text);
    parka_text_free(text);
    return rc;
}

/* A table too old to record them reports the requested time for both. */
static bool has_completion_times(const json_t *timeline) {
    for (size_t i = 0; i < json_array_size(timeline); i++) {
        const json_t *instant = json_array_get(timeline, i);
        if (strcmp(member_text(instant, "completion_time"), member_text(instant, "requested_time")) > 0) return true;
    }
    return false;
}

/* Where a range may safely end. By completion time, every commit yet to come sorts after those seen. By requested time
 * that holds only up to the first write that is still pending. */
static parka_status find_newest(query *self) {
    char *text;
    parka_status rc = parka_table_timeline(self->table, false, &text, &self->error);
    if (rc) return rc;
    json_t *timeline = parse_report(text);
    bool by_requested_time = self->scan.clock == PARKA_CLOCK_REQUESTED || !has_completion_times(timeline);
    const char *newest = "";
    for (size_t i = 0; i < json_array_size(timeline); i++) {
        const json_t *instant = json_array_get(timeline, i);
        const char *time = member_text(instant, by_requested_time ? "requested_time" : "completion_time");
        if (!strstr(member_text(instant, "action"), "commit")) continue;
        if (by_requested_time && strcmp(member_text(instant, "state"), "completed")) break;
        if (strcmp(time, newest) > 0) newest = time;
    }
    snprintf(self->newest, sizeof self->newest, "%s", newest);
    json_decref(timeline);
    return PARKA_OK;
}

/* NULL if there is no memory. */
static char *joined_names(const struct ArrowSchema *schema) {
    char *text = NULL;
    size_t size;
    FILE *names = open_memstream(&text, &size);
    if (!names) return NULL;
    for (int64_t i = 0; i < schema->n_children; i++) fprintf(names, "%s,", schema->children[i]->name);
    if (!fclose(names)) return text;
    free(text);
    return NULL;
}

/* CSV has one header, so later rounds must have the columns of the first. */
static parka_status continue_csv(query *self, parka_scan *scan) {
    struct ArrowSchema schema;
    parka_status rc = parka_scan_schema(scan, &schema, &self->error);
    if (rc) return rc;
    char *header = joined_names(&schema), *message = self->error.message;
    schema.release(&schema);
    if (!header) {
        rc = PARKA_NO_MEMORY;
        snprintf(message, sizeof self->error.message, "out of memory");
    } else if (self->header && strcmp(header, self->header) != 0) {
        rc = PARKA_SCHEMA_MISMATCH;
        snprintf(
            message, sizeof self->error.message,
            "the table's columns have changed, and CSV has one header; go on with --from %s, or name the --columns",
            self->printed);
    }
    if (self->header) self->output.no_header = true;
    free(self->header);
    self->header = header;
    return rc;
}

static parka_status print_up_to_newest(query *self) {
    parka_scan *scan;
    self->scan.end = self->newest;
    parka_status rc = parka_scan_new(self->table, &self->scan, &scan, &self->error);
    /* The query was sound without an end, so the commits have not yet reached --from. */
    if (rc == PARKA_BAD_INPUT && self->scan.start && !*self->printed) return PARKA_OK;
    if (!rc && self->output.format == PARKA_FORMAT_CSV) rc = continue_csv(self, scan);
    if (!rc) rc = print_rows(self, scan);
    parka_scan_free(scan);
    self->scan.start = memcpy(self->printed, self->newest, sizeof self->printed);
    if (self->output.limit > 0) self->output.limit -= (int64_t)self->rows;
    return rc;
}

/* Sleeps, but wakes at once and returns false when nobody reads the output any more. */
static bool wait_for_commits(void) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, FOLLOW_EVERY_MS) <= 0;
}

static parka_status follow(query *self) {
    parka_status rc;
    do {
        rc = find_newest(self);
        if (!rc && strcmp(self->newest, self->printed) > 0) rc = print_up_to_newest(self);
    } while (!rc && self->output.limit && wait_for_commits());
    free(self->header);
    return rc;
}

static parka_status answer(query *self, const invocation *call) {
    parka_scan *scan;
    parka_status rc = call->num_operands ? parka_table_lookup_text(self->table, call->operands, call->num_operands,
                                                                   &self->scan, &scan, &self->error)
                                         : parka_scan_new(self->table, &self->scan, &scan, &self->error);
    if (rc) return rc;
    if (call->values[FLAG_EXPLAIN]) rc = print_explanation(self, scan);
    else if (call->values[FLAG_COUNT]) rc = print_count(self, scan);
    else if (!call->values[FLAG_FOLLOW]) rc = print_rows(self, scan);
    parka_scan_free(scan);
    return call->values[FLAG_FOLLOW] ? follow(self) : rc;
}

static bool is_on_s3(const char *uri) { return !strncmp(uri, "s3://", 5) || !strncmp(uri, "s3a://", 6); }

static int run_query(const invocation *call, parka_query kind, const char *start, const char *end) {
    static const char *const no_columns[] = {NULL};
    query self = {.scan = PARKA_SCAN_OPTIONS_INIT};
    self.scan.query = kind;
    self.scan.start = start;
    self.scan.end = end;
    self.scan.clock = (parka_clock)call->choices[FLAG_CLOCK];
    self.scan.columns = call->columns;
    self.scan.num_columns = call->num_columns;
    /* A count needs no column. In CDC, though, the columns say what the filter means. */
    if (call->values[FLAG_COUNT] && !call->columns && kind != PARKA_CDC) self.scan.columns = no_columns;
    self.scan.filter = call->values[FLAG_WHERE];
    self.scan.meta = call->values[FLAG_META];
    self.scan.deletes = call->values[FLAG_DELETES];
    self.scan.spark_options = call->num_spark_options ? call->spark_options : NULL;
    self.scan.num_spark_options = call->num_spark_options;
    int status = choose_output(call, &self.output);
    if (status) return status;

    invocation of_table = *call; /* A local table refuses the storage options, which may be meant for the output. */
    if (self.output.path && is_on_s3(self.output.path) && !is_on_s3(call->table)) of_table.open.num_storage_options = 0;
    if (!(self.table = invocation_open(&of_table))) return EXIT_FAILURE;

    parka_status rc = answer(&self, call);
    parka_table_free(self.table);
    if (rc == PARKA_CANCELLED) return EXIT_SUCCESS; /* The reader had enough, as `head` does. */
    if (rc) return failure(self.error.message);
    if (kind == PARKA_SNAPSHOT && end && !self.rows && !self.scan.filter && !call->num_operands && call->limit &&
        !call->values[FLAG_EXPLAIN])
        fprintf(stderr, "The table had no rows at %s; `parka timeline` lists its commits.\n", end);
    if (self.output.path)
        fprintf(stderr, "Wrote %s row%s to %s\n", format_count((int64_t)self.rows).text, self.rows == 1 ? "" : "s",
                self.output.path);
    return EXIT_SUCCESS;
}

int run_read(const invocation *call) {
    const char *as_of = call->values[FLAG_AS_OF];
    bool optimized = call->values[FLAG_READ_OPTIMIZED];
    if (call->num_spark_options && (as_of || optimized || call->values[FLAG_CLOCK]))
        return wrong_call(call->command, "%s picks the query, so --as-of, --read-optimized and --clock cannot",
                          call->spark_options[0].key);
    return run_query(call, optimized ? PARKA_READ_OPTIMIZED : PARKA_SNAPSHOT, NULL, as_of);
}

int run_lookup(const invocation *call) {
    if (!call->num_operands) return wrong_call(call->command, "lookup needs at least one key");
    return run_query(call, PARKA_SNAPSHOT, NULL, call->values[FLAG_AS_OF]);
}

int run_changes(const invocation *call) {
    return run_query(call, call->values[FLAG_CDC] ? PARKA_CDC : PARKA_INCREMENTAL, call->values[FLAG_FROM],
                     call->values[FLAG_TO]);
}

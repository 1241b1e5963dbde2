/* The commands that print rows. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report.h"

enum { FOLLOW_EVERY_MS = 500 };

/* A commit, spelt as a time; empty for none. */
typedef struct {
    char time[2 * PARKA_INSTANT_SIZE];
} position;

typedef struct {
    parka_table *table;
    parka_scan_options scan;
    parka_export_options output;
    uint64_t rows;            /* Of the last export. */
    position printed, newest; /* While following. */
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
    out->width = out->path ? 0 : terminal_width(stdout);
    if (call->choices[FLAG_FORMAT]) out->format = (parka_format)(call->choices[FLAG_FORMAT] - 1);
    else if (out->path && !format_of_name(path, &out->format))
        return wrong_call(call->command, "cannot tell the format of %s from its name; add --format", path);

    bool parquet = out->format == PARKA_FORMAT_PARQUET;
    if (out->compression && !parquet) return wrong_call(call->command, "--compression is only for Parquet");
    if (call->values[FLAG_FOLLOW] && (parquet || out->format == PARKA_FORMAT_CSV))
        return wrong_call(call->command, "--follow prints a table or jsonl, which can take new columns as they come");
    if (parquet && out->width) return wrong_call(call->command, "Parquet is not for a terminal; add --output");
    return 0;
}

static parka_status print_scan(query *self, bool explain) {
    parka_scan *scan;
    parka_status rc = parka_scan_new(self->table, &self->scan, &scan, &self->error);
    if (rc) return rc;
    if (explain) {
        char *text = NULL;
        if (!(rc = parka_scan_explain(scan, &text, &self->error))) print_lines(text);
        parka_text_free(text);
    } else {
        struct ArrowArrayStream stream;
        rc = parka_scan_stream(scan, &stream, &self->error);
        if (!rc) rc = parka_export(&stream, &self->output, &self->rows, &self->error);
    }
    parka_scan_free(scan);
    return rc;
}

/* Where a range may safely end. By completion time, every commit yet to come sorts after those seen. By requested time
 * that holds only up to the first write that is still pending. */
static position newest_position(const json_t *timeline, bool by_requested_time) {
    position newest = {""};
    const char *newest_completion = "";
    bool pending = false;
    for (size_t i = 0; i < json_array_size(timeline); i++) {
        const json_t *instant = json_array_get(timeline, i);
        const char *requested = member_text(instant, "requested_time");
        const char *completion = member_text(instant, "completion_time");
        if (!strstr(member_text(instant, "action"), "commit")) continue;
        if (strcmp(member_text(instant, "state"), "completed")) {
            pending = true;
        } else if (by_requested_time || !*completion ? !pending : strcmp(completion, newest_completion) > 0) {
            snprintf(newest.time, sizeof newest.time, "%s%s%s", requested, *completion ? "_" : "", completion);
            newest_completion = completion;
        }
    }
    return newest;
}

/* Sleeps, but wakes at once and returns false when nobody reads the output any more. */
static bool wait_for_commits(void) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, FOLLOW_EVERY_MS) <= 0;
}

static parka_status follow(query *self) {
    self->scan.end = self->newest.time;
    do {
        char *text;
        parka_status rc = parka_table_timeline(self->table, false, &text, &self->error);
        if (rc) return rc;
        json_t *timeline = parse_report(text);
        self->newest = newest_position(timeline, self->scan.clock == PARKA_CLOCK_REQUESTED);
        json_decref(timeline);
        if (!*self->newest.time || !strcmp(self->newest.time, self->printed.time)) continue;

        if ((rc = print_scan(self, false))) return rc;
        self->printed = self->newest;
        self->scan.start = self->printed.time;
        if (self->output.limit > 0) self->output.limit -= (int64_t)self->rows;
    } while (self->output.limit && wait_for_commits());
    return PARKA_OK;
}

static int run_query(const invocation *call, parka_query kind, const char *start, const char *end) {
    query self = {.scan = PARKA_SCAN_OPTIONS_INIT};
    self.scan.query = kind;
    self.scan.start = start;
    self.scan.end = end;
    self.scan.clock = (parka_clock)call->choices[FLAG_CLOCK];
    self.scan.columns = call->columns;
    self.scan.num_columns = call->num_columns;
    self.scan.filter = call->values[FLAG_WHERE];
    self.scan.meta = call->values[FLAG_META];
    self.scan.deletes = call->values[FLAG_DELETES];
    self.scan.spark_options = call->num_spark_options ? call->spark_options : NULL;
    self.scan.num_spark_options = call->num_spark_options;
    int status = choose_output(call, &self.output);
    if (status) return status;
    if (!(self.table = invocation_open(call))) return EXIT_FAILURE;

    parka_status rc = call->values[FLAG_FOLLOW] ? follow(&self) : print_scan(&self, call->values[FLAG_EXPLAIN]);
    parka_table_free(self.table);
    if (rc == PARKA_CANCELLED) return EXIT_SUCCESS; /* The reader had enough, as `head` does. */
    if (rc) return failure(self.error.message);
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

int run_changes(const invocation *call) {
    return run_query(call, call->values[FLAG_CDC] ? PARKA_CDC : PARKA_INCREMENTAL, call->values[FLAG_FROM],
                     call->values[FLAG_TO]);
}

/* parka erase. */
#include <stdlib.h>

#include "progress.h"
#include "report.h"

#define ERASE_CANCELLED "parka: cancelled; run it again to finish\n"

static void print_count(FILE *out, const char *before, int64_t count, const char *noun) {
    fprintf(out, "%s%s %s%s", before, format_count(count).text, noun, plural(count));
}

static void print_sentences(FILE *out, const char *label, const json_t *sentences) {
    for (size_t i = 0; i < json_array_size(sentences); i++) {
        fputs(label, out);
        print_escaped(out, json_string_value(json_array_get(sentences, i)), false);
        fputc('\n', out);
    }
}

static void print_history(FILE *out, const json_t *ended, bool dry_run) {
    size_t count = json_array_size(ended);
    if (!count) {
        fputs(dry_run ? "No snapshot would end\n" : "No snapshot ended\n", out);
        return;
    }
    print_count(out, dry_run ? "Would end the history of " : "Ended the history of ", (int64_t)count, "commit");
    fputs(count > 1 ? ", from " : ": ", out);
    print_escaped(out, json_string_value(json_array_get(ended, 0)), false);
    if (count > 1) {
        fputs(" to ", out);
        print_escaped(out, json_string_value(json_array_get(ended, count - 1)), false);
    }
    fputc('\n', out);
}

/* A plan is a report, so it goes to standard output; what was done is a message, as for a write. */
static void print_erasure(const json_t *report, bool dry_run) {
    FILE *out = dry_run ? stdout : stderr;
    print_count(out, dry_run ? "Would erase " : "Erased ", member_number(report, "rows"), "row");
    print_count(out, dry_run ? ", and remove " : ", and removed ", member_number(report, "files"), "file");
    if (member_number(report, "bytes")) fprintf(out, " (%s)", format_size(member_number(report, "bytes")).text);
    if (member_number(report, "tombstones"))
        print_count(out, " and ", member_number(report, "tombstones"), "tombstone");
    fputc('\n', out);

    print_history(out, json_object_get(report, "ended_commits"), dry_run);
    if (json_is_true(json_object_get(report, "metadata_table")))
        fputs(dry_run ? "Would build the metadata table anew\n" : "Built the metadata table anew\n", out);
    if (member_number(report, "kept_rows")) {
        print_count(out, dry_run ? "Would keep " : "Kept ", member_number(report, "kept_rows"), "row");
        fputs(" whose key matched only in another version\n", out);
    }
    print_sentences(out, "Note: ", json_object_get(report, "remains"));
    print_sentences(out, "In the way: ", json_object_get(report, "obstacles"));
}

int run_erase(const invocation *call) {
    const char *filter = call->values[FLAG_WHERE];
    if (!filter) return wrong_call(call->command, "erase needs --where");
    parka_table *table = invocation_open(call);
    if (!table) return EXIT_FAILURE;

    progress_bar bar = {0};
    parka_erase_options options = PARKA_ERASE_OPTIONS_INIT;
    options.dry_run = call->values[FLAG_DRY_RUN];
    options.progress = progress_report;
    options.progress_data = &bar;

    char *text;
    parka_error err;
    progress_begin(&bar, false);
    parka_status rc = parka_table_erase(table, filter, &options, &text, &err);
    progress_end(&bar);
    parka_table_free(table);
    if (rc == PARKA_CANCELLED) progress_exit_if_signalled(ERASE_CANCELLED);
    if (rc) return commit_failure(rc, &err);

    json_t *report = parse_report(text);
    if (call->values[FLAG_JSON]) print_report(report);
    else print_erasure(report, options.dry_run);
    json_decref(report);
    return EXIT_SUCCESS;
}

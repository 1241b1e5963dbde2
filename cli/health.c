/* The commands that judge a table's health. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "progress.h"
#include "report.h"

enum { ITEMS_SHOWN = 5 };

static void print_indented(const char *prefix, const char *text) {
    printf("  %s", prefix);
    print_name(text);
    putchar('\n');
}

static void print_finding(const json_t *finding) {
    const json_t *items = json_object_get(finding, "items");
    const char *message = member_text(finding, "message"), *fix = member_text(finding, "fix");
    int64_t count = member_number(finding, "count");
    printf("%s: ", member_text(finding, "kind"));
    print_name(message);
    putchar('\n');
    for (size_t i = 0; i < json_array_size(items) && i < ITEMS_SHOWN; i++) {
        const char *item = json_string_value(json_array_get(items, i));
        if (count > 1 || !strstr(message, item)) print_indented("", item);
    }
    if (json_array_size(items) > ITEMS_SHOWN) printf("  and %s more\n", format_count(count - ITEMS_SHOWN).text);
    if (*fix) print_indented("Fix: ", fix);
    putchar('\n');
}

static int conclude(const invocation *call, char *text) {
    json_t *report = parse_report(text);
    const json_t *findings = json_object_get(report, "findings");
    int64_t count = (int64_t)json_array_size(findings), files = member_number(report, "files"),
            rows = member_number(report, "rows");
    if (call->values[FLAG_JSON]) {
        print_report(report);
    } else {
        for (size_t i = 0; i < json_array_size(findings); i++) print_finding(json_array_get(findings, i));
        if (json_object_get(report, "rows")) {
            printf("Checked %s file%s (%s) and %s live row%s. ", format_count(files).text, plural(files),
                   format_size(member_number(report, "bytes")).text, format_count(rows).text, plural(rows));
        }
        printf("%s finding%s.\n", count ? format_count(count).text : "No", plural(count));
    }
    json_decref(report);
    return count ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Gives the library's text, or says why not and returns NULL. */
static char *fetch_text(const invocation *call, parka_status (*fetch)(parka_table *, char **, parka_error *)) {
    parka_table *table = invocation_open(call);
    char *text = NULL;
    parka_error err;
    if (table && fetch(table, &text, &err)) failure(err.message);
    parka_table_free(table);
    return text;
}

static parka_status verify_with_progress(parka_table *table, char **out_json, parka_error *err) {
    parka_verify_options options = PARKA_VERIFY_OPTIONS_INIT;
    progress_bar bar;
    options.progress = progress_report;
    options.progress_data = &bar;
    progress_begin(&bar, false);
    parka_status rc = parka_table_verify(table, &options, out_json, err);
    progress_end(&bar);
    if (rc == PARKA_CANCELLED) progress_exit_if_signalled("parka: cancelled\n");
    return rc;
}

int run_doctor(const invocation *call) {
    char *text = fetch_text(call, parka_table_doctor);
    return text ? conclude(call, text) : EXIT_FAILURE;
}

int run_verify(const invocation *call) {
    char *text = fetch_text(call, verify_with_progress);
    return text ? conclude(call, text) : EXIT_FAILURE;
}

static int save_page(const char *path, const char *page) {
    FILE *file = fopen(path, "w");
    bool written = file && fputs(page, file) >= 0;
    if (file && !fclose(file) && written) return EXIT_SUCCESS;
    fprintf(stderr, "parka: cannot write %s: %s\n", path, strerror(errno));
    return EXIT_FAILURE;
}

int run_report(const invocation *call) {
    const char *path = call->values[FLAG_PAGE];
    if ((!path || !strcmp(path, "-")) && terminal_width(stdout))
        return wrong_call(call->command, "the report is HTML; name a file with --output");
    if (path && strstr(path, "://")) return wrong_call(call->command, "the report's --output must be a local file");
    char *page = fetch_text(call, parka_table_report);
    if (!page) return EXIT_FAILURE;
    int status = EXIT_SUCCESS;
    if (path && strcmp(path, "-") != 0) status = save_page(path, page);
    else fputs(page, stdout);
    parka_text_free(page);
    return status;
}

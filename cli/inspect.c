/* The commands that report on a table. */
#include <stdlib.h>
#include <string.h>

#include "report.h"

static void print_label(const char *label) { printf("%-17s", label); }

static void print_fact(const char *label, const char *value) {
    print_label(label);
    print_name(value);
    putchar('\n');
}

static void print_fields(const char *label, const json_t *names, const char *if_none) {
    print_label(label);
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (i) fputs(", ", stdout);
        print_name(json_string_value(json_array_get(names, i)));
    }
    puts(json_array_size(names) ? "" : if_none);
}

static void print_history(const json_t *table) {
    const json_t *cleaning = json_object_get(table, "cleaning");
    const char *policy = member_text(cleaning, "policy");
    const char *unit = !strcmp(policy, "hours") ? "hour" : !strcmp(policy, "commits") ? "commit" : "file version";
    int64_t retained = member_number(cleaning, "retained");
    if (!strcmp(unit, "hour") && retained % 24 == 0) {
        unit = "day";
        retained /= 24;
    }
    print_label("Cleaning");
    printf("%s, keeps %s %s%s", json_is_true(json_object_get(cleaning, "automatic")) ? "automatic" : "only when asked",
           format_count(retained).text, unit, plural(retained));
    if (json_is_integer(json_object_get(cleaning, "retained_bytes")))
        printf(", at most %s", format_size(member_number(cleaning, "retained_bytes")).text);
    putchar('\n');
    if (*member_text(table, "earliest_commit")) print_fact("History from", member_text(table, "earliest_commit"));
    print_fact("History size", format_size(member_number(table, "history_bytes")).text);
}

static void print_constraint(const char *name, const char *condition) {
    print_label("Constraint");
    print_escaped(stdout, name, false);
    fputs(": ", stdout);
    print_escaped(stdout, condition, false);
    putchar('\n');
}

static void print_description(const json_t *table) {
    static const grid_column columns[] = {{"column", "name", CELL_TEXT},
                                          {"type", "type", CELL_TEXT},
                                          {"nullable", "nullable", CELL_BOOLEAN},
                                          {"comment", "comment", CELL_TEXT}};
    const json_t *latest = json_object_get(table, "latest_commit");
    print_fact("Table", member_text(table, "name"));
    print_fact("Location", member_text(table, "uri"));
    print_fact("Type", strcmp(member_text(table, "table_type"), "mor") ? "copy on write" : "merge on read");
    print_fact("Table version", format_count(member_number(table, "table_version")).text);
    print_fields("Record key", json_object_get(table, "record_key"), "none (append only)");
    print_fields("Ordering fields", json_object_get(table, "ordering_fields"), "none (the later write wins)");
    print_fields("Partitioned by", json_object_get(table, "partition_by"), "nothing");
    print_fact("Merge mode", member_text(table, "merge_mode"));
    print_fact("CDC", json_is_true(json_object_get(table, "cdc")) ? "on" : "off");
    print_fact("Commits",
               format_count(member_number(table, "commits") + member_number(table, "archived_commits")).text);
    if (member_number(table, "pending")) print_fact("Pending", format_count(member_number(table, "pending")).text);
    if (json_is_object(latest)) print_fact("Latest commit", member_text(latest, "requested_time"));
    print_fact("Partitions", format_count(member_number(table, "partitions")).text);
    print_fact("File groups", format_count(member_number(table, "file_groups")).text);
    print_fact("Log files", format_count(member_number(table, "log_files")).text);
    print_fact("Size", format_size(member_number(table, "bytes")).text);
    print_history(table);
    const char *name;
    json_t *text;
    json_object_foreach(json_object_get(table, "constraints"), name, text)
        print_constraint(name, json_string_value(text));
    if (json_array_size(json_object_get(table, "not_null")))
        print_fields("Not null", json_object_get(table, "not_null"), "");
    json_object_foreach(json_object_get(table, "checkpoints"), name, text) print_fact("Checkpoint", name);
    json_object_foreach(json_object_get(table, "holds"), name, text) print_fact("Held by", name);
    if (!json_array_size(json_object_get(table, "columns"))) return;
    putchar('\n');
    size_t at;
    bool has_comments = false;
    json_t *column;
    json_array_foreach(json_object_get(table, "columns"), at, column) has_comments |=
        !!json_object_get(column, "comment");
    print_grid(json_object_get(table, "columns"), columns, COUNT_OF(columns) - !has_comments);
}

static void print_timeline(const json_t *instants) {
    static const grid_column columns[] = {
        {"requested", "requested_time", CELL_TEXT},
        {"completed", "completion_time", CELL_TEXT},
        {"action", "action", CELL_TEXT},
        {"state", "state", CELL_TEXT},
        {"operation", "operation", CELL_TEXT},
        {"inserted", "num_inserts", CELL_COUNT},
        {"updated", "num_updates", CELL_COUNT},
        {"deleted", "num_deletes", CELL_COUNT},
        {"late", "num_late", CELL_COUNT},
        {"moved", "num_moved", CELL_COUNT},
        {"files", "files", CELL_COUNT},
        {"written", "bytes", CELL_SIZE},
        {"archived", "archived", CELL_BOOLEAN},
    };
    if (json_array_size(instants)) print_grid(instants, columns, COUNT_OF(columns));
    else fputs("The timeline is empty.\n", stderr);
}

static void print_slices(const json_t *slices) {
    static const grid_column columns[] = {
        {"partition", "partition", CELL_TEXT},       {"file id", "file_id", CELL_TEXT},
        {"base instant", "base_instant", CELL_TEXT}, {"base size", "base_bytes", CELL_SIZE},
        {"logs", "log_files", CELL_COUNT},           {"log size", "log_bytes", CELL_SIZE},
    };
    if (json_array_size(slices)) print_grid(slices, columns, COUNT_OF(columns));
    else fputs("The table has no files.\n", stderr);
}

static void print_indexes(const json_t *indexes) {
    static const grid_column columns[] = {
        {"name", "name", CELL_TEXT},
        {"type", "type", CELL_TEXT},
        {"column", "column", CELL_TEXT},
        {"expression", "expression", CELL_TEXT},
    };
    if (json_array_size(indexes)) print_grid(indexes, columns, COUNT_OF(columns));
    else fputs("The table has no metadata table, and so no indexes.\n", stderr);
}

static parka_status fetch_indexes(parka_table *table, const invocation *call, char **out, parka_error *err) {
    (void)call;
    return parka_table_indexes(table, out, err);
}

static parka_status fetch_description(parka_table *table, const invocation *call, char **out, parka_error *err) {
    (void)call;
    return parka_table_describe(table, out, err);
}

static parka_status fetch_timeline(parka_table *table, const invocation *call, char **out, parka_error *err) {
    return parka_table_timeline(table, call->values[FLAG_ARCHIVED], out, err);
}

static parka_status fetch_slices(parka_table *table, const invocation *call, char **out, parka_error *err) {
    return parka_table_file_slices(table, call->values[FLAG_AS_OF], out, err);
}

typedef parka_status fetch_fn(parka_table *table, const invocation *call, char **out_json, parka_error *err);

static int inspect(const invocation *call, fetch_fn *fetch, void (*print)(const json_t *report)) {
    parka_table *table = invocation_open(call);
    if (!table) return EXIT_FAILURE;
    char *text;
    parka_error err;
    parka_status rc = fetch(table, call, &text, &err);
    parka_table_free(table);
    if (rc) return failure(err.message);

    json_t *report = parse_report(text);
    if (!call->values[FLAG_JSON]) print(report);
    else print_report(report);
    json_decref(report);
    return EXIT_SUCCESS;
}

int run_describe(const invocation *call) { return inspect(call, fetch_description, print_description); }
int run_timeline(const invocation *call) { return inspect(call, fetch_timeline, print_timeline); }
int run_list_indexes(const invocation *call) { return inspect(call, fetch_indexes, print_indexes); }
int run_files(const invocation *call) { return inspect(call, fetch_slices, print_slices); }

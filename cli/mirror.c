/* parka mirror. A signal commits what has been read and ends with success, and a second one ends the process. */
#include <stdlib.h>
#include <string.h>

#include "progress.h"
#include "unattended.h"

typedef struct {
    const invocation *call;
    progress_bar bar;
} mirror_run;

static bool proceed(void *user_data) { return progress_wait(&((mirror_run *)user_data)->bar, 0); }

static void log_notice(void *user_data, const char *message) {
    log_line(((mirror_run *)user_data)->call, LEVEL_WARNING, NULL, "%s", message);
}

static void log_commit(void *user_data, const parka_mirror_commit *made) {
    const invocation *call = ((mirror_run *)user_data)->call;
    json_t *json = describe_commit(&made->commit);
    json_t *more =
        json_pack("{ss ss ss sI sb sb}", "table", made->table, "folder", made->folder, "lsn", made->lsn, "num_records",
                  (json_int_t)made->num_records, "is_copy", made->is_copy, "is_changelog", made->is_changelog);
    if (json_object_update_new(json, more)) exit(failure("out of memory"));

    /* The other actions keep stdout for their report. */
    if (call->values[FLAG_JSON] && !call->values[FLAG_VERIFY]) {
        print_json(json, 0);
        fflush(stdout);
        json_decref(json);
        return;
    }

    char *table = escaped(made->table, false);
    figure count = format_count((int64_t)made->num_records);
    const char *s = plural((int64_t)made->num_records);
    if (made->is_copy) log_line(call, LEVEL_INFO, json, "Copied %s: %s row%s", table, count.text, s);
    else if (made->is_changelog) log_line(call, LEVEL_INFO, json, "Logged %s: %s change%s", table, count.text, s);
    else if (!made->num_records) log_line(call, LEVEL_INFO, json, "Added columns to %s", table);
    else
        log_line(call, LEVEL_INFO, json, "Committed %s: %s change%s, %s", table, count.text, s,
                 format_commit_counts(&made->commit).text);
    parka_text_free(table);
}

static bool member_flag(const json_t *object, const char *name) { return json_is_true(json_object_get(object, name)); }

static void print_field(const char *title, const char *text) {
    printf("%-13s ", title);
    print_name(text);
    putchar('\n');
}

static void print_size_field(const char *title, const json_t *report, const char *member) {
    if (json_is_integer(json_object_get(report, member)))
        print_field(title, format_size(member_number(report, member)).text);
}

static void print_status(const json_t *report) {
    static const grid_column columns[] = {
        {"table", "table", CELL_TEXT}, {"state", "state", CELL_TEXT}, {"folder", "folder", CELL_TEXT}};
    const json_t *tables = json_object_get(report, "tables"), *table;
    const char *problem = member_text(report, "problem"), *time = member_text(report, "commit_time");
    print_field("Database", member_text(report, "database"));
    print_field("Slot", member_text(report, "slot"));
    print_field("Mirror", *problem ? "stopped" : member_flag(report, "running") ? "running" : "not running");
    if (*problem) print_field("Problem", problem);
    print_field("Position", member_text(report, "lsn"));
    if (*time) print_field("Last change", time);
    print_size_field("Lag", report, "lag_bytes");
    print_size_field("Retained WAL", report, "retained_wal_bytes");
    if (!json_array_size(tables)) return;

    size_t i;
    putchar('\n');
    print_grid(tables, columns, COUNT_OF(columns));
    json_array_foreach(tables, i, table) {
        if (!*member_text(table, "reason")) continue;
        putchar('\n');
        print_name(member_text(table, "table"));
        fputs(": ", stdout);
        print_name(member_text(table, "reason"));
        putchar('\n');
    }
}

static void print_differences(const json_t *table) {
    static const char *const sayings[] = {"", "missing from the copy", "only in the copy", "has other values"};
    const json_t *difference;
    size_t i;
    json_array_foreach(json_object_get(table, "differences"), i, difference) {
        fputs("  ", stdout);
        print_name(member_text(difference, "key"));
        printf(": %s\n", sayings[find_choice("missing|extra|different", member_text(difference, "kind"))]);
    }
    if (member_flag(table, "more_differences")) puts("  and more");

    if (!*member_text(table, "problem")) return;
    fputs("  ", stdout);
    print_name(member_text(table, "problem"));
    putchar('\n');
}

static void print_verification(const json_t *report) {
    const json_t *table;
    size_t i;
    json_array_foreach(json_object_get(report, "tables"), i, table) {
        bool was_compared = json_is_integer(json_object_get(table, "source_rows"));
        int64_t rows = member_number(table, "source_rows");
        print_name(member_text(table, "table"));
        if (!was_compared) printf(": not compared (%s)\n", member_text(table, "state"));
        else if (!json_array_size(json_object_get(table, "differences")))
            printf(": equal, %s row%s\n", format_count(rows).text, plural(rows));
        else
            printf(": differs, with %s row%s in the source and %s in the copy\n", format_count(rows).text, plural(rows),
                   format_count(member_number(table, "copy_rows")).text);
        print_differences(table);
    }
    printf("The copy %s the source at %s.\n", member_flag(report, "equal") ? "equals" : "does not equal",
           member_text(report, "lsn"));
}

static int show_report(const invocation *call, parka_mirror_action action, const json_t *report) {
    bool is_run = action == PARKA_MIRROR_RUN || action == PARKA_MIRROR_RESYNC;
    if (call->values[FLAG_JSON]) {
        if (!is_run) print_report(report);
    } else if (action == PARKA_MIRROR_STATUS) {
        print_status(report);
    } else if (action == PARKA_MIRROR_VERIFY) {
        print_verification(report);
    } else if (action == PARKA_MIRROR_DROP) {
        fprintf(stderr, "Dropped the slot and the publication %s. The copies stay.\n", member_text(report, "slot"));
    } else if (!member_number(report, "num_commits")) {
        log_line(call, LEVEL_INFO, NULL,
                 action == PARKA_MIRROR_RESYNC ? "The running mirror has made the copy." : "Nothing new.");
    }

    bool has_failed = action == PARKA_MIRROR_VERIFY ? !member_flag(report, "equal") : member_flag(report, "stopped");
    return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int choose_action(const invocation *call, parka_mirror_action *out) {
    static const flag_id action_flags[] = {[PARKA_MIRROR_STATUS] = FLAG_MIRROR_STATUS,
                                           [PARKA_MIRROR_VERIFY] = FLAG_VERIFY,
                                           [PARKA_MIRROR_RESYNC] = FLAG_RESYNC,
                                           [PARKA_MIRROR_DROP] = FLAG_DROP_MIRROR};
    *out = PARKA_MIRROR_RUN;
    for (parka_mirror_action action = PARKA_MIRROR_STATUS; action <= PARKA_MIRROR_DROP; action++) {
        if (!call->values[action_flags[action]]) continue;
        if (*out)
            return wrong_call(call->command, "--%s cannot go with --%s", flags[action_flags[*out]].name,
                              flags[action_flags[action]].name);
        *out = action;
    }
    return EXIT_SUCCESS;
}

int run_mirror(const invocation *call) {
    mirror_run run = {.call = call};
    parka_mirror_options options = PARKA_MIRROR_OPTIONS_INIT;
    if (call->num_operands != 1)
        return wrong_call(call->command, "mirror takes the database's URI, and then the lake's folder");
    int status = choose_action(call, &options.action);
    if (status) return status;

    options.tables = call->values[FLAG_TABLES];
    options.exclude = call->values[FLAG_EXCLUDE];
    options.publish = call->values[FLAG_PUBLISH];
    options.catalog = call->values[FLAG_CATALOG];
    options.changelog = call->values[FLAG_CHANGELOG];
    options.resync = call->values[FLAG_RESYNC];
    options.commit_every_ms = (uint64_t)call->every_ms;
    options.once = call->values[FLAG_ONCE];
    options.proceed = proceed;
    options.on_commit = log_commit;
    options.on_notice = log_notice;
    options.user_data = &run;
    progress_begin(&run.bar, false);

    /* The port is the running mirror's, so the other actions leave it alone. */
    const char *lake = call->operands[0];
    parka_monitor *monitor = NULL;
    if (options.action == PARKA_MIRROR_RUN) status = metrics_begin(call, lake, &monitor, &options.job);
    if (!status) {
        char *text;
        parka_error err;
        parka_status rc = parka_mirror(call->table, lake, &call->open, &options, &text, &err);
        json_t *report = rc ? NULL : parse_report(text);
        status = rc ? log_failure(call, rc, &err) : show_report(call, options.action, report);
        json_decref(report);
    }
    parka_monitor_free(monitor);
    return status;
}

/* parka ingest. A signal commits what has been read and ends with success, and a second one ends the process. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "progress.h"
#include "unattended.h"

typedef struct {
    const invocation *call;
    progress_bar bar;
} ingest_run;

typedef struct {
    char *text; /* Of the file. */
    parka_option *at;
    size_t count;
} kafka_settings;

static bool proceed(void *user_data) { return progress_wait(&((ingest_run *)user_data)->bar, 0); }

static void log_notice(void *user_data, const char *message) {
    log_line(((ingest_run *)user_data)->call, LEVEL_WARNING, NULL, "%s", message);
}

static void log_commit(void *user_data, const parka_ingest_commit *made) {
    const invocation *call = ((ingest_run *)user_data)->call;
    json_t *json = describe_commit(&made->commit);
    json_t *more = json_pack("{sI sI sI}", "num_records", (json_int_t)made->num_records, "num_quarantined",
                             (json_int_t)made->num_quarantined, "lag", (json_int_t)made->lag);
    if (json_object_update_new(json, more)) exit(failure("out of memory"));
    if (call->values[FLAG_JSON]) {
        print_json(json, 0);
        fflush(stdout);
        json_decref(json);
        return;
    }

    char bad[64] = "", lag[64] = "";
    if (made->num_quarantined)
        snprintf(bad, sizeof bad, ", %s quarantined", format_count((int64_t)made->num_quarantined).text);
    if (made->lag)
        snprintf(lag, sizeof lag, "; %s %s%s to go", format_count(made->lag).text,
                 call->values[FLAG_TOPIC] ? "message" : "file", plural(made->lag));
    log_line(call, LEVEL_INFO, json, "Committed %s: %s record%s, %s%s%s", made->commit.requested_time,
             format_count((int64_t)made->num_records).text, plural((int64_t)made->num_records),
             format_commit_counts(&made->commit).text, bad, lag);
}

static char *trimmed(char *text) {
    while (isspace((unsigned char)*text)) text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);) *--end = 0;
    return text;
}

static int read_text(const char *path, char **out) {
    FILE *file = fopen(path, "re");
    size_t capacity = 0;
    bool empty = file && getdelim(out, &capacity, 0, file) < 0;
    int status = file && !ferror(file) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (status) fprintf(stderr, "parka: cannot read %s: %s\n", path, strerror(errno));
    if (empty && *out) **out = 0;
    if (file) (void)fclose(file);
    return status;
}

/* Those of --kafka-config, and then those of --kafka-option, which win. No line is shown, since it may be a secret. */
static int gather_settings(const invocation *call, kafka_settings *settings) {
    const char *path = call->values[FLAG_KAFKA_CONFIG];
    if (path && read_text(path, &settings->text)) return EXIT_FAILURE;
    char *rest = settings->text;
    settings->at = calloc((rest ? strlen(rest) : 0) + call->num_kafka_options + 1, sizeof *settings->at);
    if (!settings->at) {
        failure("out of memory");
        return EXIT_FAILURE;
    }
    for (size_t number = 1; rest; number++) {
        char *line = trimmed(strsep(&rest, "\n")), *value = line;
        if (!*line || *line == '#') continue;
        char *key = strsep(&value, "=");
        if (!value) return wrong_call(call->command, "%s, line %zu: expected KEY=VALUE", path, number);
        settings->at[settings->count++] = (parka_option){trimmed(key), trimmed(value)};
    }
    for (size_t i = 0; i < call->num_kafka_options; i++) settings->at[settings->count++] = call->kafka_options[i];
    return EXIT_SUCCESS;
}

static parka_ingest_options options_of(const invocation *call, const kafka_settings *settings) {
    parka_ingest_options options = PARKA_INGEST_OPTIONS_INIT;
    options.kafka = call->values[FLAG_KAFKA];
    options.topic = call->values[FLAG_TOPIC];
    options.kafka_options = settings->at;
    options.num_kafka_options = settings->count;
    options.schema_registry = call->values[FLAG_SCHEMA_REGISTRY];
    options.unavailable_value = call->values[FLAG_UNAVAILABLE_VALUE];
    options.folder = call->values[FLAG_FOLDER];
    options.format = call->values[FLAG_RECORD_FORMAT];
    options.file_options = call->file_options;
    options.num_file_options = call->num_file_options;
    options.name = call->values[FLAG_NAME];
    options.commit_every_ms = (uint64_t)call->every_ms;
    options.once = call->values[FLAG_ONCE];
    options.skip_lost = call->values[FLAG_SKIP_LOST];
    options.on_error =
        call->choices[FLAG_ON_ERROR] ? (parka_on_error)(call->choices[FLAG_ON_ERROR] - 1) : PARKA_ON_ERROR_STOP;
    options.quarantine_uri = call->values[FLAG_QUARANTINE];
    options.retry_quarantine = call->values[FLAG_RETRY_QUARANTINE];
    return options;
}

static int ingest(const invocation *call, parka_ingest_options options) {
    ingest_run run = {.call = call};
    parka_layout layout = invocation_layout(call);
    options.proceed = proceed;
    options.on_commit = log_commit;
    options.on_notice = log_notice;
    options.user_data = &run;
    progress_begin(&run.bar, false);

    parka_monitor *monitor;
    int status = metrics_begin(call, call->table, &monitor, &options.job);
    if (!status) {
        parka_ingest_totals totals;
        parka_error err;
        parka_status rc = parka_ingest(call->table, &layout, &call->open, &options, &totals, &err);
        bool ends_by_itself = options.once || options.retry_quarantine;
        if (rc) status = log_failure(call, rc, &err);
        else if (ends_by_itself && !totals.num_commits && !totals.num_records && !call->values[FLAG_JSON])
            log_line(call, LEVEL_INFO, NULL, "Nothing new.");
    }
    parka_monitor_free(monitor);
    return status;
}

static int show_status(const invocation *call, parka_ingest_options options) {
    static const grid_column columns[] = {{"ingest", "name", CELL_TEXT},      {"state", "state", CELL_TEXT},
                                          {"lag", "lag", CELL_COUNT},         {"unit", "lag_unit", CELL_TEXT},
                                          {"since", "stopped_at", CELL_TEXT}, {"cause", "cause", CELL_TEXT}};
    char *text;
    parka_error err;
    if (parka_ingest_status(call->table, &call->open, &options, &text, &err)) return failure(err.message);

    json_t *ingests = parse_report(text);
    int status = EXIT_SUCCESS;
    if (call->values[FLAG_JSON]) print_report(ingests);
    else if (json_array_size(ingests)) print_grid(ingests, columns, COUNT_OF(columns));
    if (!json_array_size(ingests)) status = failure("no such ingest has committed to the table");
    for (size_t i = 0; i < json_array_size(ingests); i++) {
        if (find_choice("stopped|killed", member_text(json_array_get(ingests, i), "state"))) status = EXIT_FAILURE;
    }
    json_decref(ingests);
    return status;
}

int run_ingest(const invocation *call) {
    const char *const *values = call->values;
    bool only_retries = values[FLAG_RETRY_QUARANTINE] && !values[FLAG_KAFKA] && !values[FLAG_FOLDER];
    bool needs_no_source = only_retries || (values[FLAG_STATUS] && !values[FLAG_KAFKA] && !values[FLAG_FOLDER]);
    if (!needs_no_source && !values[FLAG_KAFKA] == !values[FLAG_FOLDER])
        return wrong_call(call->command, "ingest takes either --kafka with --topic, or --folder");
    if (!only_retries && !values[FLAG_KAFKA] != !values[FLAG_TOPIC])
        return wrong_call(call->command, "--kafka and --topic go together");
    bool has_kafka_flags = values[FLAG_KAFKA_CONFIG] || call->num_kafka_options || values[FLAG_SKIP_LOST] ||
                           values[FLAG_SCHEMA_REGISTRY] || values[FLAG_UNAVAILABLE_VALUE];
    if (values[FLAG_FOLDER] && has_kafka_flags)
        return wrong_call(call->command, "--folder cannot go with the flags for Kafka");
    kafka_settings settings = {0};
    int status = gather_settings(call, &settings);
    if (!status) status = (values[FLAG_STATUS] ? show_status : ingest)(call, options_of(call, &settings));
    free(settings.at);
    free(settings.text);
    return status;
}

/* parka ingest. A signal commits what has been read and ends with success, and a second one ends the process. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "progress.h"
#include "report.h"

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

static void print_notice(void *user_data, const char *message) {
    (void)user_data;
    failure(message);
}

static void print_commit(void *user_data, const parka_ingest_commit *made) {
    const invocation *call = ((ingest_run *)user_data)->call;
    const char *unit = call->values[FLAG_TOPIC] ? "message" : "file";
    if (call->values[FLAG_JSON]) {
        json_t *json = describe_commit(&made->commit);
        json_t *more = json_pack("{sI sI sI}", "num_records", (json_int_t)made->num_records, "num_quarantined",
                                 (json_int_t)made->num_quarantined, "lag", (json_int_t)made->lag);
        if (json_object_update_new(json, more)) exit(failure("out of memory"));
        print_json(json, 0);
        json_decref(json);
        fflush(stdout);
        return;
    }
    fprintf(stderr, "Committed %s: %s record%s, ", made->commit.requested_time,
            format_count((int64_t)made->num_records).text, plural((int64_t)made->num_records));
    print_commit_counts(&made->commit);
    if (made->num_quarantined) fprintf(stderr, ", %s quarantined", format_count((int64_t)made->num_quarantined).text);
    if (made->lag) fprintf(stderr, "; %s %s%s to go", format_count(made->lag).text, unit, plural(made->lag));
    fputc('\n', stderr);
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

static int ingest(const invocation *call, const kafka_settings *settings) {
    ingest_run run = {.call = call};
    parka_layout layout = invocation_layout(call);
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
    options.proceed = proceed;
    options.on_commit = print_commit;
    options.on_notice = print_notice;
    options.user_data = &run;

    parka_ingest_totals totals;
    parka_error err;
    progress_begin(&run.bar, false);
    parka_status rc = parka_ingest(call->table, &layout, &call->open, &options, &totals, &err);
    if (rc) return commit_failure(rc, &err);
    if (!totals.num_commits && !totals.num_records && !call->values[FLAG_JSON]) fputs("Nothing new.\n", stderr);
    return EXIT_SUCCESS;
}

int run_ingest(const invocation *call) {
    const char *const *values = call->values;
    bool only_retries = values[FLAG_RETRY_QUARANTINE] && !values[FLAG_KAFKA] && !values[FLAG_FOLDER];
    if (!only_retries && !values[FLAG_KAFKA] == !values[FLAG_FOLDER])
        return wrong_call(call->command, "ingest takes either --kafka with --topic, or --folder");
    if (!only_retries && !values[FLAG_KAFKA] != !values[FLAG_TOPIC])
        return wrong_call(call->command, "--kafka and --topic go together");
    bool has_kafka_flags = values[FLAG_KAFKA_CONFIG] || call->num_kafka_options || values[FLAG_SKIP_LOST] ||
                           values[FLAG_SCHEMA_REGISTRY] || values[FLAG_UNAVAILABLE_VALUE];
    if (values[FLAG_FOLDER] && has_kafka_flags)
        return wrong_call(call->command, "--folder cannot go with the flags for Kafka");
    kafka_settings settings = {0};
    int status = gather_settings(call, &settings);
    if (!status) status = ingest(call, &settings);
    free(settings.at);
    free(settings.text);
    return status;
}

#include "unattended.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static figure time_now(void) {
    struct timespec now;
    struct tm parts;
    figure out;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    snprintf(out.text + size, sizeof out.text - size, ".%03dZ", (int)(now.tv_nsec / 1000000));
    return out;
}

/* Takes over `fields`. */
static void log_json(const char *level, const char *message, json_t *fields) {
    json_t *line = json_pack("{ss ss ss}", "time", time_now().text, "level", level, "message", message);
    if (fields) json_object_update_missing_new(line, fields);
    char *text = json_dumps(line, JSON_ENSURE_ASCII);
    if (text) fprintf(stderr, "%s\n", text);
    free(text);
    json_decref(line);
}

void log_line(const invocation *call, log_level level, json_t *fields, const char *format, ...) {
    static const char *const levels[] = {[LEVEL_INFO] = "info", [LEVEL_WARNING] = "warning", [LEVEL_ERROR] = "error"};
    va_list arguments;
    va_start(arguments, format);
    char message[4096];
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char *safe = escaped(message, false); /* It is then one line of UTF-8. */
    if (call->choices[FLAG_LOG_FORMAT] == find_choice(flags[FLAG_LOG_FORMAT].choices, "json")) {
        log_json(levels[level], safe, fields);
    } else {
        fprintf(stderr, "%s %s: %s\n", time_now().text, levels[level], safe);
        json_decref(fields);
    }
    parka_text_free(safe);
}

int log_failure(const invocation *call, parka_status rc, const parka_error *err) {
    log_line(call, LEVEL_ERROR, NULL, "%s", err->message);
    return rc == PARKA_COMMIT_UNKNOWN ? EXIT_COMMIT_UNKNOWN : EXIT_FAILURE;
}

int metrics_begin(const invocation *call, const char *name, parka_monitor **out_monitor, parka_job **out_job) {
    parka_error err;
    *out_monitor = NULL;
    *out_job = NULL;
    if (!call->values[FLAG_METRICS]) return EXIT_SUCCESS;

    parka_status rc = parka_monitor_new(call->values[FLAG_METRICS], out_monitor, &err);
    if (rc == PARKA_BAD_INPUT) return wrong_call(call->command, "%s", err.message);
    if (!rc) rc = parka_monitor_job(*out_monitor, name, out_job, &err);
    if (rc) return log_failure(call, rc, &err);

    const char *address = parka_monitor_address(*out_monitor);
    log_line(call, LEVEL_INFO, json_pack("{ss}", "address", address), "Serving http://%s/metrics and /health", address);
    return EXIT_SUCCESS;
}

/* What the commands that run until a signal share: --metrics, and a log on stderr in the form of --log-format. */
#pragma once

#include "report.h"

#define UNATTENDED_FLAGS (FLAG(METRICS) | FLAG(LOG_FORMAT))

typedef enum { LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR } log_level;

/* Writes one line, with the time. `fields`, an object or NULL, is taken over, and shows only in JSON. */
__attribute__((format(printf, 4, 5))) void log_line(const invocation *call, log_level level, json_t *fields,
                                                    const char *format, ...);
/* Logs the error that ends the command, and returns the exit status. */
int log_failure(const invocation *call, parka_status rc, const parka_error *err);

/* Starts the server of --metrics, with the job `name`. Without that flag both results are NULL. Returns an exit status.
 * Free the monitor whatever the outcome. */
int metrics_begin(const invocation *call, const char *name, parka_monitor **out_monitor, parka_job **out_job);

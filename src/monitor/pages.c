/* The pages /metrics and /health. The first is in version 0.0.4 of Prometheus's text format, in which all samples of a
 * metric stand together, after its HELP and TYPE. */
#include <inttypes.h>
#include <math.h>

#include "monitor/monitor.h"

#define DURATION "parka_commit_duration_seconds"

/* One without `help` goes on with the metric before it. */
static const struct {
    job_count count;
    const char *name, *label, *help;
} counters[] = {
    {COUNT_COMMITS, "parka_commits_total", "", "Commits made."},
    {COUNT_RECORDS, "parka_records_total", "", "Records read from the source and committed, with late and bad ones."},
    {COUNT_LATE, "parka_late_records_total", "", "Records dropped because a newer row of their key won."},
    {COUNT_BAD, "parka_bad_records_total", "", "Records sent to the quarantine."},
    {COUNT_INSERTS, "parka_rows_total", ",operation=\"insert\"", "Rows changed in the table."},
    {COUNT_UPDATES, "parka_rows_total", ",operation=\"update\"", NULL},
    {COUNT_DELETES, "parka_rows_total", ",operation=\"delete\"", NULL},
    {COUNT_SOURCE_ERRORS, "parka_errors_total", ",kind=\"source\"", "Errors. All but fatal ones are retried."},
    {COUNT_STORAGE_ERRORS, "parka_errors_total", ",kind=\"storage\"", NULL},
    {COUNT_SERVICES_ERRORS, "parka_errors_total", ",kind=\"services\"", NULL},
    {COUNT_FATAL_ERRORS, "parka_errors_total", ",kind=\"fatal\"", NULL},
};

/* Gives false if the job has no such value. */
typedef bool reading_fn(const parka_job *job, parka_gauge gauge, double *out);

static bool read_set_value(const parka_job *job, parka_gauge gauge, double *out) {
    *out = job->gauges[gauge].value;
    return job->gauges[gauge].is_set;
}

static bool read_commit_time(const parka_job *job, parka_gauge gauge, double *out) {
    (void)gauge;
    *out = (double)job->committed_ms / 1000;
    return job->committed_ms;
}

static bool read_health(const parka_job *job, parka_gauge gauge, double *out) {
    (void)gauge;
    *out = job_is_healthy(job);
    return true;
}

static const struct {
    const char *name, *help;
    reading_fn *read;
    parka_gauge gauge;
} gauges[] = {
    {"parka_healthy", "0 if the job has stopped or keeps failing, and otherwise 1.", .read = read_health},
    {"parka_last_commit_timestamp_seconds", "When this process last committed.", .read = read_commit_time},
    {"parka_lag_messages", "Kafka offsets that are not yet committed.", read_set_value, PARKA_LAG_MESSAGES},
    {"parka_lag_files", "Files that are not yet committed, as of the latest listing.", read_set_value, PARKA_LAG_FILES},
    {"parka_lag_commits", "Commits of the source table that are not yet applied.", read_set_value, PARKA_LAG_COMMITS},
    {"parka_lag_bytes", "Bytes of the source's log that are not yet committed.", read_set_value, PARKA_LAG_BYTES},
    {"parka_lag_seconds", "Age of the oldest change that is not yet committed.", read_set_value, PARKA_LAG_SECONDS},
    {"parka_retained_wal_bytes", "WAL that the replication slot holds back.", read_set_value, PARKA_RETAINED_WAL_BYTES},
};

static void put_heading(buf *out, const char *name, const char *type, const char *help) {
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* To three places. printf's own decimal point would follow the locale of the program that we are part of. */
static void put_number(buf *out, double value) {
    double thousandths = round(fabs(value) * 1000), fraction = fmod(thousandths, 1000);
    buf_printf(out, "%s%.0f", value < 0 ? "-" : "", (thousandths - fraction) / 1000);
    if (fraction > 0) buf_printf(out, ".%03d", (int)fraction);
    while (fraction > 0 && !out->failed && out->data[out->size - 1] == '0') out->size--;
}

static void put_sample(buf *out, const char *name, const parka_job *job, double value) {
    buf_printf(out, "%s{%s} ", name, job->labels);
    put_number(out, value);
    buf_put_byte(out, '\n');
}

static void put_counters(const parka_monitor *monitor, buf *out) {
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        if (counters[i].help) put_heading(out, counters[i].name, "counter", counters[i].help);
        for (size_t j = 0; j < monitor->jobs.count; j++) {
            const parka_job *job = monitor->jobs.at[j];
            buf_printf(out, "%s{%s%s} %" PRIu64 "\n", counters[i].name, job->labels, counters[i].label,
                       job->counts[counters[i].count]);
        }
    }
}

static void put_gauges(const parka_monitor *monitor, buf *out) {
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        bool has_heading = false;
        for (size_t j = 0; j < monitor->jobs.count; j++) {
            double value;
            if (!gauges[i].read(monitor->jobs.at[j], gauges[i].gauge, &value)) continue;
            if (!has_heading) put_heading(out, gauges[i].name, "gauge", gauges[i].help);
            has_heading = true;
            put_sample(out, gauges[i].name, monitor->jobs.at[j], value);
        }
    }
}

static void put_expectations(const parka_monitor *monitor, bool as_counter, buf *out) {
    const char *name = as_counter ? "parka_expectation_failures_total" : "parka_expectation_failing_rows";
    const char *help = as_counter ? "Rows that failed an expectation." : "Rows that fail an expectation at present.";
    bool has_heading = false;
    for (size_t i = 0; i < monitor->jobs.count; i++) {
        const parka_job *job = monitor->jobs.at[i];
        for (size_t j = 0; j < job->expectations.count; j++) {
            const job_expectation *expectation = &job->expectations.at[j];
            if (!has_heading) put_heading(out, name, as_counter ? "counter" : "gauge", help);
            has_heading = true;
            buf_printf(out, "%s{%s,%s} %" PRIu64 "\n", name, job->labels, expectation->label,
                       as_counter ? expectation->failed : expectation->failing);
        }
    }
}

static void put_durations(const parka_job *job, buf *out) {
    uint64_t commits = job->counts[COUNT_COMMITS];
    for (size_t i = 0; i < NUM_DURATION_BOUNDS; i++) {
        buf_printf(out, DURATION "_bucket{%s,le=\"", job->labels);
        put_number(out, duration_bounds_seconds[i]);
        buf_printf(out, "\"} %" PRIu64 "\n", job->commits_within[i]);
    }
    buf_printf(out, DURATION "_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", job->labels, commits);
    put_sample(out, DURATION "_sum", job, job->commit_seconds);
    put_sample(out, DURATION "_count", job, (double)commits);
}

void monitor_put_metrics(parka_monitor *monitor, buf *out) {
    put_heading(out, "parka_build_info", "gauge", "Always 1. The label has parka's version.");
    buf_put_text(out, "parka_build_info{version=\"" PARKA_VERSION "\"} 1\n");

    pthread_mutex_lock(&monitor->lock);
    put_gauges(monitor, out);
    put_counters(monitor, out);
    put_expectations(monitor, false, out);
    put_expectations(monitor, true, out);
    put_heading(out, DURATION, "histogram", "How long commits took, without the table services after them.");
    for (size_t i = 0; i < monitor->jobs.count; i++) put_durations(monitor->jobs.at[i], out);
    pthread_mutex_unlock(&monitor->lock);
}

static void answer_health(parka_monitor *monitor, http_page *out) {
    out->status = 200;
    pthread_mutex_lock(&monitor->lock);
    for (size_t i = 0; i < monitor->jobs.count; i++) {
        const parka_job *job = monitor->jobs.at[i];
        if (job_is_healthy(job)) continue;

        out->status = 503;
        if (job->has_stopped) buf_printf(&out->body, "stopped: %s\n", job->labels);
        else buf_printf(&out->body, "failing for %" PRId64 " s: %s\n", job_failing_ms(job) / 1000, job->labels);
    }
    pthread_mutex_unlock(&monitor->lock);
    if (out->status == 200) buf_put_text(&out->body, "ok\n");
}

void monitor_answer(void *context, const char *path, http_page *out) {
    if (!strcmp(path, "/metrics")) {
        out->status = 200;
        out->content_type = "text/plain; version=0.0.4; charset=utf-8";
        monitor_put_metrics(context, &out->body);
    } else if (!strcmp(path, "/health") || !strcmp(path, "/healthz")) {
        answer_health(context, out);
    } else {
        buf_put_text(&out->body, "parka serves /metrics and /health.\n");
    }
}

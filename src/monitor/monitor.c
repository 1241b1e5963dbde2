#include "monitor/monitor.h"

#include <math.h>

#include "util/clock.h"
#include "util/message/escape.h"
#include "util/message/secret.h"
#include "util/text.h"

/* A shorter failure, such as a broker's restart, is nothing to wake anybody for. */
enum { UNHEALTHY_AFTER_MS = 10000 };

const double duration_bounds_seconds[NUM_DURATION_BOUNDS] = {0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100};

static parka_status refuse_null(parka_error *err) { return err_set(err, PARKA_BAD_INPUT, "an argument is NULL"); }

parka_status parka_monitor_new(const char *address, parka_monitor **out, parka_error *err) {
    if (!out) return refuse_null(err);
    *out = NULL;
    mem_pool *mem = mem_pool_new(0);
    parka_monitor *monitor = mem ? mem_zalloc(mem, 1, sizeof *monitor) : NULL;
    if (mem) mem_pool_release(mem); /* The monitor's own block keeps it alive. */
    if (!monitor) return err_memory(err);

    *monitor = (parka_monitor){.lock = PTHREAD_MUTEX_INITIALIZER, .a.mem = mem, .jobs.mem = mem};
    parka_status rc =
        address ? http_server_start(mem, address, monitor_answer, monitor, &monitor->server, err) : PARKA_OK;
    if (rc) {
        parka_monitor_free(monitor);
        return err_wrap(err, rc, "cannot serve metrics");
    }
    *out = monitor;
    return PARKA_OK;
}

void parka_monitor_free(parka_monitor *monitor) {
    if (!monitor) return;
    http_server_stop(monitor->server);
    for (size_t i = 0; i < monitor->jobs.count; i++) VEC_CLEAR(&monitor->jobs.at[i]->expectations);
    VEC_CLEAR(&monitor->jobs);
    arena_clear(&monitor->a);
    mem_free(monitor);
}

const char *parka_monitor_address(const parka_monitor *monitor) {
    return monitor && monitor->server ? http_server_address(monitor->server) : NULL;
}

/* ---- Finding a job ---- */

/* Prometheus escapes backslashes, quotes and line feeds, and refuses a whole page for one byte that is not UTF-8. Such
 * bytes and other control characters are spelled out as in our messages. */
static void put_label(buf *out, const char *label, const char *value) {
    buf masked = {.mem = out->mem};
    buf_put(&masked, value, strlen(value) + 1);
    out->failed |= masked.failed;
    if (!masked.failed) secret_mask_urls((char *)masked.data);

    buf_printf(out, "%s=\"", label);
    for (span rest = span_of_text(buf_text(&masked)); rest.size;) {
        const uint8_t *start = rest.at;
        uint32_t character;
        escape spelled = escape_take(&rest, &character);
        if (*start == '\\' || *start == '"' || (*spelled.text && *start != '\n')) buf_put_byte(out, '\\');
        if (*spelled.text) buf_put_text(out, spelled.text);
        else buf_put(out, start, (size_t)(rest.at - start));
    }
    buf_put_byte(out, '"');
    buf_clear(&masked);
}

static parka_job *find_or_add(parka_monitor *monitor, const char *labels) {
    for (size_t i = 0; i < monitor->jobs.count; i++) {
        if (!strcmp(monitor->jobs.at[i]->labels, labels)) return monitor->jobs.at[i];
    }

    parka_job *job = arena_alloc(&monitor->a, 1, sizeof *job);
    const char *kept = arena_strdup(&monitor->a, labels);
    if (!job || !kept || !VEC_RESERVE(&monitor->jobs, 1)) return NULL;
    *job = (parka_job){monitor, .labels = kept, .expectations.mem = monitor->a.mem};
    VEC_PUSH(&monitor->jobs, job);
    return job;
}

static parka_status open_job(parka_monitor *monitor, const parka_job *parent, const char *value, parka_job **out,
                             parka_error *err) {
    if (!out || !value) return refuse_null(err);
    *out = NULL;
    if (!monitor) return PARKA_OK;

    buf labels = {.mem = monitor->a.mem};
    if (parent) buf_printf(&labels, "%s,", parent->labels);
    put_label(&labels, parent ? "table" : "name", value);
    const char *text = buf_text(&labels);

    pthread_mutex_lock(&monitor->lock);
    if (!labels.failed) *out = find_or_add(monitor, text);
    if (*out) {
        (*out)->is_table = parent;
        (*out)->has_stopped = false;
    }
    pthread_mutex_unlock(&monitor->lock);

    buf_clear(&labels);
    return *out ? PARKA_OK : err_memory(err);
}

parka_status parka_monitor_job(parka_monitor *monitor, const char *name, parka_job **out, parka_error *err) {
    return open_job(monitor, NULL, name, out, err);
}

parka_status parka_job_table(parka_job *job, const char *table, parka_job **out, parka_error *err) {
    if (job && job->is_table) return err_set(err, PARKA_BAD_INPUT, "the job is a table's already");
    return open_job(job ? job->monitor : NULL, job, table, out, err);
}

/* ---- Reports ---- */

static bool lock_job(parka_job *job) {
    if (job) pthread_mutex_lock(&job->monitor->lock);
    return job;
}

static void unlock_job(parka_job *job) { pthread_mutex_unlock(&job->monitor->lock); }

void parka_job_set(parka_job *job, parka_gauge gauge, double value) {
    if ((unsigned)gauge >= NUM_GAUGES || !lock_job(job)) return;
    job->gauges[gauge].is_set = isfinite(value);
    job->gauges[gauge].value = value;
    unlock_job(job);
}

void parka_job_committed(parka_job *job, const parka_commit *commit, uint64_t num_records, uint64_t num_bad,
                         double duration_seconds) {
    if (!commit || !lock_job(job)) return;
    job->counts[COUNT_COMMITS]++;
    job->counts[COUNT_RECORDS] += num_records;
    job->counts[COUNT_BAD] += num_bad;
    job->counts[COUNT_LATE] += (uint64_t)MAX(commit->num_late, 0);
    job->counts[COUNT_INSERTS] += (uint64_t)MAX(commit->num_inserts, 0);
    job->counts[COUNT_UPDATES] += (uint64_t)MAX(commit->num_updates, 0);
    job->counts[COUNT_DELETES] += (uint64_t)MAX(commit->num_deletes, 0);

    for (size_t i = 0; i < NUM_DURATION_BOUNDS; i++)
        job->commits_within[i] += duration_seconds <= duration_bounds_seconds[i];
    job->commit_seconds += isfinite(duration_seconds) ? duration_seconds : 0;
    job->committed_ms = clock_system()->now_ms(clock_system());
    unlock_job(job);
}

/* NULL if there is no memory to add it. */
static job_expectation *find_expectation(parka_job *job, const char *label) {
    for (size_t i = 0; i < job->expectations.count; i++) {
        if (!strcmp(job->expectations.at[i].label, label)) return &job->expectations.at[i];
    }

    const char *kept = arena_strdup(&job->monitor->a, label);
    job_expectation *added = kept ? VEC_EXTEND(&job->expectations, 1) : NULL;
    if (added) *added = (job_expectation){.label = kept};
    return added;
}

void parka_job_expectation(parka_job *job, const char *name, uint64_t num_failed, uint64_t num_failing) {
    if (!name || !lock_job(job)) return;
    buf label = {.mem = job->monitor->a.mem};
    put_label(&label, "expectation", name);
    const char *text = buf_text(&label);

    job_expectation *expectation = label.failed ? NULL : find_expectation(job, text);
    if (expectation) {
        expectation->failed += num_failed;
        expectation->failing = num_failing;
    }
    buf_clear(&label);
    unlock_job(job);
}

void parka_job_failed(parka_job *job, parka_job_part part) {
    if ((unsigned)part >= NUM_JOB_PARTS || !lock_job(job)) return;
    job->counts[COUNT_SOURCE_ERRORS + part]++;
    if (!job->parts[part].is_failing) job->parts[part].since_ms = clock_steady_ms();
    job->parts[part].is_failing = true;
    unlock_job(job);
}

void parka_job_succeeded(parka_job *job, parka_job_part part) {
    if ((unsigned)part >= NUM_JOB_PARTS || !lock_job(job)) return;
    job->parts[part].is_failing = false;
    unlock_job(job);
}

void parka_job_stopped(parka_job *job) {
    if (!lock_job(job)) return;
    job->counts[COUNT_FATAL_ERRORS] += !job->has_stopped;
    job->has_stopped = true;
    memset(job->parts, 0, sizeof job->parts);
    unlock_job(job);
}

/* ---- Health ---- */

int64_t job_failing_ms(const parka_job *job) {
    int64_t longest_ms = -1, now_ms = clock_steady_ms();
    for (size_t i = 0; i < NUM_JOB_PARTS; i++) {
        if (job->parts[i].is_failing) longest_ms = MAX(longest_ms, now_ms - job->parts[i].since_ms);
    }
    return longest_ms;
}

bool job_is_healthy(const parka_job *job) { return !job->has_stopped && job_failing_ms(job) < UNHEALTHY_AFTER_MS; }

bool parka_monitor_is_healthy(parka_monitor *monitor) {
    bool is_healthy = true;
    if (!monitor) return true;

    pthread_mutex_lock(&monitor->lock);
    for (size_t i = 0; i < monitor->jobs.count; i++) is_healthy &= job_is_healthy(monitor->jobs.at[i]);
    pthread_mutex_unlock(&monitor->lock);
    return is_healthy;
}

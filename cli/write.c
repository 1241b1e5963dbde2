/* The commands that make a commit. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "progress.h"
#include "report.h"

typedef struct {
    parka_input input;
    parka_write_options options;
    progress_bar bar;
    parka_commit commit;
    parka_error error;
} write_job;

/* Notices come as the write ends, so the bar has nothing more to show. */
static void print_notice(void *user_data, const char *message) {
    write_job *job = user_data;
    (void)progress_end(&job->bar);
    fprintf(stderr, "parka: note: %s\n", message);
}

static void job_begin(write_job *job, const invocation *call, parka_write_mode mode) {
    *job = (write_job){.input = PARKA_INPUT_INIT, .options = PARKA_WRITE_OPTIONS_INIT};
    job->input.paths = call->operands;
    job->input.num_paths = call->num_operands;
    job->input.file_options = call->file_options;
    job->input.num_file_options = call->num_file_options;
    job->input.on_notice = print_notice;
    job->input.notice_data = job;
    job->options.mode = mode;
    job->options.replace_schema = call->values[FLAG_REPLACE_SCHEMA];
    job->options.unique_keys = call->values[FLAG_UNIQUE_KEYS];
    job->options.partial = call->values[FLAG_PARTIAL];
    job->options.only_changes = call->values[FLAG_ONLY_CHANGES];
    job->options.progress = progress_report;
    job->options.progress_data = &job->bar;
    progress_begin(&job->bar, true);
}

json_t *describe_commit(const parka_commit *commit) {
    return json_pack("{ss ss sI sI sI so sI}", "requested_time", commit->requested_time, "completion_time",
                     commit->completion_time, "num_inserts", (json_int_t)commit->num_inserts, "num_updates",
                     (json_int_t)commit->num_updates, "num_deletes", (json_int_t)commit->num_deletes, "num_late",
                     commit->num_late < 0 ? json_null() : json_integer(commit->num_late), "num_moved",
                     (json_int_t)commit->num_moved);
}

commit_counts format_commit_counts(const parka_commit *commit) {
    char late[48] = "", moved[64] = "";
    if (commit->num_late >= 0) snprintf(late, sizeof late, ", %s late", format_count(commit->num_late).text);
    if (commit->num_moved)
        snprintf(moved, sizeof moved, ", %s moved to another partition", format_count(commit->num_moved).text);

    commit_counts out;
    snprintf(out.text, sizeof out.text, "%s inserted, %s updated, %s deleted%s%s",
             format_count(commit->num_inserts).text, format_count(commit->num_updates).text,
             format_count(commit->num_deletes).text, late, moved);
    return out;
}

static void print_commit_json(const parka_commit *commit) {
    json_t *json = describe_commit(commit);
    print_json(json, 0);
    json_decref(json);
}

static void print_summary(const parka_commit *commit, double seconds) {
    fprintf(stderr, "Committed %s in %.2f s: %s\n", commit->requested_time, seconds, format_commit_counts(commit).text);
}

/* A signal that came too late to stop the commit is dropped, so that the exit status always tells whether it landed. */
static int job_end(write_job *job, const invocation *call, parka_status rc) {
    double seconds = progress_end(&job->bar);
    if (rc) {
        /* Input that the signal cut short may fail as malformed, which would mislead. */
        if (rc == PARKA_CANCELLED || rc == PARKA_BAD_INPUT) progress_exit_if_signalled(WRITE_CANCELLED);
        return commit_failure(rc, &job->error);
    }
    if (call->values[FLAG_JSON]) print_commit_json(&job->commit);
    else if (!*job->commit.requested_time) fputs("Created the table, with no rows\n", stderr);
    else print_summary(&job->commit, seconds);
    if (job->commit.service_status) fprintf(stderr, "parka: warning: %s\n", job->error.message);
    return EXIT_SUCCESS;
}

static int load(const invocation *call, parka_write_mode mode) {
    if (!call->num_operands)
        return wrong_call(call->command, "%s needs a table and then files, or - for standard input",
                          call->command->name);
    parka_layout layout = invocation_layout(call);
    write_job job;
    job_begin(&job, call, mode);
    parka_status rc = parka_write(call->table, &layout, &call->open, &job.input, &job.options, &job.commit, &job.error);
    return job_end(&job, call, rc);
}

int run_upsert(const invocation *call) { return load(call, PARKA_UPSERT); }
int run_append(const invocation *call) { return load(call, PARKA_APPEND); }

int run_overwrite(const invocation *call) {
    return load(call, call->values[FLAG_ONLY_PARTITIONS] ? PARKA_OVERWRITE_PARTITIONS : PARKA_OVERWRITE);
}

int run_replace(const invocation *call) {
    if (!call->num_operands)
        return wrong_call(call->command, "replace needs a table and then files, or - for standard input");
    parka_layout layout = invocation_layout(call);
    write_job job;
    job_begin(&job, call, PARKA_OVERWRITE);
    parka_status rc =
        parka_replace(call->table, &layout, &call->open, &job.input, &job.options, &job.commit, &job.error);
    return job_end(&job, call, rc);
}

static bool is_on_s3(const char *uri) { return !strncmp(uri, "s3://", 5) || !strncmp(uri, "s3a://", 6); }

/* The options are the new table's. The storage options go to whichever of the two is on S3. */
int run_clone(const invocation *call) {
    if (call->num_operands != 1)
        return wrong_call(call->command, "clone takes a table, and then the place of its copy");
    invocation source = *call;
    parka_open_options target = call->open;
    source.open.num_options = 0;
    if (is_on_s3(call->operands[0]) && !is_on_s3(call->table)) source.open.num_storage_options = 0;
    if (is_on_s3(call->table) && !is_on_s3(call->operands[0])) target.num_storage_options = 0;
    parka_table *table = invocation_open(&source);
    if (!table) return EXIT_FAILURE;

    write_job job;
    job_begin(&job, call, PARKA_APPEND);
    parka_layout layout = invocation_layout(call);
    parka_clone_options options = PARKA_CLONE_OPTIONS_INIT;
    options.timestamp = call->values[FLAG_AS_OF];
    options.empty = call->values[FLAG_EMPTY];
    options.without_constraints = call->values[FLAG_NO_CONSTRAINTS];
    options.replace = call->values[FLAG_REPLACE];
    options.progress = progress_report;
    options.progress_data = &job.bar;
    options.on_notice = print_notice;
    options.notice_data = &job;

    parka_status rc = parka_table_clone(table, call->operands[0], &layout, &target, &options, &job.commit, &job.error);
    parka_table_free(table);
    return job_end(&job, call, rc);
}

static bool looks_like_a_key(const char *operand) {
    return strcmp(operand, "-") != 0 && !strpbrk(operand, "./*") && access(operand, F_OK);
}

int run_delete(const invocation *call) {
    const char *filter = call->values[FLAG_WHERE];
    if (!filter == !call->num_operands)
        return wrong_call(call->command, "delete takes either files of keys or --where");
    if (filter && call->num_file_options)
        return wrong_call(call->command, "--where reads no file, so takes no file flag");
    parka_table *table = invocation_open(call);
    if (!table) return EXIT_FAILURE;

    write_job job;
    job_begin(&job, call, PARKA_DELETE_KEYS);
    parka_status rc = filter ? parka_table_delete(table, filter, &job.options, &job.commit, &job.error)
                             : parka_table_write(table, &job.input, &job.options, &job.commit, &job.error);
    parka_table_free(table);
    int status = job_end(&job, call, rc);
    if (status && !filter && looks_like_a_key(call->operands[0]))
        fputs("delete takes files of keys; to name a row, use --where, as in --where \"id = 1\".\n", stderr);
    return status;
}

int run_drop_partitions(const invocation *call) {
    if (!call->num_operands) return wrong_call(call->command, "drop-partitions needs a table and then partitions");
    parka_table *table = invocation_open(call);
    if (!table) return EXIT_FAILURE;

    write_job job;
    progress_begin(&job.bar, false);
    parka_status rc = parka_table_drop_partitions(table, call->operands, call->num_operands, &job.commit, &job.error);
    parka_table_free(table);
    return job_end(&job, call, rc);
}

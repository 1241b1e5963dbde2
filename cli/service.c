/* The commands that run a table service. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "progress.h"
#include "report.h"

#define SERVICE_CANCELLED "parka: cancelled; `parka timeline` shows the steps that had finished\n"

typedef struct {
    const invocation *call;
    parka_table *table;
    parka_service_options options;
    progress_bar bar;
} service_job;

typedef struct {
    const char *service, *done, *planned;
    bool lists_instants; /* They are commits that are lost, so each is named. */
} wording;

static const wording *wording_of(const json_t *step) {
    static const wording wordings[] = {
        {"compact", "Compacted", "compact", false},
        {"compact_logs", "Compacted logs", "compact logs", false},
        {"cluster", "Clustered", "cluster", false},
        {"clean", "Cleaned", "clean", false},
        {"archive", "Archived", "archive", false},
        {"savepoint", "Made a savepoint", "make a savepoint", false},
        {"drop_savepoint", "Dropped the savepoint", "drop the savepoint", false},
        {"compact_metadata", "Compacted the metadata table", "compact the metadata table", false},
        {"build_index", "Built indexes", "build indexes", false},
        {"create_index", "Built indexes", "build indexes", false},
        {"drop_index", "Dropped indexes", "drop indexes", false},
        {"unlock", "Removed the lock", "remove the lock", false},
        {"reload", "Wrote the rows again", "write the rows again", false},
        {"drop_tombstones", "Gave up lost tombstones", "give up lost tombstones", false},
        {"forget", "Took services from the future off the timeline", "take services from the future off the timeline",
         false},
        {"restore", "Restored", "restore", true},
        {"rollback", "Rolled back", "roll back", true},
    };
    const wording *found = wordings;
    while (found + 1 < wordings + COUNT_OF(wordings) && strcmp(found->service, member_text(step, "service")) != 0)
        found++;
    return found;
}

static void print_amount(FILE *out, const char **separator, int64_t count, const char *noun) {
    if (!count) return;
    fprintf(out, "%s%s %s%s", *separator, format_count(count).text, noun, plural(count));
    *separator = ", ";
}

/* `mood` is "Would" or "Will", or NULL for what was done. */
static void print_step(FILE *out, const json_t *step, const char *mood, bool scheduled) {
    const wording *words = wording_of(step);
    const json_t *instants = json_object_get(step, "instants");
    const char *instant = member_text(step, "instant"), *separator = ": ";
    if (mood) fprintf(out, "%s %s", mood, scheduled ? "schedule a compaction" : words->planned);
    else fputs(scheduled ? "Scheduled a compaction" : words->done, out);
    if (*instant) fputs(" at ", out);
    print_escaped(out, instant, false);
    const json_t *indexes = json_object_get(step, "indexes");
    for (size_t i = 0; i < json_array_size(indexes); i++) {
        fputs(i ? ", " : ": ", out);
        print_escaped(out, json_string_value(json_array_get(indexes, i)), false);
    }
    print_amount(out, &separator, (int64_t)json_array_size(instants), "instant");
    print_amount(out, &separator, member_number(step, "file_groups"), "file group");
    print_amount(out, &separator, member_number(step, "files"), "file");
    if (member_number(step, "bytes")) fprintf(out, "%s%s", separator, format_size(member_number(step, "bytes")).text);
    fputc('\n', out);
    for (size_t i = 0; words->lists_instants && i < json_array_size(instants); i++) {
        fputs(mood ? "  discard " : "  discarded ", out);
        print_escaped(out, json_string_value(json_array_get(instants, i)), false);
        fputc('\n', out);
    }
}

/* A plan is a report, so it goes to standard output; what was done is a message, as for a write. */
static void print_steps(const service_job *job, const json_t *steps) {
    bool dry_run = job->options.dry_run, repeats = job->call->every_ms;
    if (job->call->values[FLAG_JSON]) {
        print_json(steps, repeats ? 0 : JSON_INDENT(2));
        return;
    }
    for (size_t i = 0; i < json_array_size(steps); i++)
        print_step(dry_run ? stdout : stderr, json_array_get(steps, i), dry_run ? "Would" : NULL,
                   job->options.schedule_only);
    if (!json_array_size(steps) && !repeats) fputs("Nothing to do.\n", stderr);
}

static int run_once(service_job *job) {
    char *text;
    parka_error err;
    job->options.on_notice = progress_warn;
    job->options.notice_data = &job->bar;
    progress_begin(&job->bar, false);
    parka_status rc = parka_table_service(job->table, &job->options, &text, &err);
    progress_end(&job->bar);
    if (rc == PARKA_CANCELLED) progress_exit_if_signalled(SERVICE_CANCELLED);
    if (rc) return commit_failure(rc, &err);

    json_t *steps = parse_report(text);
    print_steps(job, steps);
    json_decref(steps);
    return EXIT_SUCCESS;
}

/* A signal is the one way for this to end well. */
static int run_repeatedly(service_job *job) {
    do run_once(job);
    while (!fflush(stdout) && progress_wait(&job->bar, job->call->every_ms));
    progress_exit_if_signalled("");
    return EXIT_FAILURE;
}

/* Does without the bar, so that Ctrl-C at the question simply ends the process. */
static json_t *plan_restore(const service_job *job) {
    parka_service_options options = job->options;
    char *text;
    parka_error err;
    options.dry_run = true;
    options.progress = NULL;
    if (!parka_table_service(job->table, &options, &text, &err)) return parse_report(text);
    failure(err.message);
    return NULL;
}

static int ask_to_restore(const service_job *job, const json_t *plan) {
    char answer[16];
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return wrong_call(job->call->command,
                          "restore discards these for good; with no terminal to ask on, it needs --yes");
    fputs("This cannot be undone. Go on? [y/N] ", stderr);
    if (!fgets(answer, sizeof answer, stdin) || (strcasecmp(answer, "y\n") != 0 && strcasecmp(answer, "yes\n") != 0))
        return failure("nothing was restored");
    json_t *now = plan_restore(job);
    int status = now ? EXIT_SUCCESS : EXIT_FAILURE;
    if (now && !json_equal(now, plan)) status = failure("the table changed while you were asked; nothing was restored");
    json_decref(now);
    return status;
}

static int run_confirmed(service_job *job) {
    json_t *plan = plan_restore(job);
    if (!plan) return EXIT_FAILURE;
    for (size_t i = 0; i < json_array_size(plan); i++) print_step(stderr, json_array_get(plan, i), "Will", false);
    int status = json_array_size(plan) ? ask_to_restore(job, plan) : EXIT_SUCCESS;
    if (!json_array_size(plan)) print_steps(job, plan);
    else if (!status) status = run_once(job);
    json_decref(plan);
    return status;
}

static int serve(const invocation *call, parka_service service, int (*run)(service_job *job)) {
    bool creates = service == PARKA_CREATE_INDEX;
    bool takes_names = creates || service == PARKA_BUILD_INDEX || service == PARKA_DROP_INDEX;
    if (creates && call->num_operands != 2)
        return wrong_call(call->command, "index create takes a table, a name and one column");
    if (call->num_operands > 1 && takes_names && !creates)
        return wrong_call(call->command, "index takes names separated by commas, but '%s' follows them",
                          call->operands[1]);
    if (call->num_operands > 1 && !creates) {
        return wrong_call(call->command, "%s takes one time, but '%s' follows it; quote a time that has a space",
                          call->command->name, call->operands[1]);
    }
    service_job job = {.call = call, .table = invocation_open(call), .options = PARKA_SERVICE_OPTIONS_INIT};
    if (!job.table) return EXIT_FAILURE;
    job.options.service = service;
    job.options.dry_run = call->values[FLAG_DRY_RUN];
    job.options.schedule_only = call->values[FLAG_SCHEDULE_ONLY];
    figure room;
    if (takes_names) job.options.indexes = call->operands[0];
    else job.options.timestamp = absolute_time(call->operands[0], &room);
    if (creates) job.options.column = call->operands[1];
    job.options.sort_by = call->values[FLAG_SORT_BY];
    job.options.retain_commits = (uint32_t)call->retain_commits;
    job.options.orphans = call->values[FLAG_ORPHANS];
    job.options.progress = progress_report;
    job.options.progress_data = &job.bar;
    int status = run(&job);
    parka_table_free(job.table);
    return status;
}

int run_compact(const invocation *call) {
    return serve(call, call->values[FLAG_LOGS] ? PARKA_COMPACT_LOGS : PARKA_COMPACT, run_once);
}

int run_cluster(const invocation *call) { return serve(call, PARKA_CLUSTER, run_once); }
int run_clean(const invocation *call) { return serve(call, PARKA_CLEAN, run_once); }
int run_archive(const invocation *call) { return serve(call, PARKA_ARCHIVE, run_once); }

int run_rollback(const invocation *call) {
    if (call->values[FLAG_PENDING] && !call->num_operands)
        return wrong_call(call->command, "--pending needs an INSTANT");
    return serve(call, call->values[FLAG_PENDING] ? PARKA_ROLLBACK_PENDING : PARKA_ROLLBACK, run_once);
}

int run_repair(const invocation *call) {
    bool lock = call->values[FLAG_LOCK], future = call->values[FLAG_FUTURE], missing = call->values[FLAG_MISSING];
    if (lock + future + missing != 1)
        return wrong_call(call->command, "repair takes one of --lock, --future and --missing");
    if (lock) return serve(call, PARKA_REPAIR_LOCK, run_once);
    return serve(call, future ? PARKA_REPAIR_FUTURE : PARKA_REPAIR_MISSING, run_once);
}

int run_index(const invocation *call) {
    if (!strcasecmp(call->verb, "create")) return serve(call, PARKA_CREATE_INDEX, run_once);
    if (!strcasecmp(call->verb, "build")) return serve(call, PARKA_BUILD_INDEX, run_once);
    if (!strcasecmp(call->verb, "drop")) return serve(call, PARKA_DROP_INDEX, run_once);
    if (call->num_operands)
        return wrong_call(call->command, "index list takes one table, but '%s' follows it", call->operands[0]);
    return run_list_indexes(call);
}

int run_maintain(const invocation *call) {
    return serve(call, PARKA_MAINTAIN, call->every_ms ? run_repeatedly : run_once);
}

int run_savepoint(const invocation *call) {
    return serve(call, call->values[FLAG_DROP] ? PARKA_DROP_SAVEPOINT : PARKA_SAVEPOINT, run_once);
}

int run_restore(const invocation *call) {
    return serve(call, PARKA_RESTORE, call->values[FLAG_YES] || call->values[FLAG_DRY_RUN] ? run_once : run_confirmed);
}

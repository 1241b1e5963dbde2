/* The parka command. It sees only parka.h. Rows and reports go to stdout; messages and progress go to stderr. */
#pragma once

#include <stdio.h>

#include "parka.h"
#include "util/message/nearest.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum { EXIT_WRONG_CALL = 2, EXIT_COMMIT_UNKNOWN = 3 };

/* In the order of --help. Flags that share a name belong to different commands. */
typedef enum {
    FLAG_KAFKA,
    FLAG_TOPIC,
    FLAG_KAFKA_OPTION,
    FLAG_KAFKA_CONFIG,
    FLAG_SCHEMA_REGISTRY,
    FLAG_UNAVAILABLE_VALUE,
    FLAG_SKIP_LOST,
    FLAG_FOLDER,
    FLAG_RECORD_FORMAT,
    FLAG_COMMIT_EVERY,
    FLAG_ONCE,
    FLAG_ON_ERROR,
    FLAG_QUARANTINE,
    FLAG_RETRY_QUARANTINE,
    FLAG_NAME,
    FLAG_STATUS,
    FLAG_METRICS,
    FLAG_LOG_FORMAT,
    FLAG_TABLES,
    FLAG_EXCLUDE,
    FLAG_ROUND_EVERY,
    FLAG_CHANGELOG,
    FLAG_MIRROR_STATUS,
    FLAG_VERIFY,
    FLAG_RESYNC,
    FLAG_DROP_MIRROR,
    FLAG_KEY,
    FLAG_ORDERING,
    FLAG_PARTITION_BY,
    FLAG_TYPE,
    FLAG_KEEP_CDC,
    FLAG_PUBLISH,
    FLAG_ONLY_PARTITIONS,
    FLAG_REPLACE_SCHEMA,
    FLAG_ONLY_CHANGES,
    FLAG_UNIQUE_KEYS,
    FLAG_PARTIAL,
    FLAG_AS_OF,
    FLAG_EMPTY,
    FLAG_NO_CONSTRAINTS,
    FLAG_REPLACE,
    FLAG_PURGE,
    FLAG_READ_OPTIMIZED,
    FLAG_FROM,
    FLAG_TO,
    FLAG_CLOCK,
    FLAG_CDC,
    FLAG_DELETES,
    FLAG_FOLLOW,
    FLAG_COLUMNS,
    FLAG_WHERE,
    FLAG_LIMIT,
    FLAG_META,
    FLAG_COUNT,
    FLAG_EXPLAIN,
    FLAG_FORMAT,
    FLAG_OUTPUT,
    FLAG_COMPRESSION,
    FLAG_NO_HEADER,
    FLAG_ESCAPE_FORMULAS,
    FLAG_INPUT_FORMAT,
    FLAG_DELIMITER,
    FLAG_NULL,
    FLAG_COLUMN_TYPES,
    FLAG_FILE_OPTION,
    FLAG_ARCHIVED,
    FLAG_PAGE,
    FLAG_LOGS,
    FLAG_SCHEDULE_ONLY,
    FLAG_SORT_BY,
    FLAG_RETAIN_COMMITS,
    FLAG_ORPHANS,
    FLAG_EVERY,
    FLAG_DROP,
    FLAG_AS,
    FLAG_CATALOG,
    FLAG_CATALOG_NAME,
    FLAG_UNPUBLISH,
    FLAG_FIRST,
    FLAG_AFTER,
    FLAG_COMMENT,
    FLAG_PENDING,
    FLAG_LOCK,
    FLAG_FUTURE,
    FLAG_MISSING,
    FLAG_YES,
    FLAG_DRY_RUN,
    FLAG_JSON,
    FLAG_OPTION,
    FLAG_STORAGE_OPTION,
    FLAG_MEMORY_LIMIT,
    FLAG_THREADS,
    FLAG_HELP,
    NUM_FLAGS,
} flag_id;

typedef unsigned __int128 flag_set;
_Static_assert(NUM_FLAGS <= 128, "a flag_set has a bit for each flag");
#define FLAG(name) ((flag_set)1 << FLAG_##name)
#define COMMON_FLAGS (FLAG(OPTION) | FLAG(STORAGE_OPTION) | FLAG(MEMORY_LIMIT) | FLAG(THREADS) | FLAG(HELP))

typedef struct {
    const char *name;
    const char *value; /* What --help calls its value; NULL if it takes none. */
    const char *help;
    const char *choices;  /* The values allowed, between bars; NULL for any. */
    const char *examples; /* For completion, the usual values where the library does the checking. */
    const char *synonyms; /* What other tools call it, for the advice after an unknown flag. */
    char letter;
} flag;

typedef struct invocation invocation;

typedef struct {
    const char *name;
    const char *verbs;    /* One of these, between bars, comes before TABLE; NULL if none does. */
    const char *subject;  /* What --help shows in place of TABLE; NULL for that. */
    const char *operands; /* After TABLE, as --help shows them; NULL if there are none. */
    const char *synonyms; /* Likewise. */
    const char *summary;
    const char *details;
    const char *examples;
    flag_set flags;
    int (*run)(const invocation *call); /* Returns the exit status. */
} command;

typedef struct {
    char text[32];
} figure;

/* A checked command line. Its text points into argv. */
struct invocation {
    const command *command;
    const char *verb, *table;
    const char **operands; /* Ends with NULL. */
    size_t num_operands;
    const char *values[NUM_FLAGS]; /* NULL if not given, and "" for a flag that takes no value. */
    int choices[NUM_FLAGS];        /* Which of the flag's choices the value is, from 1; 0 if not given. */
    figure times[NUM_FLAGS];       /* Room for the values that were given as, say, "2h ago". */
    char *lists[NUM_FLAGS];        /* Room for those that were given several times, and are joined by commas. */
    const char **columns;
    size_t num_columns;
    int64_t limit, retain_commits, every_ms;
    parka_option *options, *spark_options, *file_options, *kafka_options, *storage_options;
    size_t num_options, num_spark_options, num_file_options, num_kafka_options;
    parka_open_options open;
};

/* ---- commands.c ---- */

extern const flag flags[NUM_FLAGS];
extern const command commands[]; /* Ends with an entry that has no name. */

/* ---- arguments.c ---- */

/* Returns an exit status. Cuts the text of `argv` in place. Clear `out` whatever the outcome. */
int invocation_parse(const command *chosen, int argc, char **argv, invocation *out);
void invocation_clear(invocation *call);
bool command_takes(const command *chosen, flag_id id);
/* NUM_FLAGS if there is none. `out_attached` is a value in the same argument, or NULL. */
flag_id find_flag(const command *chosen, char *argument, char **out_attached);
/* Which of the words between bars `value` is, from 1; or 0. `choices` may be NULL. */
int find_choice(const char *choices, const char *value);

parka_layout invocation_layout(const invocation *call);

/* Opens the call's table, or says why not and returns NULL. */
parka_table *invocation_open(const invocation *call);

/* ---- times.c ---- */

/* Such as "30s" or "2 hours". 0 if it is none. */
int64_t parse_interval_ms(const char *text);
/* Converts "now", "yesterday" or "2h ago" in `room` as the library takes it. Other text, and NULL, come back as they
 * are.
 */
const char *absolute_time(const char *text, figure *room);

/* ---- completion.c ---- */

#define COMPLETION_SUMMARY "Print the completion script of bash, zsh or fish"

/* Each takes the arguments after its name. */
int run_completion(int argc, char **argv);
int run_complete(int argc, char **argv);

/* ---- helper.c ---- */

/* A command that the Python package runs. */
typedef struct {
    command syntax;        /* For help and completion. The package does the parsing. */
    const char *own_flags; /* Those that no other command has, between bars. */
} helper;
extern const helper helpers[]; /* Ends with an entry that has no name. */

/* Becomes `python -m parka ARGV...`. Returns, with an exit status, only if that fails. */
int helper_run(int argc, char **argv);

/* ---- messages.c ---- */

/* Each prints one message, and returns the exit status that goes with it. `chosen` may be NULL. */
__attribute__((format(printf, 2, 3))) int wrong_call(const command *chosen, const char *format, ...);
int failure(const char *message);
int commit_failure(parka_status rc, const parka_error *err); /* The same for a call that may have committed. */

/* Prints text that may come from a table, and so must not drive the terminal. */
void print_escaped(FILE *out, const char *text, bool keep_layout);
char *escaped(const char *text, bool keep_layout); /* For parka_text_free. Ends the process without memory. */

/* A path to this program's own file, and the path by which it was started, which may be that of a script. */
const char *program_file(void);
const char *program_as_invoked(void);

/* As text_nearest_offer, but passes over a name that is too far off, and takes one of whose `synonyms` was typed. */
void nearest_offer(text_nearest *best, const char *name, const char *synonyms);

figure format_count(int64_t count); /* 1,234,567 */
figure format_size(int64_t bytes);  /* 1.2 MiB */
static inline const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

/* The columns of the terminal behind `stream`, or 0 if it is none. */
uint32_t terminal_width(FILE *stream);

/* ---- write.c ---- */

typedef struct {
    char text[256];
} commit_counts;
commit_counts format_commit_counts(const parka_commit *commit); /* 3 inserted, 1 updated, ... */

/* ---- The commands ---- */

int run_upsert(const invocation *call);
int run_append(const invocation *call);
int run_overwrite(const invocation *call);
int run_replace(const invocation *call);
int run_clone(const invocation *call);
int run_drop(const invocation *call);
int run_delete(const invocation *call);
int run_drop_partitions(const invocation *call);
int run_alter(const invocation *call);
int run_ingest(const invocation *call);
int run_mirror(const invocation *call);
int run_read(const invocation *call);
int run_changes(const invocation *call);
int run_lookup(const invocation *call);
int run_describe(const invocation *call);
int run_timeline(const invocation *call);
int run_files(const invocation *call);
int run_list_indexes(const invocation *call);
int run_doctor(const invocation *call);
int run_verify(const invocation *call);
int run_report(const invocation *call);
int run_compact(const invocation *call);
int run_cluster(const invocation *call);
int run_clean(const invocation *call);
int run_archive(const invocation *call);
int run_maintain(const invocation *call);
int run_erase(const invocation *call);
int run_publish(const invocation *call);
int run_savepoint(const invocation *call);
int run_hold(const invocation *call);
int run_restore(const invocation *call);
int run_index(const invocation *call);
int run_rollback(const invocation *call);
int run_repair(const invocation *call);

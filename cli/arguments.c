/* Parses a command's arguments. Flags may stand anywhere before "--", as --flag VALUE or --flag=VALUE. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

bool command_takes(const command *chosen, flag_id id) { return chosen->flags >> id & 1; }

static int unknown_flag(const command *chosen, const char *typed) {
    const char *name = typed + strspn(typed, "-");
    text_nearest best = {.typed = name};
    for (flag_id id = 0; id < NUM_FLAGS; id++)
        if (command_takes(chosen, id)) nearest_offer(&best, flags[id].name, flags[id].synonyms);
    int shown = (int)strcspn(typed, "="); /* A value may be a secret. */
    if (best.name) return wrong_call(chosen, "unknown flag %.*s; did you mean --%s?", shown, typed, best.name);
    return wrong_call(chosen, "%s has no flag %.*s", chosen->name, shown, typed);
}

flag_id find_flag(const command *chosen, char *argument, char **out_attached) {
    bool is_long = argument[1] == '-';
    *out_attached = is_long ? strchr(argument, '=') : argument[2] ? argument + 2 : NULL;
    if (is_long && *out_attached) *(*out_attached)++ = 0;
    for (flag_id id = 0; id < NUM_FLAGS; id++) {
        if (!command_takes(chosen, id)) continue;
        if (is_long ? !strcmp(argument + 2, flags[id].name) : argument[1] == flags[id].letter) {
            /* So that -output is a misspelt flag, and not -o with the value "utput". */
            return is_long || !*out_attached || strchr(*out_attached, '=') ? id : NUM_FLAGS;
        }
    }
    return NUM_FLAGS;
}

int find_choice(const char *choices, const char *value) {
    if (!choices) return 0;
    for (int position = 1;; position++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(value) && !strncasecmp(choices, value, length)) return position;
        if (!choices[length]) return 0;
        choices += length + 1;
    }
}

static bool starts_with(const char *text, const char *prefix) { return !strncmp(text, prefix, strlen(prefix)); }

static int take_pair(invocation *call, flag_id id, char *pair) {
    char *equals = strchr(pair, '=');
    if (!equals || equals == pair) {
        bool meant_output = id == FLAG_OPTION && call->command->flags & (FLAG(OUTPUT) | FLAG(PAGE));
        /* It is not shown, since it may be a secret. */
        return wrong_call(call->command, "--%s takes KEY=VALUE%s", flags[id].name,
                          meant_output ? "; to write to a file, use --output" : "");
    }
    *equals = 0;
    parka_option option = {pair, equals + 1};
    bool picks_query = starts_with(pair, "hoodie.datasource.query.") || starts_with(pair, "hoodie.datasource.read.") ||
                       !strcmp(pair, "as.of.instant");
    if (id == FLAG_FILE_OPTION) call->file_options[call->num_file_options++] = option;
    else if (id == FLAG_KAFKA_OPTION) call->kafka_options[call->num_kafka_options++] = option;
    else if (id == FLAG_STORAGE_OPTION) call->storage_options[call->open.num_storage_options++] = option;
    else if (picks_query && call->command->run == run_read) call->spark_options[call->num_spark_options++] = option;
    else call->options[call->num_options++] = option;
    return 0;
}

static int take_number(const invocation *call, flag_id id, const char *text, int64_t least, int64_t most,
                       int64_t *out) {
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && *out >= least && *out <= most) return 0;
    return wrong_call(call->command, "--%s takes a whole number from %lld up, not '%s'", flags[id].name,
                      (long long)least, text);
}

static int take_columns(invocation *call, char *list) {
    if (!(call->columns = calloc(strlen(list) + 1, sizeof *call->columns))) return failure("out of memory");
    for (char *name; (name = strsep(&list, ","));) {
        name += strspn(name, " ");
        for (char *end = name + strlen(name); end > name && end[-1] == ' ';) *--end = 0;
        if (!*name) return wrong_call(call->command, "--columns holds an empty name");
        call->columns[call->num_columns++] = name;
    }
    return 0;
}

static int take_memory_limit(invocation *call, const char *size) {
    parka_error err;
    if (parka_parse_size(size, &call->open.memory_limit_bytes, &err))
        return wrong_call(call->command, "--memory-limit: %s", err.message);
    return call->open.memory_limit_bytes ? 0 : wrong_call(call->command, "--memory-limit must be more than 0");
}

static int take_interval(invocation *call, flag_id id, const char *text) {
    call->every_ms = parse_interval_ms(text);
    if (call->every_ms) return 0;
    return wrong_call(call->command, "--%s takes a time such as 500ms, 30s, 1m, 2h or 1d, not '%s'", flags[id].name,
                      text);
}

static int take_list_item(invocation *call, flag_id id, const char *value) {
    char *joined;
    if (asprintf(&joined, "%s,%s", call->values[id], value) < 0) return failure("out of memory");
    free(call->lists[id]);
    call->values[id] = call->lists[id] = joined;
    return 0;
}

static int take_value(invocation *call, flag_id id, char *value) {
    const flag *given = &flags[id];
    if (id == FLAG_OPTION || id == FLAG_FILE_OPTION || id == FLAG_KAFKA_OPTION || id == FLAG_STORAGE_OPTION)
        return take_pair(call, id, value);
    if (call->values[id] && (id == FLAG_TABLES || id == FLAG_EXCLUDE || id == FLAG_RESYNC))
        return take_list_item(call, id, value);
    if (call->values[id] && id != FLAG_NULL && id != FLAG_COLUMN_TYPES)
        return wrong_call(call->command, "--%s is given twice", given->name);
    call->values[id] = value;
    if (given->choices && !(call->choices[id] = find_choice(given->choices, value)))
        return wrong_call(call->command, "--%s takes %s, not '%s'", given->name, given->choices, value);

    int64_t threads;
    int status = 0;
    switch (id) {
    case FLAG_INPUT_FORMAT:
    case FLAG_DELIMITER:
    case FLAG_COLUMN_TYPES:
    case FLAG_NULL: call->file_options[call->num_file_options++] = (parka_option){given->name, value}; break;
    case FLAG_AS_OF:
    case FLAG_FROM:
    case FLAG_TO: call->values[id] = absolute_time(value, &call->times[id]); break;
    case FLAG_COLUMNS: return take_columns(call, value);
    case FLAG_LIMIT: return take_number(call, id, value, 0, INT64_MAX, &call->limit);
    case FLAG_RETAIN_COMMITS: return take_number(call, id, value, 1, INT32_MAX, &call->retain_commits);
    case FLAG_COMMIT_EVERY:
    case FLAG_ROUND_EVERY:
    case FLAG_EVERY: return take_interval(call, id, value);
    case FLAG_MEMORY_LIMIT: return take_memory_limit(call, value);
    case FLAG_THREADS:
        status = take_number(call, id, value, 1, INT32_MAX, &threads);
        call->open.threads = (uint32_t)threads;
        break;
    default: break;
    }
    return status;
}

/* Moves `*next` past the flag's value, if that is an argument of its own. `*next` points into argv, which ends in NULL.
 */
static int take_flag(invocation *call, char *argument, char ***next) {
    char *value;
    flag_id id = find_flag(call->command, argument, &value);
    if (id == NUM_FLAGS) return unknown_flag(call->command, argument);
    if (!flags[id].value) {
        call->values[id] = "";
        return value ? wrong_call(call->command, "--%s takes no value", flags[id].name) : 0;
    }
    if (!value) {
        if (!**next || starts_with(**next, "--"))
            return wrong_call(call->command, "--%s needs a value: %s", flags[id].name, flags[id].value);
        value = *(*next)++;
    }
    return take_value(call, id, value);
}

static int check_together(const invocation *call) {
    static const flag_id clashes[][2] = {
        {FLAG_CDC, FLAG_DELETES},        {FLAG_FOLLOW, FLAG_TO},
        {FLAG_FOLLOW, FLAG_OUTPUT},      {FLAG_FOLLOW, FLAG_EXPLAIN},
        {FLAG_EXPLAIN, FLAG_OUTPUT},     {FLAG_EXPLAIN, FLAG_LIMIT},
        {FLAG_LOGS, FLAG_SCHEDULE_ONLY}, {FLAG_ORPHANS, FLAG_RETAIN_COMMITS},
        {FLAG_COUNT, FLAG_FOLLOW},       {FLAG_COUNT, FLAG_EXPLAIN},
        {FLAG_COUNT, FLAG_OUTPUT},       {FLAG_COUNT, FLAG_FORMAT},
        {FLAG_STATUS, FLAG_METRICS},     {FLAG_STATUS, FLAG_RETRY_QUARANTINE},
        {FLAG_COUNT, FLAG_LIMIT},        {FLAG_REPLACE_SCHEMA, FLAG_ONLY_PARTITIONS},
    };
    const char *verbs = call->command->verbs;
    if (verbs && !(call->verb && find_choice(verbs, call->verb)))
        return wrong_call(call->command, "%s takes %s, and then the table", call->command->name, verbs);
    if (!call->table && !call->command->subject)
        return wrong_call(call->command, "%s needs a table", call->command->name);
    if (call->num_operands && !call->command->operands)
        return wrong_call(call->command, "%s takes one table, but '%s' follows it", call->command->name,
                          call->operands[0]);
    for (size_t i = 0; i < COUNT_OF(clashes); i++) {
        flag_id one = clashes[i][0], other = clashes[i][1];
        if (call->values[one] && call->values[other])
            return wrong_call(call->command, "--%s cannot go with --%s", flags[one].name, flags[other].name);
    }
    return 0;
}

int invocation_parse(const command *chosen, int argc, char **argv, invocation *out) {
    size_t most = (size_t)argc + 1;
    *out = (invocation){.command = chosen, .limit = -1, .open = PARKA_OPEN_OPTIONS_INIT};
    out->operands = calloc(most, sizeof *out->operands);
    out->options = calloc(most, sizeof *out->options);
    out->spark_options = calloc(most, sizeof *out->spark_options);
    out->file_options = calloc(most, sizeof *out->file_options);
    out->kafka_options = calloc(most, sizeof *out->kafka_options);
    out->open.storage_options = out->storage_options = calloc(most, sizeof *out->storage_options);
    if (!out->operands || !out->storage_options || !out->kafka_options || !out->options || !out->spark_options ||
        !out->file_options)
        return failure("out of memory");

    bool flags_ended = false;
    while (*argv && !out->values[FLAG_HELP]) {
        char *argument = *argv++;
        int status = 0;
        if (!flags_ended && !strcmp(argument, "--")) flags_ended = true;
        else if (!flags_ended && argument[0] == '-' && argument[1]) status = take_flag(out, argument, &argv);
        else if (chosen->verbs && !out->verb) out->verb = argument;
        else if (!out->table) out->table = argument;
        else out->operands[out->num_operands++] = argument;
        if (status) return status;
    }
    out->open.options = out->options;
    out->open.num_options = out->num_options;
    return out->values[FLAG_HELP] ? 0 : check_together(out);
}

void invocation_clear(invocation *call) {
    for (flag_id id = 0; id < NUM_FLAGS; id++) free(call->lists[id]);
    free(call->operands);
    free(call->columns);
    free(call->options);
    free(call->spark_options);
    free(call->file_options);
    free(call->kafka_options);
    free(call->storage_options);
}

parka_layout invocation_layout(const invocation *call) {
    parka_layout layout = PARKA_LAYOUT_INIT;
    layout.record_key = call->values[FLAG_KEY];
    layout.ordering_fields = call->values[FLAG_ORDERING];
    layout.partition_by = call->values[FLAG_PARTITION_BY];
    layout.table_type = (parka_table_type)call->choices[FLAG_TYPE];
    layout.cdc = call->values[FLAG_KEEP_CDC];
    layout.publish = call->values[FLAG_PUBLISH];
    return layout;
}

parka_table *invocation_open(const invocation *call) {
    parka_table *table;
    parka_error err;
    if (!parka_table_open(call->table, &call->open, &table, &err)) return table;
    failure(err.message);
    return NULL;
}

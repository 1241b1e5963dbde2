/* The Delta view. The table's own folder is the Delta table, and each published version is one commit of its log.
 * Follows PROTOCOL.md of Delta Lake. */
#include <inttypes.h>

#include "publish/delta/actions.h"
#include "publish/delta/checkpoint.h"
#include "publish/delta/log.h"
#include "publish/delta/schema.h"
#include "publish/formats.h"

enum {
    /* A checkpoint costs as much as the table has files. So it comes at Delta's usual interval only once a fair share
     * of the files has changed, and otherwise when the commits that a reader must replay have grown many. */
    CHECKPOINT_INTERVAL = 10,
    FILES_PER_CHANGE = 4,
    LONGEST_CHECKPOINT_INTERVAL = 100,
    /* A trim lists the whole log, so it waits until it would remove a fair share of that. */
    KEPT_PER_TRIMMED = 8,
};

static parka_status check_partition(const char *path, parka_error *err) {
    static const char *const own_folders[] = {DELTA_LOG_FOLDER, DELTA_VECTOR_FOLDER};
    span top_folder = {(const uint8_t *)path, strcspn(path, "/")};
    for (size_t i = 0; i < COUNT_OF(own_folders); i++) {
        if (!span_is(top_folder, own_folders[i])) continue;
        return err_set(err, PARKA_BAD_INPUT, "the partition %s would lie in the Delta view's own folder %s", path,
                       own_folders[i]);
    }
    return PARKA_OK;
}

/* Polars pairs a vector with its file by path, and takes a file without a match to have no dead rows. On a disk it has
 * the table's folder escaped in the one path and plain in the other, so they differ wherever a URL needs an escape. */
static parka_status check_location(const tbl_config *config, const char *uri, parka_error *err) {
    if (!config->mor || store_names_s3(uri)) return PARKA_OK;
    for (const uint8_t *at = (const uint8_t *)uri; *at; at++) {
        if (*at > ' ' && *at <= '~' && !strchr("\"#%<>?\\^`{}", *at)) continue;
        const char quoted[] = {'a', ' ', '\'', (char)*at, '\'', 0};
        const char *what = *at == ' '                ? "a space"
                           : *at > ' ' && *at <= '~' ? quoted
                                                     : "a character outside plain ASCII";
        return err_set(err, PARKA_BAD_INPUT,
                       "the table's path has %s, so Polars would show deleted rows in a Delta view of this "
                       "merge-on-read table; publish it as iceberg alone, or move it from %s",
                       what, uri);
    }
    return PARKA_OK;
}

/* The commit that is being made. */
typedef struct {
    pub_version *version;
    delta_table_memo table;
    bool is_first, metadata_has_changed;
    buf lines;
    delta_vector_writer vectors;
} delta_commit;

/* Takes over `action`. */
static parka_status put_action(delta_commit *commit, json_t *action, parka_error *err) {
    TRY(json_print_new(action, &commit->lines, err));
    buf_put_byte(&commit->lines, '\n');
    return buf_status(&commit->lines, err);
}

static parka_status begin_commit(delta_commit *commit, span last_memo, parka_error *err) {
    const pub_version *version = commit->version;
    delta_table_memo *table = &commit->table;
    commit->is_first = last_memo.size == 0;
    if (commit->is_first) {
        pub_draw_uuid(version->env, table->uuid);
        table->created_ms = version->published_ms;
    } else {
        TRY(delta_memo_read(last_memo, table, sizeof *table, err));
        table->version++;
    }

    uint64_t features_before = table->features;
    if (version->state->config.mor) table->features |= DELTA_DELETION_VECTORS;
    if (delta_has_wall_clock(&version->schema.user)) table->features |= DELTA_TIMESTAMP_NTZ;
    bool protocol_has_changed = commit->is_first || table->features != features_before;
    commit->metadata_has_changed = protocol_has_changed || version->schema_has_changed;

    TRY(put_action(commit, delta_commit_info_action(version), err));
    if (protocol_has_changed) TRY(put_action(commit, delta_protocol_action(table), err));
    if (commit->metadata_has_changed) TRY(put_action(commit, delta_metadata_action(version, table), err));
    return PARKA_OK;
}

static parka_status remove_file(delta_commit *commit, const pub_file *file, parka_error *err) {
    delta_file_memo memo;
    TRY(delta_memo_read(file->memos[PUB_DELTA].bytes, &memo, sizeof memo, err));
    return put_action(commit, delta_remove_action(commit->version, file, &memo), err);
}

static parka_status add_file(delta_commit *commit, const pub_change *change, bool changes_rows, parka_error *err) {
    pub_file *file = change->after;
    arena *a = commit->version->a;
    delta_file_memo memo = {.added_ms = commit->version->published_ms};
    text_list side_files = {0};
    if (file->num_dead) {
        TRY(delta_vector_add(&commit->vectors, change->dead, file->num_dead, &memo.vector, err));
        TRY(ARENA_NEW(a, side_files.at, 1, err));
        side_files.at[side_files.count++] = commit->vectors.key;
    }

    TRY(delta_memo_write(a, &memo, sizeof memo, &file->memos[PUB_DELTA], err));
    file->memos[PUB_DELTA].side_files = side_files;
    return put_action(commit, delta_add_action(commit->version, file, &memo, changes_rows), err);
}

/* A file whose rows are all dead is there only for another format's sake. */
static const pub_file *if_live(const pub_file *file) { return file && pub_file_has_live_rows(file) ? file : NULL; }

static parka_status put_change(delta_commit *commit, const pub_change *change, parka_error *err) {
    const pub_file *before = commit->is_first ? NULL : if_live(change->before), *after = if_live(change->after);

    /* Without a vector on either side both are the same file to Delta, which one commit may not both remove and add.
     * An `add` alone replaces its description. */
    bool is_only_described = before && after && !before->num_dead && !after->num_dead;
    if (before && !is_only_described) TRY(remove_file(commit, before, err));
    return after ? add_file(commit, change, !is_only_described, err) : PARKA_OK;
}

static bool checkpoint_is_due(const delta_commit *commit) {
    const delta_table_memo *table = &commit->table;
    if (commit->is_first) return false;

    /* The earlier log is about to go, or describes files by other columns, which no reader should have to parse. */
    if (commit->version->forgets_history || commit->metadata_has_changed) return true;

    uint64_t interval = table->version - table->checkpoint_version;
    bool much_has_changed = table->changes_since_checkpoint * FILES_PER_CHANGE >= table->files_in_checkpoint;
    return interval >= (much_has_changed ? CHECKPOINT_INTERVAL : LONGEST_CHECKPOINT_INTERVAL);
}

/* Moves `bytes` into the version's arena. */
static parka_status describe_file(const delta_commit *commit, const char *key, buf *bytes, bool replaces,
                                  pub_commit *out, parka_error *err) {
    size_t size = bytes->size;
    const uint8_t *kept = arena_adopt(commit->version->a, bytes);
    if (!key || !kept) return err_memory(err);
    out->files[out->num_files++] = (pub_commit_file){.key = key, .bytes = {kept, size}, .replaces = replaces};
    return PARKA_OK;
}

static parka_status describe_checkpoint(delta_commit *commit, pub_commit *out, parka_error *err) {
    delta_table_memo *table = &commit->table;
    const char *key = delta_log_key(commit->version->a, table->version, DELTA_CHECKPOINT_SUFFIX);
    buf bytes = {.mem = commit->version->env->mem};
    parka_status rc;
    TRY_DONE(delta_checkpoint_encode(commit->version, table, &bytes, &table->files_in_checkpoint, err));
    TRY_DONE(describe_file(commit, key, &bytes, false, out, err));
    table->checkpoint_version = table->version;
    table->changes_since_checkpoint = 0;

    buf_printf(&bytes, "{\"version\":%" PRIu64 ",\"size\":%" PRIu64 "}\n", table->version,
               table->files_in_checkpoint + DELTA_CHECKPOINT_OTHER_ROWS);
    rc = describe_file(commit, DELTA_LAST_CHECKPOINT, &bytes, true, out, err);
done:
    buf_clear(&bytes);
    return rc;
}

/* Notes in the memo whether `expire` is to trim the log after this version. */
static void plan_trim(const pub_version *version, delta_table_memo *table) {
    /* The log has a commit for each of the core's versions since it began. */
    uint64_t num_earlier_kept = MIN(version->number - version->oldest_number, table->version);
    uint64_t oldest = table->version - num_earlier_kept;
    uint64_t worthwhile = MAX((uint64_t)CHECKPOINT_INTERVAL, num_earlier_kept / KEPT_PER_TRIMMED);
    if (!version->forgets_history && oldest < table->trimmed_to + worthwhile) return;
    table->trimmed_at = table->version;
    table->trimmed_to = oldest;
}

static parka_status prepare(pub_version *version, pub_commit *out, parka_error *err) {
    const tbl_env *env = version->env;
    delta_commit commit = {
        .version = version, .lines.mem = env->mem, .vectors = {.env = env, .a = version->a, .bytes.mem = env->mem}};
    delta_table_memo *table = &commit.table;
    parka_status rc;
    TRY_DONE(begin_commit(&commit, out->memo.bytes, err));
    for (size_t i = 0; i < version->num_changes; i++) TRY_DONE(put_change(&commit, &version->changes[i], err));
    TRY_DONE(delta_vector_flush(&commit.vectors, err));
    const char *key = delta_log_key(version->a, table->version, DELTA_COMMIT_SUFFIX);
    TRY_DONE(describe_file(&commit, key, &commit.lines, false, out, err));

    table->changes_since_checkpoint += version->num_changes;
    if (checkpoint_is_due(&commit)) TRY_DONE(describe_checkpoint(&commit, out, err));
    plan_trim(version, table);
    rc = delta_memo_write(version->a, table, sizeof *table, &out->memo, err);
done:
    buf_clear(&commit.lines);
    buf_clear(&commit.vectors.bytes);
    return rc;
}

static parka_status expire(const pub_version *version, span memo, parka_error *err) {
    delta_table_memo table;
    TRY(delta_memo_read(memo, &table, sizeof table, err));
    return table.trimmed_at == table.version ? delta_log_trim(version->env, table.trimmed_to, err) : PARKA_OK;
}

const pub_format pub_delta = {
    .name = "delta",
    .check_schema = delta_check_schema,
    .widens = delta_widens,
    .partitions_by = delta_partitions_by,
    .check_partition = check_partition,
    .check_location = check_location,
    .prepare = prepare,
    .expire = expire,
    .drop = delta_log_drop,
    .side_folder = DELTA_VECTOR_FOLDER,
    .side_suffix = DELTA_VECTOR_SUFFIX,
};

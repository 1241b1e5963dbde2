/* The Iceberg view: a table of format version 2 in ICEBERG_FOLDER, laid out as Iceberg's Hadoop catalog does.
 *
 *   metadata/vN.metadata.json   one for each published version
 *   metadata/version-hint.text  the latest N
 *   metadata/<random>.avro      manifests and manifest lists
 *   links/<random>.parquet      hard links to the data files (entry.h)
 *
 * Its location is that folder and not the table's, so that no Iceberg tool takes the table's files for orphans. */
#include "publish/iceberg/iceberg.h"

#include <inttypes.h>

#include "publish/formats.h"
#include "publish/history.h"
#include "publish/iceberg/manifest.h"
#include "publish/iceberg/metadata.h"
#include "publish/iceberg/schema.h"
#include "table/config/options.h"
#include "util/encoding/json.h"
#include "util/encoding/utf8.h"

#define METADATA_SUFFIX ".metadata.json"
#define HINT_KEY ICEBERG_METADATA_FOLDER "/version-hint.text"
/* Iceberg's metadata file lists every snapshot and is written at each commit, so it has to be bounded. */
#define DEFAULT_SNAPSHOTS 100

/* ---- Paths ---- */

/* Iceberg's paths are not escaped, and pyiceberg cuts one off at either character. */
static parka_status check_path(const char *what, const char *path, const char *advice, parka_error *err) {
    const char *found = strpbrk(path, "#?");
    if (found) {
        return err_set(err, PARKA_BAD_INPUT, "the %s '%s' has a '%c', which readers of an Iceberg view cannot follow%s",
                       what, path, *found, advice);
    }
    if (utf8_valid_bytes(span_of_text(path)) == strlen(path)) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the %s '%s' is not UTF-8, as an Iceberg view needs", what, path);
}

static parka_status check_partition(const char *path, parka_error *err) {
    return check_path("partition", path, "; a table that is made with " PROP_URL_ENCODE "=true takes any value", err);
}

static parka_status check_location(const tbl_config *config, const char *uri, parka_error *err) {
    (void)config;
    return check_path("table's path", uri, "", err);
}

static const char *metadata_key(arena *a, int64_t file_number) {
    return arena_printf(a, ICEBERG_METADATA_FOLDER "/v%" PRId64 METADATA_SUFFIX, file_number);
}

parka_status iceberg_find_hinted_key(const tbl_env *env, arena *a, const char **out, parka_error *err) {
    buf hint = {.mem = a->mem};
    parka_status rc = store_read(env->store, HINT_KEY, &hint, err);
    *out = metadata_key(a, strtoll(buf_text(&hint), NULL, 10));
    if (!rc && (hint.failed || !*out)) rc = err_memory(err);
    buf_clear(&hint);
    return rc;
}

/* ---- Other engines' commits. Through a catalog they move its pointer instead, and the catalog's code sees that. ----
 */

static parka_status find_free_number(const tbl_env *env, int64_t last, arena *a, int64_t *out, parka_error *err) {
    for (*out = last + 1;; ++*out) {
        const char *key = metadata_key(a, *out);
        io_input *in;
        parka_status rc = key ? env->store->ops->open(env->store, key, &in, err) : err_memory(err);
        if (rc) return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
        io_close(in);
    }
}

static parka_status describe_foreign_commit(arena *a, int64_t file_number, const char **out, parka_error *err) {
    *out = arena_printf(a,
                        "another engine committed v%" PRId64 METADATA_SUFFIX " to the Iceberg view; that did not "
                        "change the table, and parka's own version of the view takes its place",
                        file_number);
    return *out ? PARKA_OK : err_memory(err);
}

static parka_status find_foreign_commit(const tbl_env *env, span memo, arena *a, const char **out, parka_error *err) {
    iceberg_metadata metadata;
    int64_t free_number;
    *out = NULL;
    TRY(iceberg_metadata_recall(memo, a, &metadata, err));
    TRY(find_free_number(env, metadata.file_number, a, &free_number, err));
    return free_number == metadata.file_number + 1 ? PARKA_OK : describe_foreign_commit(a, free_number - 1, out, err);
}

static parka_status find_lost_list(const tbl_env *env, const iceberg_metadata *metadata, size_t index, arena *a,
                                   const char **out, parka_error *err) {
    json_t *snapshot = json_loads(metadata->snapshots[index].json, 0, NULL);
    if (!snapshot) return err_memory(err);
    const char *name = strrchr(text_or(json_string_value(json_object_get(snapshot, "manifest-list")), ""), '/');
    const char *key = store_join(a, ICEBERG_METADATA_FOLDER, name ? name + 1 : "");
    json_decref(snapshot);

    io_input *in;
    parka_status rc = key ? env->store->ops->open(env->store, key, &in, err) : err_memory(err);
    if (!rc) io_close(in);
    if (rc == PARKA_NOT_FOUND) *out = key;
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

/* A snapshot's manifest list goes with it. An expiry begins with the oldest snapshot, and a purge takes all. */
static parka_status find_lost_file(const tbl_env *env, span memo, bool is_thorough, arena *a, const char **out,
                                   parka_error *err) {
    iceberg_metadata metadata;
    *out = NULL;
    TRY(iceberg_metadata_recall(memo, a, &metadata, err));
    for (size_t i = 0; !*out && i < metadata.num_snapshots; i++) {
        if (is_thorough || !i || i + 1 == metadata.num_snapshots) TRY(find_lost_list(env, &metadata, i, a, out, err));
    }
    return PARKA_OK;
}

/* ---- A new version ---- */

/* Whether the new snapshot leaves out a file that the table needs, and that earlier ones name by its own path. */
static bool strands_base_file(const pub_version *version) {
    for (const pub_change *change = version->changes; change < version->changes + version->num_changes; change++) {
        if (change->is_still_needed && iceberg_lacks_link(change->before)) return true;
    }
    return false;
}

static parka_status print_json(json_t *json, arena *a, const char **out, parka_error *err) {
    buf text = {.mem = a->mem};
    parka_status rc = json_print_new(json, &text, err);
    *out = arena_adopt(a, &text);
    return rc || *out ? rc : err_memory(err);
}

/* Makes the definition the current one, under the id that it had if it is not new. */
static parka_status define(iceberg_definitions *definitions, json_t *fields, arena *a, bool *out_has_changed,
                           parka_error *err) {
    iceberg_definition current = {0};
    size_t kept = 0;
    int64_t known_id = -1;
    TRY(print_json(fields, a, &current.fields_json, err));
    *out_has_changed = true;
    for (size_t i = 0; i < definitions->count; i++) {
        iceberg_definition other = definitions->at[i];
        current.id = MAX(current.id, other.id + 1);
        *out_has_changed = strcmp(other.fields_json, current.fields_json) != 0;
        if (*out_has_changed) definitions->at[kept++] = other;
        else known_id = other.id;
    }
    if (known_id >= 0) current.id = known_id;
    definitions->at[kept] = current;
    definitions->count = kept + 1;
    return PARKA_OK;
}

static const iceberg_definition *current_of(const iceberg_definitions *definitions) {
    return &definitions->at[definitions->count - 1];
}

/* The mapping names the meta columns too, or pyiceberg fails on a file that has them. There is one for all snapshots,
 * so the earlier ones end when a name passes to another field. */
static parka_status follow_names(iceberg_metadata *metadata, const pub_version *version, parka_error *err) {
    json_t *mapping = json_loads(text_or(metadata->name_mapping, "[]"), 0, NULL);
    bool reuses_name = false;
    if (mapping && !iceberg_map_names(mapping, &version->schema.stored, &reuses_name)) {
        json_decref(mapping);
        mapping = NULL;
    }
    if (reuses_name) metadata->num_snapshots = 0;
    return print_json(mapping, version->a, &metadata->name_mapping, err);
}

/* A field's id comes from its name, so it cannot change with its type. Where Iceberg forbids that change, the view
 * becomes a new table. Every listed schema counts, since a column may have been dropped and then added again. */
static parka_status restart_if_retyped(iceberg_metadata *metadata, const pub_version *version, bool *starts,
                                       parka_error *err) {
    json_t *fields = iceberg_fields(&version->schema.user);
    bool has_memory = fields, may_evolve = true;
    for (size_t i = 0; has_memory && may_evolve && i < metadata->schemas.count; i++) {
        json_t *earlier = json_loads(metadata->schemas.at[i].fields_json, 0, NULL);
        has_memory = earlier;
        may_evolve = iceberg_may_evolve(earlier, fields);
        json_decref(earlier);
    }
    json_decref(fields);
    if (!has_memory) return err_memory(err);
    if (!may_evolve) metadata->uuid = NULL;
    *starts |= !may_evolve;
    return PARKA_OK;
}

static bool only_adds_rows(const pub_version *version) {
    for (const pub_change *change = version->changes; change < version->changes + version->num_changes; change++) {
        if (change->before || change->after->num_dead) return false;
    }
    return true;
}

static json_t *summarize(const pub_version *version, const iceberg_totals *totals) {
    const struct {
        const char *name;
        uint64_t count;
    } counts[] = {{"total-records", totals->rows},
                  {"total-files-size", totals->bytes},
                  {"total-data-files", totals->data_files},
                  {"total-delete-files", totals->delete_files},
                  {"total-position-deletes", totals->dead_rows},
                  {"total-equality-deletes", 0}};
    json_t *summary = json_pack("{ss ss}", "operation", only_adds_rows(version) ? "append" : "overwrite",
                                "hudi.instant", version->requested);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        summary = json_with_member(summary, counts[i].name, json_sprintf("%" PRIu64, counts[i].count));
    return summary;
}

static parka_status add_snapshot(iceberg_metadata *metadata, const pub_version *version, bool adds_all, pub_memo *memo,
                                 parka_error *err) {
    util_clock *clock = version->env->clock;
    iceberg_snapshot_plan plan = {
        .version = version,
        .table_uri = metadata->table_uri,
        .origin = {(int64_t)(clock->random(clock) >> 1 | 1), ++metadata->sequence},
        .schema_id = current_of(&metadata->schemas)->id,
        .spec_id = current_of(&metadata->specs)->id,
        .fields_json = current_of(&metadata->schemas)->fields_json,
        .partition_fields_json = current_of(&metadata->specs)->fields_json,
        .lists_removed_files = !adds_all && !strands_base_file(version),
    };
    iceberg_totals totals;
    const char **list_key;
    TRY(ARENA_NEW(version->a, list_key, 1, err));
    *list_key = pub_new_key(version->env, version->a, ICEBERG_METADATA_FOLDER, "-list" ICEBERG_MANIFEST_SUFFIX);
    if (!*list_key) return err_memory(err);
    TRY(iceberg_make_entries(version, plan.table_uri, plan.origin, adds_all, err));
    TRY(iceberg_write_manifests(&plan, *list_key, &totals, err));
    memo->side_files = (text_list){1, list_key};

    iceberg_snapshot *snapshot = &metadata->snapshots[metadata->num_snapshots++];
    *snapshot = (iceberg_snapshot){plan.origin.snapshot_id, version->published_ms, plan.schema_id, plan.spec_id,
                                   .completed = version->completed};
    json_t *json = json_pack("{sI sI sI ss++ sI so}", "snapshot-id", (json_int_t)snapshot->id, "sequence-number",
                             (json_int_t)plan.origin.sequence, "timestamp-ms", (json_int_t)snapshot->timestamp_ms,
                             "manifest-list", plan.table_uri, "/", *list_key, "schema-id", (json_int_t)plan.schema_id,
                             "summary", summarize(version, &totals));
    if (metadata->num_snapshots > 1) json = json_with_member(json, "parent-snapshot-id", json_integer(snapshot[-1].id));
    return print_json(json, version->a, &snapshot->json, err);
}

static void drop_discarded_snapshots(iceberg_metadata *metadata, const char *discarded_after) {
    while (metadata->num_snapshots &&
           strcmp(metadata->snapshots[metadata->num_snapshots - 1].completed, discarded_after) > 0)
        metadata->num_snapshots--;
}

static void drop_unused(iceberg_definitions *definitions, const iceberg_metadata *metadata, bool are_specs) {
    size_t kept = 0;
    for (size_t i = 0; i < definitions->count; i++) {
        bool is_used = false;
        for (size_t j = 0; !is_used && j < metadata->num_snapshots; j++) {
            const iceberg_snapshot *snapshot = &metadata->snapshots[j];
            is_used = (are_specs ? snapshot->spec_id : snapshot->schema_id) == definitions->at[i].id;
        }
        if (is_used) definitions->at[kept++] = definitions->at[i];
    }
    definitions->count = kept;
}

static void drop_old_snapshots(iceberg_metadata *metadata, const pub_version *version) {
    const char *option = options_setting(version->options, &version->state->config, OPTION_ICEBERG_SNAPSHOTS);
    uint64_t most = option ? strtoull(option, NULL, 10) : DEFAULT_SNAPSHOTS;
    while (metadata->num_snapshots > MAX(most, 1) || metadata->snapshots->last_version < version->oldest_number) {
        metadata->snapshots++;
        metadata->num_snapshots--;
    }
    drop_unused(&metadata->schemas, metadata, false);
    drop_unused(&metadata->specs, metadata, true);
}

static bool has_changed_segment(const pub_version *version) {
    for (size_t i = 0; i < version->num_segments; i++) {
        if (version->segments[i].has_changed) return true;
    }
    return false;
}

static parka_status describe_commit(const iceberg_metadata *metadata, const pub_version *version, pub_commit *commit,
                                    parka_error *err) {
    arena *a = version->a;
    const char *key = metadata_key(a, metadata->file_number),
               *hint = arena_printf(a, "%" PRId64, metadata->file_number);
    if (!key || !hint) return err_memory(err);
    commit->num_files = 2;
    commit->files[0].key = key;
    commit->files[1] = (pub_commit_file){HINT_KEY, span_of_text(hint), .replaces = true};
    TRY(iceberg_metadata_print(metadata, version->state->config.partition_fields.count, a, &commit->files[0].bytes,
                               err));
    return iceberg_metadata_remember(metadata, a, &commit->memo.bytes, err);
}

static parka_status prepare(pub_version *version, pub_commit *commit, parka_error *err) {
    arena *a = version->a;
    iceberg_metadata metadata;
    const char *table_uri;
    TRY(iceberg_metadata_recall(commit->memo.bytes, a, &metadata, err));
    TRY(pub_table_uri(version->env, a, &table_uri, err));

    /* Paths are absolute, so the snapshots of a table that was copied or moved name files of the original. */
    bool starts = !text_equal(metadata.table_uri, table_uri) || version->damaged & PUB_BIT(PUB_ICEBERG);
    if (version->schema_has_changed) TRY(restart_if_retyped(&metadata, version, &starts, err));
    /* An engine that expired earlier snapshots would delete a stranded file. */
    if (starts || strands_base_file(version)) metadata.num_snapshots = 0;
    if (!metadata.uuid && !(metadata.uuid = pub_new_uuid(version->env, a))) return err_memory(err);
    metadata.table_uri = table_uri;
    metadata.updated_ms = version->published_ms;

    int64_t last_number = metadata.file_number;
    TRY(find_free_number(version->env, last_number, a, &metadata.file_number, err));
    if (metadata.file_number > last_number + 1)
        TRY(describe_foreign_commit(a, metadata.file_number - 1, &commit->warning, err));

    bool has_new_schema = false, has_new_spec = false;
    if (starts || version->schema_has_changed) {
        TRY(define(&metadata.schemas, iceberg_fields(&version->schema.user), a, &has_new_schema, err));
        TRY(define(&metadata.specs, iceberg_partition_fields(version), a, &has_new_spec, err));
        TRY(follow_names(&metadata, version, err));
    }
    if (version->discarded_after) drop_discarded_snapshots(&metadata, version->discarded_after);
    if (!metadata.num_snapshots || has_new_schema || version->discarded_after || has_changed_segment(version))
        TRY(add_snapshot(&metadata, version, starts || has_new_spec, &commit->memo, err));
    metadata.snapshots[metadata.num_snapshots - 1].last_version = version->number;
    drop_old_snapshots(&metadata, version);
    commit->oldest_listed = metadata.snapshots->last_version;
    return describe_commit(&metadata, version, commit, err);
}

/* ---- Removing ---- */

/* Other engines' metadata files have other names, and go only with an erasure, since a catalog may point at one. */
static parka_status expire(const pub_version *version, span memo, parka_error *err) {
    store *s = version->env->store;
    iceberg_metadata metadata;
    store_listing names;
    text_list old = {0};
    TRY(iceberg_metadata_recall(memo, version->a, &metadata, err));
    TRY(s->ops->list(s, ICEBERG_METADATA_FOLDER, false, version->a, &names, err));
    TRY(ARENA_NEW(version->a, old.at, names.count + 1, err));

    int64_t oldest = metadata.file_number - (int64_t)(version->number - version->oldest_number);
    for (const store_entry *entry = names.at; entry < names.at + names.count; entry++) {
        if (!text_ends(entry->name, METADATA_SUFFIX)) continue;
        if (*entry->name == 'v' ? strtoll(entry->name + 1, NULL, 10) >= oldest : !version->forgets_history) continue;
        if (!(old.at[old.count++] = store_join(version->a, ICEBERG_METADATA_FOLDER, entry->name)))
            return err_memory(err);
    }
    TRY(pub_remove_keys(version->env, old, err));
    /* That is where another engine's commit put its rows. */
    return version->forgets_history ? store_remove_tree(s, ICEBERG_FOLDER "/data", version->env->mem, err) : PARKA_OK;
}

static parka_status drop(const tbl_env *env, parka_error *err) {
    TRY(env->store->ops->remove(env->store, HINT_KEY, true, err));
    return store_remove_tree(env->store, ICEBERG_FOLDER, env->mem, err);
}

const pub_format pub_iceberg = {
    .name = "iceberg",
    .check_schema = iceberg_check_schema,
    .widens = iceberg_widens,
    .partitions_by = iceberg_partitions_by,
    .check_partition = check_partition,
    .check_location = check_location,
    .prepare = prepare,
    .expire = expire,
    .find_foreign_commit = find_foreign_commit,
    .find_lost_file = find_lost_file,
    .exposes = iceberg_lacks_link,
    .drop = drop,
    .side_folder = ICEBERG_METADATA_FOLDER,
    .side_suffix = ICEBERG_MANIFEST_SUFFIX,
    .link_folder = ICEBERG_LINK_FOLDER,
};

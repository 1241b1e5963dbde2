#include "table/timeline/commit.h"

#include "column/text/format.h"
#include "format/avro/container.h"
#include "format/avro/value.h"
#include "os/os.h"
#include "store/store.h"
#include "table/files/names.h"
#include "table/timeline/avro_models.h"
#include "util/digest/checksum.h"
#include "util/vec.h"

#define STATS_FIELD "partitionToWriteStats"
#define MOST_COUNT (INT64_C(1) << 40)

const char *const tl_keys_notes[KEYS_NOTES] = {NULL, "unique", "in doubt", "unchanged"};

int tl_file_group_order(const void *a, const void *b) {
    const tl_file_group_id *x = a, *y = b;
    int order = x->partition == y->partition ? 0 : strcmp(x->partition, y->partition);
    return order ? order : strcmp(x->file_id, y->file_id);
}

bool tl_file_groups_have(const tl_file_group_ids *groups, const char *partition, const char *file_id) {
    tl_file_group_id id = {partition, file_id};
    return groups->count && bsearch(&id, groups->at, groups->count, sizeof id, tl_file_group_order);
}

const tl_write_stat *tl_commit_closing_file(const tl_commit *commit, const char *partition, const char *file_id) {
    tl_file_group_id id = {partition, file_id};
    if (!commit->num_closing_files) return NULL;
    return bsearch(&id, commit->closing_files, commit->num_closing_files, sizeof *commit->closing_files,
                   tl_file_group_order);
}

parka_status tl_body_parse(mem_pool *mem, span body, json_t **out, parka_error *err) {
    if (avro_is_container(body)) return avro_container_read(mem, body, out, err);
    json_error_t problem = {0};
    *out = NULL;
    if (checksum_text_fails(body, 0, JSON_CHECKSUM_LABEL)) return checksum_refuse(err, "the JSON file");
    *out = body.size ? json_loadb((const char *)body.at, body.size, 0, &problem) : json_object();
    json_object_del(*out, JSON_CHECKSUM_KEY);
    if (json_is_object(*out)) return PARKA_OK;
    json_decref(*out);
    *out = NULL;
    return err_set(err, PARKA_CORRUPT, "it is neither Avro nor a JSON object (%s)", problem.text);
}

/* Copies a commit's parts into its arena. Faults are noted here, and reported once at the end. */
typedef struct {
    arena *a;
    bool out_of_memory, bad_text;
    const char *unsafe_path;
    VEC(tl_write_stat) stats;
} commit_copier;

static void *new_items(commit_copier *copier, size_t count, size_t size) {
    void *items = arena_alloc(copier->a, count + 1, size);
    copier->out_of_memory |= !items;
    return items;
}

/* NULL for what is absent or empty, and "" after a failure. */
static const char *copy_span(commit_copier *copier, span text) {
    uint8_t bits = 0;
    for (size_t i = 0; i < text.size; i++) bits |= text.at[i];
    copier->bad_text |= bits >= 0x80 && !text_is_utf8(text);
    const char *copied = text.size ? arena_strndup(copier->a, text.at, text.size) : NULL;
    copier->out_of_memory |= text.size && !copied;
    return text.size ? text_or(copied, "") : NULL;
}

static const char *copy(commit_copier *copier, const char *text) {
    return copy_span(copier, span_of_text(text_or(text, "")));
}

static const char *copy_name(commit_copier *copier, span path) {
    const uint8_t *slash = path.size ? os_find_last_byte(path.at, '/', path.size) : NULL;
    return copy_span(copier, slash ? (span){slash + 1, path.size - (size_t)(slash + 1 - path.at)} : path);
}

static const char *copy_partition(commit_copier *copier, span path) {
    const char *copied = text_or(copy_span(copier, path), "");
    if (*copied && !store_key_is_safe(copied)) copier->unsafe_path = copied;
    return copied;
}

enum { FILE_ID, PATH, PREVIOUS, OFFSET, SIZE, WRITES, INSERTS, UPDATES, DELETES, CHANGES, STAT_FIELDS };
static const char *const stat_names[STAT_FIELDS] = {"fileId",          "path",      "prevCommit", "logOffset",
                                                    "fileSizeInBytes", "numWrites", "numInserts", "numUpdateWrites",
                                                    "numDeletes",      "cdcStats"};

/* Clamps a count from a file, so that no sum of counts overflows. */
static int64_t clamp_count(int64_t count) { return MAX(-MOST_COUNT, MIN(count, MOST_COUNT)); }

static void add_stat(commit_copier *copier, const avro_value *fields, json_t *changes, const char *partition) {
    span previous = fields[PREVIOUS].bytes;
    tl_write_stat stat = {
        .partition = partition,
        .file_id = text_or(copy_span(copier, fields[FILE_ID].bytes), ""),
        .name = copy_name(copier, fields[PATH].bytes),
        .prev_commit =
            previous.size && previous.at[0] >= '0' && previous.at[0] <= '9' ? copy_span(copier, previous) : NULL,
        .offset = (uint64_t)MAX(0, fields[OFFSET].integer),
        .size = (uint64_t)MAX(0, fields[SIZE].integer),
        .num_writes = clamp_count(fields[WRITES].integer),
        .num_inserts = clamp_count(fields[INSERTS].integer),
        .num_updates = clamp_count(fields[UPDATES].integer),
        .num_deletes = clamp_count(fields[DELETES].integer),
    };
    const char *path;
    json_t *size;
    if (json_object_size(changes) &&
        !(stat.cdc_files = new_items(copier, json_object_size(changes), sizeof *stat.cdc_files)))
        return;
    json_object_foreach(changes, path, size) {
        tl_named_file file = {text_or(copy_name(copier, span_of_text(path)), ""), (uint64_t)json_integer_value(size)};
        if (stat.cdc_files) stat.cdc_files[stat.num_cdc_files++] = file;
    }
    VEC_PUSH(&copier->stats, stat);
}

static void add_json_stat(commit_copier *copier, const json_t *json, const char *partition) {
    avro_value fields[STAT_FIELDS];
    for (size_t i = 0; i < STAT_FIELDS; i++) {
        const json_t *value = json_object_get(json, stat_names[i]);
        fields[i] = (avro_value){.integer = json_integer_value(value),
                                 .bytes = span_of_text(text_or(json_string_value(value), ""))};
    }
    add_stat(copier, fields, json_object_get(json, stat_names[CHANGES]), partition);
}

static parka_status damaged_stats(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "field '" STATS_FIELD "' is damaged");
}

/* `slots` has, for each member of the record, its index in `stat_names`, or STAT_FIELDS if we do not need it. */
static parka_status add_avro_stat(commit_copier *copier, const avro_schema *record, const uint8_t *slots, span *in,
                                  const char *partition, parka_error *err) {
    avro_value fields[STAT_FIELDS + 1] = {0};
    json_t *changes = NULL;
    for (size_t i = 0; i < record->count; i++) {
        if (!avro_take_value(record->members[i].type, in, 0, &fields[slots[i]])) return damaged_stats(err);
    }
    if (fields[CHANGES].type && fields[CHANGES].type->type == AVRO_MAP)
        TRY(avro_datum_read(fields[CHANGES].type, &fields[CHANGES].bytes, &changes, err));
    add_stat(copier, fields, changes, partition);
    json_decref(changes);
    return PARKA_OK;
}

/* The record of a write stat, if `map` has lists of them as Hudi's has; else NULL. */
static const avro_schema *stat_type(const avro_schema *map) {
    const avro_schema *list = map->type == AVRO_MAP ? map->members->type : NULL;
    return list && list->type == AVRO_ARRAY && list->members->type->type == AVRO_RECORD ? list->members->type : NULL;
}

/* A commit may have many thousands of stats, so they are decoded directly and not by way of JSON. */
static parka_status add_avro_stats(commit_copier *copier, const avro_schema *type, span *in, arena *scratch,
                                   parka_error *err) {
    avro_optional optional = avro_unwrap(type);
    const avro_schema *record = stat_type(optional.value);
    size_t branch = 0, partitions, count;
    uint8_t *slots;
    if (type->type == AVRO_UNION && !avro_take_index(in, type->count, &branch)) return damaged_stats(err);
    if ((int)branch == optional.null_branch) return PARKA_OK;

    TRY(ARENA_NEW(scratch, slots, record->count + 1, err));
    for (size_t i = 0; i < record->count; i++) {
        while (slots[i] < STAT_FIELDS && strcmp(stat_names[slots[i]], record->members[i].name) != 0) slots[i]++;
    }

    while (avro_take_block(in, &partitions)) {
        if (!partitions) return PARKA_OK;
        for (span path; partitions; partitions--) {
            if (!avro_take_bytes(in, &path)) return damaged_stats(err);
            const char *partition = copy_partition(copier, path);
            do {
                if (!avro_take_block(in, &count)) return damaged_stats(err);
                for (size_t i = 0; i < count; i++) TRY(add_avro_stat(copier, record, slots, in, partition, err));
            } while (count);
        }
    }
    return damaged_stats(err);
}

static size_t count_listed(json_t *lists) {
    const char *key;
    json_t *list;
    size_t count = 0;
    json_object_foreach(lists, key, list) count += json_array_size(list);
    return count;
}

static void set_closing_files_apart(commit_copier *copier, tl_commit *commit) {
    size_t kept = 0;
    commit->closing_files = new_items(copier, commit->num_stats, sizeof *commit->closing_files);
    if (copier->out_of_memory) return;

    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        if (stat->name && file_name_is_closing(stat->name)) commit->closing_files[commit->num_closing_files++] = *stat;
        else commit->stats[kept++] = *stat;
    }
    commit->num_stats = kept;
}

static void copy_files(commit_copier *copier, const json_t *json, tl_commit *commit) {
    json_t *written = json_object_get(json, STATS_FIELD),
           *replaced = json_object_get(json, "partitionToReplaceFileIds"), *list;
    const char *path;

    json_object_foreach(written, path, list) {
        const char *partition = copy_partition(copier, span_of_text(path));
        for (size_t i = 0; i < json_array_size(list); i++) add_json_stat(copier, json_array_get(list, i), partition);
    }

    copier->out_of_memory |= VEC_ADOPT(&copier->stats, copier->a, &commit->stats, &commit->num_stats, NULL) != PARKA_OK;
    commit->replaced.at = new_items(copier, count_listed(replaced), sizeof *commit->replaced.at);
    if (copier->out_of_memory) return;
    json_object_foreach(replaced, path, list) {
        const char *partition = copy_partition(copier, span_of_text(path));
        for (size_t i = 0; i < json_array_size(list); i++) {
            tl_file_group_id id = {partition, text_or(copy(copier, json_string_value(json_array_get(list, i))), "")};
            commit->replaced.at[commit->replaced.count++] = id;
        }
    }
    sort_runs(commit->stats, commit->num_stats, sizeof *commit->stats, tl_file_group_order);
    sort_items(commit->replaced.at, commit->replaced.count, sizeof *commit->replaced.at, tl_file_group_order);

    if (json_text_at(json_object_get(json, "extraMetadata"), COMMIT_NOTE_RETIRES)) {
        commit->retired = commit->replaced;
        commit->replaced.count = 0;
    }
    if (commit->replaced.count) set_closing_files_apart(copier, commit);
}

static const char *copy_checkpoints(commit_copier *copier, json_t *notes) {
    json_t *picked = NULL, *value;
    const char *key;
    json_object_foreach(notes, key, value) {
        bool wanted = text_starts(key, "deltastreamer.checkpoint.") || text_starts(key, "streamer.checkpoint.") ||
                      !strcmp(key, COMMIT_NOTE_SINK) || !strcmp(key, COMMIT_NOTE_CHECKPOINTS);
        if (!wanted || !json_is_string(value)) continue;
        span text = span_of_text(json_string_value(value));
        copier->bad_text |= text.size != json_string_length(value) || !text_is_utf8(text);
        if (!picked) picked = json_object();
        copier->out_of_memory |= !json_put(picked, key, json_incref(value));
    }

    if (!picked) return NULL;
    buf text = {.mem = copier->a->mem};
    copier->out_of_memory |= json_print(picked, &text, NULL) != PARKA_OK;
    const char *copied = copy(copier, buf_text(&text));
    copier->out_of_memory |= text.failed;
    buf_clear(&text);
    json_decref(picked);
    return copied;
}

static void copy_notes(commit_copier *copier, const json_t *json, tl_commit *commit) {
    json_t *notes = json_object_get(json, "extraMetadata");
    const char *late = json_text_at(notes, COMMIT_NOTE_LATE);
    const char *operation = text_or(json_text_at(json, "operationType"), "");

    commit->operation = tl_operation_parse(operation);
    if (commit->operation == OPERATION_OTHER) commit->other_operation = copy(copier, operation);
    commit->schema = copy(copier, json_text_at(notes, "schema"));
    commit->schema_with_ids = copy(copier, json_text_at(notes, "latest_schema"));
    commit->moves_rows_only = json_is_true(json_object_get(json, "compacted")) ||
                              tl_operation_compacts(commit->operation) || commit->operation == OPERATION_CLUSTER;

    commit->tombstones = copy(copier, json_text_at(notes, COMMIT_NOTE_TOMBSTONES));
    commit->checkpoint_notes = copy_checkpoints(copier, notes);
    commit->follows = copy(copier, json_text_at(notes, COMMIT_NOTE_FOLLOWS));
    const char *completed = text_or(json_text_at(notes, COMMIT_NOTE_COMPLETED), "");
    bool is_time = *completed && !completed[text_digits(completed)] && strlen(completed) < PARKA_INSTANT_SIZE;
    commit->completed = is_time ? copy(copier, completed) : NULL;

    /* Every commit of ours has the note of late rows, and no other engine's has. */
    commit->by_parka = late;
    commit->keeps_untyped = json_text_at(notes, COMMIT_NOTE_UNTYPED) && !commit->moves_rows_only;
    for (keys_note note = KEYS_NOTE_UNIQUE; late && note < KEYS_NOTES; note++) {
        if (text_equal(json_text_at(notes, COMMIT_NOTE_KEYS), tl_keys_notes[note])) commit->keys_note = note;
    }

    commit->log_rows_won = text_equal(json_text_at(notes, COMMIT_NOTE_LOGS_WON), "true");
    commit->has_partial_logs = json_text_at(notes, COMMIT_NOTE_PARTIAL_LOGS);
    commit->merges_in_any_order = json_text_at(notes, COMMIT_NOTE_ANY_ORDER);
    commit->num_late = late ? clamp_count(strtoll(late, NULL, 10)) : -1;
    commit->num_moved =
        late ? clamp_count(strtoll(text_or(json_text_at(notes, COMMIT_NOTE_MOVED), "0"), NULL, 10)) : -1;
    commit->num_replaced = clamp_count(strtoll(text_or(json_text_at(notes, COMMIT_NOTE_REPLACED), "0"), NULL, 10));
}

/* Gives the other fields as JSON. The caller frees that even after a failure. */
static parka_status read_avro(commit_copier *copier, span body, json_t **out, parka_error *err) {
    arena a = {.mem = copier->a->mem};
    buf scratch = {.mem = a.mem};
    const avro_schema *schema;
    span in;
    parka_status rc =
        (*out = json_object()) ? avro_container_open(&a, body, &scratch, &schema, &in, err) : err_memory(err);

    if (!rc && schema->type != AVRO_RECORD) rc = err_set(err, PARKA_CORRUPT, "it holds no Avro record");
    for (size_t i = 0; !rc && i < schema->count; i++) {
        const avro_member *field = &schema->members[i];
        json_t *value;
        if (!strcmp(field->name, STATS_FIELD) && stat_type(avro_unwrap(field->type).value))
            rc = add_avro_stats(copier, field->type, &in, &a, err);
        else if ((rc = avro_datum_read(field->type, &in, &value, err))) err_prefix(err, rc, "field '%s'", field->name);
        else if (json_object_set_new_nocheck(*out, field->name, value)) rc = err_memory(err);
    }
    buf_clear(&scratch);
    arena_clear(&a);
    return rc;
}

/* From the Avro `body`, or if that is empty from `json`. */
static parka_status make_commit(mem_pool *mem, const json_t *json, span body, tl_commit **out, parka_error *err) {
    tl_commit *commit;
    json_t *rest = NULL;
    TRY(MEM_NEW(mem, commit, 1, err));
    commit->references = 1;
    commit->a.mem = mem;
    commit_copier copier = {.a = &commit->a, .stats.mem = mem};
    parka_status rc = body.size ? read_avro(&copier, body, &rest, err) : PARKA_OK;
    if (!rc) {
        copy_notes(&copier, rest ? rest : json, commit);
        copy_files(&copier, rest ? rest : json, commit);
        if (copier.bad_text) rc = err_set(err, PARKA_CORRUPT, "it holds text that is not UTF-8, or has a NUL");
        else if (copier.out_of_memory) rc = err_memory(err);
        else if (copier.unsafe_path)
            rc = err_set(err, PARKA_CORRUPT, "the partition '%s' leaves the table", copier.unsafe_path);
    }
    VEC_CLEAR(&copier.stats);
    json_decref(rest);
    if (rc) tl_commit_release(commit);
    else *out = commit;
    return rc;
}

parka_status tl_commit_from_json(mem_pool *mem, const json_t *json, tl_commit **out, parka_error *err) {
    return make_commit(mem, json, (span){0}, out, err);
}

parka_status tl_commit_parse(mem_pool *mem, span body, tl_commit **out, parka_error *err) {
    json_t *json;
    if (avro_is_container(body)) return make_commit(mem, NULL, body, out, err);
    TRY(tl_body_parse(mem, body, &json, err));
    parka_status rc = tl_commit_from_json(mem, json, out, err);
    json_decref(json);
    return rc;
}

tl_commit *tl_commit_retain(tl_commit *commit) {
    if (commit) commit->references++;
    return commit;
}

void tl_commit_release(tl_commit *commit) {
    if (!commit || --commit->references) return;
    arena_clear(&commit->a);
    mem_free(commit);
}

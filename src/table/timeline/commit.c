#include "table/timeline/commit.h"

#include "column/text/format.h"
#include "format/avro/container.h"
#include "format/avro/value.h"
#include "os/os.h"
#include "store/store.h"
#include "table/timeline/avro_models.h"
#include "util/digest/checksum.h"

#define STATS_FIELD "partitionToWriteStats"
#define MOST_COUNT (INT64_C(1) << 40)

const char *const tl_keys_notes[KEYS_NOTES] = {NULL, "unique", "in doubt", "unchanged"};

int tl_group_order(const void *a, const void *b) {
    const tl_group_id *x = a, *y = b;
    int order = x->partition == y->partition ? 0 : strcmp(x->partition, y->partition);
    return order ? order : strcmp(x->file_id, y->file_id);
}

bool tl_groups_have(const tl_group_ids *groups, const char *partition, const char *file_id) {
    tl_group_id id = {partition, file_id};
    return groups->count && bsearch(&id, groups->at, groups->count, sizeof id, tl_group_order);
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

typedef struct {
    arena *a;
    bool out_of_memory, bad_text;
    const char *unsafe_path;
    buf stats;
} copier;

static void *new_items(copier *c, size_t count, size_t size) {
    void *items = arena_alloc(c->a, count + 1, size);
    c->out_of_memory |= !items;
    return items;
}

/* NULL for what is absent or empty, and "" after a failure. */
static const char *copy_span(copier *c, span text) {
    uint8_t bits = 0;
    for (size_t i = 0; i < text.size; i++) bits |= text.at[i];
    c->bad_text |= bits >= 0x80 && !text_is_utf8(text);
    const char *copied = text.size ? arena_strndup(c->a, text.at, text.size) : NULL;
    c->out_of_memory |= text.size && !copied;
    return text.size ? text_or(copied, "") : NULL;
}

static const char *copy(copier *c, const char *text) { return copy_span(c, span_of_text(text_or(text, ""))); }

static const char *copy_name(copier *c, span path) {
    const uint8_t *slash = path.size ? os_find_last_byte(path.at, '/', path.size) : NULL;
    return copy_span(c, slash ? (span){slash + 1, path.size - (size_t)(slash + 1 - path.at)} : path);
}

static const char *copy_partition(copier *c, span path) {
    const char *copied = text_or(copy_span(c, path), "");
    if (*copied && !store_key_is_safe(copied)) c->unsafe_path = copied;
    return copied;
}

enum { FILE_ID, PATH, PREVIOUS, OFFSET, SIZE, WRITES, INSERTS, UPDATES, DELETES, CHANGES, STAT_FIELDS };
static const char *const stat_names[STAT_FIELDS] = {"fileId",          "path",      "prevCommit", "logOffset",
                                                    "fileSizeInBytes", "numWrites", "numInserts", "numUpdateWrites",
                                                    "numDeletes",      "cdcStats"};

/* So that no sum of them overflows. */
static int64_t plausible(int64_t count) { return MAX(-MOST_COUNT, MIN(count, MOST_COUNT)); }

static void add_stat(copier *c, const avro_value *fields, json_t *changes, const char *partition) {
    span previous = fields[PREVIOUS].bytes;
    tl_write_stat stat = {
        .partition = partition,
        .file_id = text_or(copy_span(c, fields[FILE_ID].bytes), ""),
        .name = copy_name(c, fields[PATH].bytes),
        .prev_commit = previous.size && previous.at[0] >= '0' && previous.at[0] <= '9' ? copy_span(c, previous) : NULL,
        .offset = (uint64_t)MAX(0, fields[OFFSET].integer),
        .size = (uint64_t)MAX(0, fields[SIZE].integer),
        .num_writes = plausible(fields[WRITES].integer),
        .num_inserts = plausible(fields[INSERTS].integer),
        .num_updates = plausible(fields[UPDATES].integer),
        .num_deletes = plausible(fields[DELETES].integer),
    };
    const char *path;
    json_t *size;
    if (json_object_size(changes) &&
        !(stat.cdc_files = new_items(c, json_object_size(changes), sizeof *stat.cdc_files)))
        return;
    json_object_foreach(changes, path, size) {
        tl_named_file file = {text_or(copy_name(c, span_of_text(path)), ""), (uint64_t)json_integer_value(size)};
        if (stat.cdc_files) stat.cdc_files[stat.num_change_files++] = file;
    }
    BUF_PUSH(&c->stats, stat);
}

static void add_json_stat(copier *c, const json_t *json, const char *partition) {
    avro_value fields[STAT_FIELDS];
    for (size_t i = 0; i < STAT_FIELDS; i++) {
        const json_t *value = json_object_get(json, stat_names[i]);
        fields[i] = (avro_value){.integer = json_integer_value(value),
                                 .bytes = span_of_text(text_or(json_string_value(value), ""))};
    }
    add_stat(c, fields, json_object_get(json, stat_names[CHANGES]), partition);
}

static parka_status damaged_stats(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "field '" STATS_FIELD "' is damaged");
}

/* `slots` has, for each member of the record, its place among `stat_names`, or else the one after them. */
static parka_status add_avro_stat(copier *c, const avro_schema *record, const uint8_t *slots, span *in,
                                  const char *partition, parka_error *err) {
    avro_value fields[STAT_FIELDS + 1] = {0};
    json_t *changes = NULL;
    for (size_t i = 0; i < record->count; i++) {
        if (!avro_take_value(record->members[i].type, in, 0, &fields[slots[i]])) return damaged_stats(err);
    }
    if (fields[CHANGES].type && fields[CHANGES].type->type == AVRO_MAP)
        TRY(avro_datum_read(fields[CHANGES].type, &fields[CHANGES].bytes, &changes, err));
    add_stat(c, fields, changes, partition);
    json_decref(changes);
    return PARKA_OK;
}

/* The record of a write stat, if `map` has lists of them as Hudi's has; else NULL. */
static const avro_schema *stat_type(const avro_schema *map) {
    const avro_schema *list = map->type == AVRO_MAP ? map->members->type : NULL;
    return list && list->type == AVRO_ARRAY && list->members->type->type == AVRO_RECORD ? list->members->type : NULL;
}

/* A commit may have many thousands, so they are not made into JSON on the way. */
static parka_status add_avro_stats(copier *c, const avro_schema *type, span *in, arena *scratch, parka_error *err) {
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
            const char *partition = copy_partition(c, path);
            do {
                if (!avro_take_block(in, &count)) return damaged_stats(err);
                for (size_t i = 0; i < count; i++) TRY(add_avro_stat(c, record, slots, in, partition, err));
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

static void copy_groups(copier *c, const json_t *json, tl_commit *commit) {
    json_t *written = json_object_get(json, STATS_FIELD),
           *replaced = json_object_get(json, "partitionToReplaceFileIds"), *list;
    const char *path;
    json_object_foreach(written, path, list) {
        const char *partition = copy_partition(c, span_of_text(path));
        for (size_t i = 0; i < json_array_size(list); i++) add_json_stat(c, json_array_get(list, i), partition);
    }
    commit->num_stats = BUF_COUNT(&c->stats, tl_write_stat);
    commit->stats = arena_adopt(c->a, &c->stats);
    commit->replaced.at = new_items(c, count_listed(replaced), sizeof *commit->replaced.at);
    if ((c->out_of_memory |= !commit->stats)) return;
    json_object_foreach(replaced, path, list) {
        const char *partition = copy_partition(c, span_of_text(path));
        for (size_t i = 0; i < json_array_size(list); i++) {
            tl_group_id id = {partition, text_or(copy(c, json_string_value(json_array_get(list, i))), "")};
            commit->replaced.at[commit->replaced.count++] = id;
        }
    }
    sort_runs(commit->stats, commit->num_stats, sizeof *commit->stats, tl_group_order);
    sort_items(commit->replaced.at, commit->replaced.count, sizeof *commit->replaced.at, tl_group_order);
}

static const char *copy_checkpoints(copier *c, json_t *notes) {
    json_t *picked = NULL, *value;
    const char *key;
    json_object_foreach(notes, key, value) {
        bool wanted = text_starts(key, "deltastreamer.checkpoint.") || text_starts(key, "streamer.checkpoint.") ||
                      !strcmp(key, COMMIT_NOTE_SINK) || !strcmp(key, COMMIT_NOTE_CHECKPOINTS);
        if (!wanted || !json_is_string(value)) continue;
        span text = span_of_text(json_string_value(value));
        c->bad_text |= text.size != json_string_length(value) || !text_is_utf8(text);
        if (!picked) picked = json_object();
        c->out_of_memory |= !json_put(picked, key, json_incref(value));
    }
    if (!picked) return NULL;
    buf text = {.mem = c->a->mem};
    c->out_of_memory |= json_print(picked, &text, NULL) != PARKA_OK;
    const char *copied = copy(c, buf_text(&text));
    c->out_of_memory |= text.failed;
    buf_clear(&text);
    json_decref(picked);
    return copied;
}

static void copy_notes(copier *c, const json_t *json, tl_commit *commit) {
    json_t *notes = json_object_get(json, "extraMetadata");
    const char *late = json_text_at(notes, COMMIT_NOTE_LATE);
    const char *operation = text_or(json_text_at(json, "operationType"), "");
    commit->operation = tl_operation_parse(operation);
    if (commit->operation == OPERATION_OTHER) commit->other_operation = copy(c, operation);
    commit->schema = copy(c, json_text_at(notes, "schema"));
    commit->schema_with_ids = copy(c, json_text_at(notes, "latest_schema"));
    commit->moves_rows_only = json_is_true(json_object_get(json, "compacted")) ||
                              tl_operation_compacts(commit->operation) || commit->operation == OPERATION_CLUSTER;
    commit->tombstones = copy(c, json_text_at(notes, COMMIT_NOTE_TOMBSTONES));
    commit->checkpoint_notes = copy_checkpoints(c, notes);
    commit->follows = copy(c, json_text_at(notes, COMMIT_NOTE_FOLLOWS));
    const char *completed = text_or(json_text_at(notes, COMMIT_NOTE_COMPLETED), "");
    bool is_time = *completed && !completed[text_digits(completed)] && strlen(completed) < PARKA_INSTANT_SIZE;
    commit->completed = is_time ? copy(c, completed) : NULL;
    commit->by_parka = late;
    commit->keeps_untyped = json_text_at(notes, COMMIT_NOTE_UNTYPED) && !commit->moves_rows_only;
    for (keys_note note = KEYS_NOTE_UNIQUE; late && note < KEYS_NOTES; note++) {
        if (text_equal(json_text_at(notes, COMMIT_NOTE_KEYS), tl_keys_notes[note])) commit->keys_note = note;
    }
    commit->log_rows_won = text_equal(json_text_at(notes, COMMIT_NOTE_LOGS_WON), "true");
    commit->num_late = late ? plausible(strtoll(late, NULL, 10)) : -1;
    commit->num_moved = late ? plausible(strtoll(text_or(json_text_at(notes, COMMIT_NOTE_MOVED), "0"), NULL, 10)) : -1;
    commit->num_replaced = plausible(strtoll(text_or(json_text_at(notes, COMMIT_NOTE_REPLACED), "0"), NULL, 10));
}

/* Gives the other fields as JSON. The caller frees that even after a failure. */
static parka_status read_avro(copier *c, span body, json_t **out, parka_error *err) {
    arena a = {.mem = c->a->mem};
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
            rc = add_avro_stats(c, field->type, &in, &a, err);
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
    copier c = {.a = &commit->a, .stats.mem = mem};
    parka_status rc = body.size ? read_avro(&c, body, &rest, err) : PARKA_OK;
    if (!rc) {
        copy_notes(&c, rest ? rest : json, commit);
        copy_groups(&c, rest ? rest : json, commit);
        if (c.bad_text) rc = err_set(err, PARKA_CORRUPT, "it holds text that is not UTF-8, or has a NUL");
        else if (c.out_of_memory) rc = err_memory(err);
        else if (c.unsafe_path) rc = err_set(err, PARKA_CORRUPT, "the partition '%s' leaves the table", c.unsafe_path);
    }
    buf_clear(&c.stats);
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

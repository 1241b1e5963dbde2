/* The records are encoded by hand, in the order of the schemas below. An optional field is a union with null first. */
#include "publish/iceberg/manifest.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/avro/container.h"
#include "format/avro/type.h"
#include "publish/formats.h"
#include "publish/iceberg/schema.h"
#include "table/keygen/record_key.h"
#include "util/encoding/json.h"

/* clang-format off */
#define FIELD(id, name, type) "{\"name\":\"" name "\",\"type\":" type ",\"field-id\":" #id "}"
#define OPTIONAL(id, name, type) "{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null,\"field-id\":" #id "}"
#define RECORD(name, fields) "{\"type\":\"record\",\"name\":\"" name "\",\"fields\":" fields "}"
#define BY_COLUMN(id, name, key_id, value_id, type) \
    OPTIONAL(id, name, "{\"type\":\"array\",\"logicalType\":\"map\",\"items\":" \
        RECORD("k" #key_id "_v" #value_id, "[" FIELD(key_id, "key", INT) "," FIELD(value_id, "value", type) "]") "}")
#define INT "\"int\""
#define LONG "\"long\""
#define STRING "\"string\""
#define BYTES "\"bytes\""
#define BOOLEAN "\"boolean\""

/* Takes the fields of the partition. */
#define ENTRY_SCHEMA RECORD("manifest_entry", "[" \
    FIELD(0, "status", INT) "," \
    OPTIONAL(1, "snapshot_id", LONG) "," \
    OPTIONAL(3, "sequence_number", LONG) "," \
    OPTIONAL(4, "file_sequence_number", LONG) "," \
    FIELD(2, "data_file", RECORD("r2", "[" \
        FIELD(134, "content", INT) "," \
        FIELD(100, "file_path", STRING) "," \
        FIELD(101, "file_format", STRING) "," \
        FIELD(102, "partition", RECORD("r102", "%s")) "," \
        FIELD(103, "record_count", LONG) "," \
        FIELD(104, "file_size_in_bytes", LONG) "," \
        BY_COLUMN(109, "value_counts", 119, 120, LONG) "," \
        BY_COLUMN(110, "null_value_counts", 121, 122, LONG) "," \
        BY_COLUMN(137, "nan_value_counts", 138, 139, LONG) "," \
        BY_COLUMN(125, "lower_bounds", 126, 127, BYTES) "," \
        BY_COLUMN(128, "upper_bounds", 129, 130, BYTES) "," \
        OPTIONAL(143, "referenced_data_file", STRING) "]")) "]")

static const char list_schema[] = RECORD("manifest_file", "["
    FIELD(500, "manifest_path", STRING) ","
    FIELD(501, "manifest_length", LONG) ","
    FIELD(502, "partition_spec_id", INT) ","
    FIELD(517, "content", INT) ","
    FIELD(515, "sequence_number", LONG) ","
    FIELD(516, "min_sequence_number", LONG) ","
    FIELD(503, "added_snapshot_id", LONG) ","
    FIELD(505, "existing_files_count", INT) ","
    FIELD(504, "added_files_count", INT) ","
    FIELD(506, "deleted_files_count", INT) ","
    FIELD(513, "existing_rows_count", LONG) ","
    FIELD(512, "added_rows_count", LONG) ","
    FIELD(514, "deleted_rows_count", LONG) ","
    OPTIONAL(507, "partitions", "{\"type\":\"array\",\"element-id\":508,\"items\":" RECORD("r508", "["
        FIELD(509, "contains_null", BOOLEAN) ","
        OPTIONAL(518, "contains_nan", BOOLEAN) ","
        OPTIONAL(510, "lower_bound", BYTES) ","
        OPTIONAL(511, "upper_bound", BYTES) "]") "}") "]");
/* clang-format on */

typedef enum { ENTRY_EXISTING, ENTRY_ADDED, ENTRY_DELETED, ENTRY_STATUSES } entry_status;
typedef enum { CONTENT_DATA, CONTENT_DELETES, CONTENTS } manifest_content;
typedef enum { VALUE_COUNTS, NULL_COUNTS, NAN_COUNTS, LOWER_BOUNDS, UPPER_BOUNDS, METRICS } column_metric;

typedef struct {
    bool has_null;
    pub_value min, max;
} partition_summary;

typedef struct {
    const iceberg_snapshot_plan *plan;
    manifest_content content;
    const char *key;
    buf entries;
    uint64_t num_files[ENTRY_STATUSES], num_rows[ENTRY_STATUSES];
    int64_t least_sequence;
    partition_summary partitions[KEYS_MAX_FIELDS];
} manifest;

/* How a segment's memo starts. The records of its manifests follow. */
typedef struct {
    iceberg_totals totals;
    uint64_t num_manifests;
} segment_summary;

/* ---- Entries ---- */

static void put_null(buf *out) { buf_put_zigzag(out, 0); }
static void put_present(buf *out) { buf_put_zigzag(out, 1); }

static void put_optional_long(buf *out, int64_t value) {
    put_present(out);
    buf_put_zigzag(out, value);
}

static void put_path(buf *out, const iceberg_snapshot_plan *plan, const char *key) {
    buf_put_zigzag(out, (int64_t)(strlen(plan->table_uri) + 1 + strlen(key)));
    buf_put_text(out, plan->table_uri);
    buf_put_byte(out, '/');
    buf_put_text(out, key);
}

static int64_t integer_of(pub_value value) {
    int32_t narrow = 0;
    int64_t wide = 0;
    if (value.size == sizeof wide) memcpy(&wide, value.at, sizeof wide);
    else memcpy(&narrow, value.at, MIN(value.size, sizeof narrow));
    return wide + narrow;
}

static const col_field *partition_column(const pub_schema *schema, size_t nth) {
    return &schema->user.children[schema->partition_columns[nth]];
}

static bool is_less(const col_field *column, pub_value a, pub_value b) {
    return column->kind == COL_STRING ? span_compare(a, b) < 0 : integer_of(a) < integer_of(b);
}

static void put_partition(manifest *m, const pub_file *file) {
    const pub_schema *schema = &m->plan->version->schema;
    for (size_t i = 0; i < schema->num_partition_columns; i++) {
        const col_field *column = partition_column(schema, i);
        partition_summary *summary = &m->partitions[i];
        pub_value value = file->partition_values[i];
        buf_put_zigzag(&m->entries, value.at != NULL);
        summary->has_null |= !value.at;
        if (!value.at) continue;

        if (column->kind == COL_STRING) avro_put_bytes(&m->entries, value);
        else if (column->kind == COL_BOOL) buf_put_span(&m->entries, value);
        else buf_put_zigzag(&m->entries, integer_of(value));
        if (!summary->min.at || is_less(column, value, summary->min)) summary->min = value;
        if (!summary->max.at || is_less(column, summary->max, value)) summary->max = value;
    }
}

/* Statistics are in the order of the columns, so the search starts after the last one that was found. */
static const col_field *find_column(const col_field *user, int32_t id, size_t *next) {
    for (size_t tried = 0; tried < user->num_children; tried++) {
        const col_field *column = &user->children[(*next)++ % user->num_children];
        if (column->id == id) return column;
    }
    return NULL;
}

static bool has_metric(const col_field *column, const pub_column_stats *stats, column_metric metric) {
    if (metric == VALUE_COUNTS || metric == NULL_COUNTS) return stats->null_count >= 0;
    return stats->min.at && (metric != NAN_COUNTS || column->kind == COL_FLOAT || column->kind == COL_DOUBLE);
}

/* Each item is an Avro block of its own, which spares counting them first. */
static void put_metric(buf *out, const col_field *user, const pub_file *file, column_metric metric) {
    size_t next = 0;
    put_present(out);
    for (const pub_column_stats *stats = file->stats; stats < file->stats + file->num_stats; stats++) {
        const col_field *column = find_column(user, stats->field_id, &next);
        if (!column || !has_metric(column, stats, metric)) continue;
        buf_put_zigzag(out, 1);
        buf_put_zigzag(out, stats->field_id);
        if (metric == VALUE_COUNTS) buf_put_zigzag(out, (int64_t)file->num_rows);
        else if (metric == NULL_COUNTS) buf_put_zigzag(out, stats->null_count);
        else if (metric == NAN_COUNTS) buf_put_zigzag(out, 0);
        else iceberg_put_bound(out, column, metric == LOWER_BOUNDS ? stats->min : stats->max);
    }
    buf_put_zigzag(out, 0);
}

/* Up to the file's size. */
static void begin_entry(manifest *m, entry_status status, iceberg_origin origin, const pub_file *file, const char *key,
                        uint64_t rows, uint64_t bytes) {
    buf *out = &m->entries;
    m->num_files[status]++;
    m->num_rows[status] += rows;
    if (status != ENTRY_DELETED) m->least_sequence = MIN(m->least_sequence, origin.sequence);

    buf_put_zigzag(out, status);
    put_optional_long(out, status == ENTRY_DELETED ? m->plan->origin.snapshot_id : origin.snapshot_id);
    put_optional_long(out, origin.sequence);
    put_optional_long(out, origin.sequence);
    buf_put_zigzag(out, m->content);
    put_path(out, m->plan, key);
    avro_put_bytes(out, span_of_text("PARQUET"));
    put_partition(m, file);
    buf_put_zigzag(out, (int64_t)rows);
    buf_put_zigzag(out, (int64_t)bytes);
}

static entry_status status_of(const manifest *m, iceberg_origin origin) {
    return origin.sequence == m->plan->origin.sequence ? ENTRY_ADDED : ENTRY_EXISTING;
}

/* A file that went has no statistics here, since they may be those of erased rows. */
static void put_data_file(manifest *m, const pub_file *file, bool went) {
    iceberg_entry entry = iceberg_entry_of(file);
    begin_entry(m, went ? ENTRY_DELETED : status_of(m, entry.data), entry.data, file, entry.data_key, file->num_rows,
                file->size_bytes);
    for (column_metric metric = 0; metric < METRICS; metric++) {
        if (went) put_null(&m->entries);
        else put_metric(&m->entries, &m->plan->version->schema.user, file, metric);
    }
    put_null(&m->entries);
}

/* Older readers know which data file it is for by the bounds of its paths. */
static void put_delete_file(manifest *m, const pub_file *file) {
    iceberg_entry entry = iceberg_entry_of(file);
    buf *out = &m->entries;
    begin_entry(m, status_of(m, entry.deletes), entry.deletes, file, entry.deletes_key, file->num_dead,
                entry.deletes_bytes);
    for (column_metric metric = 0; metric < METRICS; metric++) {
        bool is_bound = metric == LOWER_BOUNDS || metric == UPPER_BOUNDS;
        buf_put_zigzag(out, is_bound);
        if (!is_bound) continue;
        buf_put_zigzag(out, 1);
        buf_put_zigzag(out, ICEBERG_DELETE_PATH_ID);
        put_path(out, m->plan, entry.data_key);
        buf_put_zigzag(out, 0);
    }
    put_present(out);
    put_path(out, m->plan, entry.data_key);
}

/* ---- Files ---- */

typedef struct {
    char text[24];
} number_text;

static number_text format_number(int64_t number) {
    number_text formatted;
    (void)snprintf(formatted.text, sizeof formatted.text, "%" PRId64, number);
    return formatted;
}

static void put_list_record(const manifest *m, uint64_t size_bytes, buf *out) {
    const iceberg_snapshot_plan *plan = m->plan;
    const pub_schema *schema = &plan->version->schema;
    const int64_t numbers[] = {(int64_t)size_bytes,   plan->spec_id,     m->content,
                               plan->origin.sequence, m->least_sequence, plan->origin.snapshot_id};
    put_path(out, plan, m->key);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) buf_put_zigzag(out, numbers[i]);
    for (entry_status status = 0; status < ENTRY_STATUSES; status++) buf_put_zigzag(out, (int64_t)m->num_files[status]);
    for (entry_status status = 0; status < ENTRY_STATUSES; status++) buf_put_zigzag(out, (int64_t)m->num_rows[status]);

    put_present(out);
    if (schema->num_partition_columns) buf_put_zigzag(out, (int64_t)schema->num_partition_columns);
    for (size_t i = 0; i < schema->num_partition_columns; i++) {
        const pub_value bounds[] = {m->partitions[i].min, m->partitions[i].max};
        buf_put_byte(out, m->partitions[i].has_null);
        put_present(out);
        buf_put_byte(out, false); /* No NaN. */
        for (size_t j = 0; j < COUNT_OF(bounds); j++) {
            buf_put_zigzag(out, bounds[j].at != NULL);
            if (bounds[j].at) iceberg_put_bound(out, partition_column(schema, i), bounds[j]);
        }
    }
    buf_put_zigzag(out, 0);
}

/* The work on one changed segment. */
typedef struct {
    pub_segment *segment;
    const char *keys[CONTENTS];
    segment_summary summary;
    buf records;
} segment_job;

typedef struct {
    const iceberg_snapshot_plan *plan;
    const char *entry_schema, *table_schema;
    segment_job *jobs;
} manifest_writing;

static parka_status store_manifest(const manifest_writing *writing, const manifest *m, segment_job *job,
                                   parka_error *err) {
    const iceberg_snapshot_plan *plan = writing->plan;
    store *s = plan->version->env->store;
    uint64_t count = m->num_files[ENTRY_EXISTING] + m->num_files[ENTRY_ADDED] + m->num_files[ENTRY_DELETED];
    if (!count) return PARKA_OK;

    number_text schema_id = format_number(plan->schema_id), spec_id = format_number(plan->spec_id);
    const parka_option metadata[] = {
        {"avro.codec", "null"},
        {"schema", writing->table_schema},
        {"schema-id", schema_id.text},
        {"format-version", "2"},
        {"partition-spec", plan->partition_fields_json},
        {"partition-spec-id", spec_id.text},
        {"content", m->content == CONTENT_DATA ? "data" : "deletes"},
    };
    buf bytes = {.mem = m->entries.mem};
    avro_container_put(writing->entry_schema, metadata, COUNT_OF(metadata), count, buf_span(&m->entries), &bytes);
    parka_status rc = m->entries.failed ? err_memory(err) : buf_status(&bytes, err);
    if (!rc) rc = s->ops->create(s, m->key, buf_span(&bytes), err);
    put_list_record(m, bytes.size, &job->records);
    job->keys[job->summary.num_manifests++] = m->key;
    buf_clear(&bytes);
    return rc;
}

static void put_segment(const pub_segment *segment, manifest *data, manifest *deletes, iceberg_totals *totals) {
    for (const pub_file_group *group = segment->groups; group < segment->groups + segment->num_groups; group++) {
        for (const pub_file *file = group->files; file < group->files + group->num_files; file++) {
            put_data_file(data, file, false);
            if (file->num_dead) put_delete_file(deletes, file);
            totals->data_files++;
            totals->delete_files += file->num_dead != 0;
            totals->rows += file->num_rows;
            totals->dead_rows += file->num_dead;
            totals->bytes += file->size_bytes + iceberg_entry_of(file).deletes_bytes;
        }
    }
}

/* The first changed segment's manifest also says which files went, for readers of a snapshot's changes. */
static parka_status write_segment(void *self, size_t index, parka_error *err) {
    const manifest_writing *writing = self;
    const iceberg_snapshot_plan *plan = writing->plan;
    const pub_version *version = plan->version;
    segment_job *job = &writing->jobs[index];
    manifest manifests[CONTENTS];
    for (manifest_content content = 0; content < CONTENTS; content++) {
        manifests[content] = (manifest){plan, content, job->keys[content], .entries.mem = version->env->mem,
                                        .least_sequence = plan->origin.sequence};
    }

    put_segment(job->segment, &manifests[CONTENT_DATA], &manifests[CONTENT_DELETES], &job->summary.totals);
    for (size_t i = 0; !index && plan->lists_removed_files && i < version->num_changes; i++) {
        if (!version->changes[i].after) put_data_file(&manifests[CONTENT_DATA], version->changes[i].before, true);
    }

    parka_status rc = PARKA_OK;
    for (manifest_content content = 0; content < CONTENTS; content++) {
        if (!rc) rc = store_manifest(writing, &manifests[content], job, err);
        buf_clear(&manifests[content].entries);
    }
    return rc;
}

static parka_status remember(segment_job *job, arena *a, parka_error *err) {
    uint8_t *bytes;
    TRY(buf_status(&job->records, err));
    TRY(ARENA_NEW(a, bytes, sizeof job->summary + job->records.size, err));
    memcpy(bytes, &job->summary, sizeof job->summary);
    if (job->records.size) memcpy(bytes + sizeof job->summary, job->records.data, job->records.size);
    job->segment->memos[PUB_ICEBERG] =
        (pub_memo){{bytes, sizeof job->summary + job->records.size}, {job->summary.num_manifests, job->keys}};
    return PARKA_OK;
}

static parka_status print_schemas(manifest_writing *writing, parka_error *err) {
    const iceberg_snapshot_plan *plan = writing->plan;
    arena *a = plan->version->a;
    buf fields = {.mem = a->mem};
    parka_status rc = json_print_new(iceberg_partition_avro_fields(plan->version), &fields, err);
    writing->entry_schema = arena_printf(a, ENTRY_SCHEMA, buf_text(&fields));
    writing->table_schema = arena_printf(a, "{\"type\":\"struct\",\"schema-id\":%" PRId64 ",\"fields\":%s}",
                                         plan->schema_id, plan->fields_json);
    if (!rc && (fields.failed || !writing->entry_schema || !writing->table_schema)) rc = err_memory(err);
    buf_clear(&fields);
    return rc;
}

static parka_status write_changed_segments(const iceberg_snapshot_plan *plan, parka_error *err) {
    const pub_version *version = plan->version;
    manifest_writing writing = {.plan = plan};
    size_t count = 0;
    TRY(print_schemas(&writing, err));
    for (size_t i = 0; i < version->num_segments; i++) count += version->segments[i].has_changed;
    TRY(ARENA_NEW(version->a, writing.jobs, count + 1, err));

    segment_job *job = writing.jobs;
    for (pub_segment *segment = version->segments; segment < version->segments + version->num_segments; segment++) {
        if (!segment->has_changed) continue;
        *job = (segment_job){.segment = segment, .records.mem = version->env->mem};
        for (manifest_content content = 0; content < CONTENTS; content++) {
            job->keys[content] =
                pub_new_key(version->env, version->a, ICEBERG_METADATA_FOLDER, ICEBERG_MANIFEST_SUFFIX);
            if (!job->keys[content]) return err_memory(err);
        }
        job++;
    }

    parka_status rc = pool_for(version->env->pool, count, write_segment, &writing, err);
    for (size_t i = 0; i < count; i++) {
        if (!rc) rc = remember(&writing.jobs[i], version->a, err);
        buf_clear(&writing.jobs[i].records);
    }
    return rc;
}

parka_status iceberg_write_manifests(const iceberg_snapshot_plan *plan, const char *list_key, iceberg_totals *out,
                                     parka_error *err) {
    const pub_version *version = plan->version;
    store *s = version->env->store;
    buf records = {.mem = version->env->mem}, bytes = records;
    uint64_t count = 0;
    TRY(write_changed_segments(plan, err));

    *out = (iceberg_totals){0};
    for (size_t i = 0; i < version->num_segments; i++) {
        span memo = version->segments[i].memos[PUB_ICEBERG].bytes;
        segment_summary summary = {0};
        cur_read(&memo, &summary, sizeof summary);
        buf_put_span(&records, memo);
        count += summary.num_manifests;
        out->data_files += summary.totals.data_files;
        out->delete_files += summary.totals.delete_files;
        out->rows += summary.totals.rows;
        out->dead_rows += summary.totals.dead_rows;
        out->bytes += summary.totals.bytes;
    }

    number_text snapshot_id = format_number(plan->origin.snapshot_id), sequence = format_number(plan->origin.sequence);
    const parka_option metadata[] = {{"avro.codec", "null"},
                                     {"snapshot-id", snapshot_id.text},
                                     {"sequence-number", sequence.text},
                                     {"format-version", "2"}};
    avro_container_put(list_schema, metadata, COUNT_OF(metadata), count, buf_span(&records), &bytes);
    parka_status rc = records.failed ? err_memory(err) : buf_status(&bytes, err);
    if (!rc) rc = s->ops->create(s, list_key, buf_span(&bytes), err);
    buf_clear(&records);
    buf_clear(&bytes);
    return rc;
}

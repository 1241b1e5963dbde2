#include "publish/slice/describe.h"

#include "publish/formats.h"
#include "util/encoding/utf8.h"

#define LONGEST_BOUND_BYTES 64
/* Wider tables would spend more on the statistics of each commit than queries gain. Iceberg's own default is alike. */
#define MOST_COLUMNS_WITH_STATS 100

/* ---- Whether a file can be published as it is ---- */

typedef struct {
    const pq_file *parquet;
    pub_formats formats;
    size_t next_leaf;
    bool reuses_names; /* Some name in the table's history has meant two columns. */
} fit_check;

static bool all_widen(pub_formats formats, const col_field *stored, const col_field *wanted) {
    /* Hudi widens a float by way of its text, so 0.1 stays 0.1. Other readers would give 0.10000000149. */
    if (stored->kind == COL_FLOAT) return false;
    PUB_FOR_EACH(id, formats) {
        if (!pub_format_of(id)->widens(stored, wanted)) return false;
    }
    return true;
}

static size_t find_exactly(const col_field *parent, const char *name) {
    size_t found = col_field_find(parent, name);
    return found != COL_ABSENT && !strcmp(parent->children[found].name, name) ? found : COL_ABSENT;
}

/* Whether no reader would take a member that was dropped for one that the table has. */
static bool is_passed_over(fit_check *check, const col_field *member, const col_field *wanted,
                           const col_field *written) {
    check->next_leaf += col_count_leaves(member, 1);
    return !check->reuses_names && col_field_find(wanted, member->name) == COL_ABSENT &&
           col_field_find(written, member->name) == COL_ABSENT;
}

/* Whether the next member may have another name in the file. Delta's readers go by names, and some of Iceberg's look at
 * them too, so no name may have moved to another column. */
static bool is_found_by_id(const fit_check *check) {
    return check->formats == PUB_BIT(PUB_ICEBERG) && !check->reuses_names &&
           pq_file_leaf_facts(check->parquet, check->next_leaf).field_id;
}

/* `own` is the file's field, `wanted` the table's, and `written` the table's under the names of the file's time. */
static bool field_fits(fit_check *check, const col_field *own, const col_field *wanted, const col_field *written) {
    if (!col_is_nested(own)) {
        pq_leaf_facts leaf = pq_file_leaf_facts(check->parquet, check->next_leaf++);
        if (leaf.is_reinterpreted || (leaf.field_id && leaf.field_id != wanted->id)) return false;
        return col_same_type(own, wanted) || (!col_is_nested(wanted) && all_widen(check->formats, own, wanted));
    }
    if (own->kind != wanted->kind) return false;
    if (own->kind == COL_MAP &&
        !field_fits(check, own->children->children, wanted->children->children, written->children->children))
        return false;
    if (col_is_repeated(own)) return field_fits(check, col_item(own), col_item(wanted), col_item(written));

    bool keeps_any = false;
    for (const col_field *member = own->children; member < own->children + own->num_children; member++) {
        size_t at = find_exactly(written, member->name);
        if (at != COL_ABSENT && at >= wanted->num_children) return false; /* Flink's column. */
        if (at == COL_ABSENT) {
            if (!is_passed_over(check, member, wanted, written)) return false;
            continue;
        }
        if (strcmp(wanted->children[at].name, member->name) != 0 && !is_found_by_id(check)) return false;
        if (!field_fits(check, member, &wanted->children[at], &written->children[at])) return false;
        keeps_any = true;
    }
    return keeps_any;
}

bool pub_file_fits(const data_file *file, const pub_schema *schema, pub_formats formats) {
    return field_fits(&(fit_check){file->parquet, formats, 0, schema->reuses_names}, file->own, &schema->stored,
                      file->written);
}

/* ---- Statistics ---- */

static parka_status keep_value(arena *a, span value, pub_value *out, parka_error *err) {
    *out = (pub_value){(const uint8_t *)arena_strndup(a, value.size ? value.at : (const void *)"", value.size),
                       value.size};
    return out->at ? PARKA_OK : err_memory(err);
}

static bool continues_character(uint8_t byte) { return (byte & 0xC0) == 0x80; }

static void cut_lower_bound(pub_value *bound) {
    if (bound->size <= LONGEST_BOUND_BYTES) return;
    bound->size = LONGEST_BOUND_BYTES;
    while (bound->size && continues_character(bound->at[bound->size])) bound->size--;
}

/* Raises the last byte that stays, which keeps UTF-8 whole only for ASCII. `bound` is our own copy. */
static void cut_upper_bound(pub_value *bound) {
    if (bound->size <= LONGEST_BOUND_BYTES) return;
    bound->size = LONGEST_BOUND_BYTES;
    while (bound->size && bound->at[bound->size - 1] >= '~') bound->size--;
    if (bound->size) ((uint8_t *)bound->at)[bound->size - 1]++;
    else bound->at = NULL;
}

/* The statistics of one column, over the row groups so far. */
typedef struct {
    int64_t null_count;
    bool lacks_bounds;
    col_array min, max; /* One row each, or zeroed. */
} column_summary;

static void keep_extreme(col_array *kept, col_array *found, int sign) {
    if (kept->length && sign * col_rows_compare(found, 0, kept, 0) <= 0) return;
    col_clear(kept);
    *kept = col_move(found);
}

static parka_status add_row_group(const data_file *file, size_t row_group, size_t column, column_summary *summary,
                                  parka_error *err) {
    pq_zones zones;
    TRY(data_file_zones(file, row_group, column, false, &zones, err));
    int64_t nulls = zones.count ? zones.null_counts.at[0] : -1;
    summary->null_count = nulls < 0 || summary->null_count < 0 ? -1 : summary->null_count + nulls;

    if (zones.count && !zones.min.null_count && !zones.max.null_count) {
        keep_extreme(&summary->min, &zones.min, -1);
        keep_extreme(&summary->max, &zones.max, 1);
    } else if (nulls != (int64_t)pq_row_group_rows(file->parquet, row_group)) {
        summary->lacks_bounds = true;
    }
    pq_zones_clear(&zones);
    return PARKA_OK;
}

/* The bounds are as the footer has them. */
static parka_status summarize(const data_file *file, const col_field *field, size_t column, arena *a,
                              pub_column_stats *out, parka_error *err) {
    /* Other writers' bounds may pass over a NaN, which readers take for the greatest value. */
    bool is_real = field->kind == COL_FLOAT || field->kind == COL_DOUBLE;
    column_summary summary = {.lacks_bounds = is_real && !pq_file_is_ours(file->parquet)};
    parka_status rc = PARKA_OK;
    *out = (pub_column_stats){.field_id = field->id, .null_count = (int64_t)pq_file_rows(file->parquet)};
    if (data_file_column(file, column) == COL_ABSENT) return PARKA_OK;

    for (size_t i = 0; i < pq_file_groups(file->parquet); i++) TRY_DONE(add_row_group(file, i, column, &summary, err));
    out->null_count = summary.null_count;
    if (summary.lacks_bounds || !summary.min.length) goto done;
    TRY_DONE(keep_value(a, col_value_at(&summary.min, 0), &out->min, err));
    rc = keep_value(a, col_value_at(&summary.max, 0), &out->max, err);
done:
    col_clear(&summary.min);
    col_clear(&summary.max);
    return rc;
}

static void shorten_bounds(const col_field *field, pub_column_stats *stats) {
    if (field->kind == COL_STRING) {
        /* A writer that cut a bound itself may have cut a character. */
        if (utf8_valid_bytes(stats->min) != stats->min.size) stats->min = (pub_value){0};
        if (utf8_valid_bytes(stats->max) != stats->max.size) stats->max = (pub_value){0};
        cut_lower_bound(&stats->min);
        cut_upper_bound(&stats->max);
    }
    /* Some readers take the two bounds only as a pair. */
    if (!stats->min.at || !stats->max.at || MAX(stats->min.size, stats->max.size) > LONGEST_BOUND_BYTES)
        stats->min = stats->max = (pub_value){0};
}

/* ---- Partition values ---- */

/* Compares each row of the range with `*value`, which the file's first row sets. */
static parka_status compare_rows(const data_file *file, const row_range *range, size_t column, arena *a,
                                 pub_value *value, bool *is_single, parka_error *err) {
    col_array batch;
    parka_status rc = col_init_sparse(a->mem, &file->context->schema->full, range->count, &batch, err);
    if (!rc) rc = data_file_read(file, range, &(col_set){1, &column}, NULL, &batch, err);
    for (size_t row = 0; !rc && *is_single && row < range->count; row++) {
        const col_array *values = &batch.children[column];
        bool is_first = !row && !range->row_group_start;
        if (col_is_null(values, row)) *is_single = !value->at;
        else if (is_first) rc = keep_value(a, col_value_at(values, row), value, err);
        else *is_single = value->at && span_equal(*value, col_value_at(values, row));
    }
    col_clear(&batch);
    return rc;
}

/* The value comes from the rows, since a folder's name stands for several values, and may have been shortened. */
static parka_status find_single_value(const data_file *file, const col_field *field, size_t column, arena *a,
                                      pub_value *out, bool *out_is_single, parka_error *err) {
    pub_column_stats stats;
    TRY(summarize(file, field, column, a, &stats, err));
    *out = (pub_value){0};
    *out_is_single = true;
    if (stats.null_count == (int64_t)pq_file_rows(file->parquet)) return PARKA_OK;
    if (!stats.null_count && stats.min.at && span_equal(stats.min, stats.max)) {
        *out = stats.min;
        return PARKA_OK;
    }

    for (row_range range = {0}; *out_is_single && range.row_group < pq_file_groups(file->parquet); range.row_group++) {
        range.count = pq_row_group_rows(file->parquet, range.row_group);
        TRY(compare_rows(file, &range, column, a, out, out_is_single, err));
        range.row_group_start += range.count;
    }
    return PARKA_OK;
}

parka_status pub_file_describe(const data_file *file, const pub_schema *schema, arena *a, pub_file *out,
                               uint64_t *inexact_columns, parka_error *err) {
    const col_field *columns = schema->user.children;
    pub_column_stats *stats;
    pub_value *values;
    TRY(ARENA_NEW(a, stats, MIN(schema->user.num_children, MOST_COLUMNS_WITH_STATS) + 1, err));
    TRY(ARENA_NEW(a, values, schema->num_partition_columns + 1, err));
    out->size_bytes = file->input->size;
    out->num_rows = pq_file_rows(file->parquet);
    out->stats = stats;
    out->partition_values = values;

    for (size_t i = 0; i < schema->user.num_children && out->num_stats < MOST_COLUMNS_WITH_STATS; i++) {
        if (col_is_nested(&columns[i])) continue;
        TRY(summarize(file, &columns[i], META_COUNT + i, a, &stats[out->num_stats], err));
        shorten_bounds(&columns[i], &stats[out->num_stats++]);
    }
    for (size_t i = 0; i < schema->num_partition_columns; i++) {
        size_t column = schema->partition_columns[i];
        bool is_single;
        TRY(find_single_value(file, &columns[column], META_COUNT + column, a, &values[i], &is_single, err));
        /* Delta has no way to spell an empty partition value: it reads as null. */
        if (!is_single || (values[i].at && !values[i].size)) *inexact_columns |= UINT64_C(1) << i;
    }
    return PARKA_OK;
}

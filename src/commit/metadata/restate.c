#include "commit/metadata/restate.h"

#include "column/batch.h"
#include "commit/metadata/column_stats.h"
#include "metadata/layout.h"
#include "metadata/records/stats_values.h"
#include "table/schema/origin.h"

typedef struct {
    arena a;
    tbl_schema before;
    mdt_columns indexed_before;
    mdt_columns gone, fresh; /* Those whose statistics no longer hold, and those that have none that do. */
} restating;

static bool has_statistics(const tbl_state *state) { return mdt_listed(&state->config) & MDT_BIT(MDT_COLUMN_STATS); }

static const mdt_column *find_path(const mdt_columns *columns, const char *path) {
    for (size_t i = 0; i < columns->count; i++) {
        if (!strcmp(columns->at[i].path, path)) return &columns->at[i];
    }
    return NULL;
}

/* Whether `path` leads to the same place in the new schema as it does in `written`, that schema under the old names. */
static bool keeps_name(const col_field *after, const col_field *written, const char *path) {
    const col_field *now = col_field_at_path(after, path, NULL), *then = col_field_at_path(written, path, NULL);
    if (after == written || !now || !then) return now && then;

    size_t now_top, then_top;
    col_field_at_path(after, path, &now_top);
    col_field_at_path(written, path, &then_top);
    const char *dot = strchr(path, '.');
    return now_top == then_top && (!dot || keeps_name(&after->children[now_top], &written->children[now_top], dot + 1));
}

/* Spark compares bounds of an int with a long, and of a decimal with a longer one, as it does after a write. */
static bool bounds_still_serve(const col_field *before, const col_field *after) {
    if (before->kind == COL_DECIMAL) return after->kind == COL_DECIMAL && before->scale == after->scale;
    return col_same_type(before, after) || (before->kind == COL_INT32 && after->kind == COL_INT64);
}

static parka_status load_before(const read_context *basis, restating *out, parka_error *err) {
    *out = (restating){.a.mem = basis->env->mem};
    TRY(schema_load(basis->state, TL_NOW, &out->a, &out->before, err));
    return mdt_columns_load(basis->state, &out->before, &out->a, &out->indexed_before, err);
}

static parka_status sort_columns(const read_context *basis, restating *r, parka_error *err) {
    const tbl_schema *after = basis->schema;
    const col_field *written;
    mdt_columns indexed;
    TRY(schema_as_in(after, &r->before, &r->a, &written, err));
    TRY(mdt_columns_load(basis->state, after, &r->a, &indexed, err));
    r->gone = r->fresh = (mdt_columns){.typed = indexed.typed, .replaces = true};
    TRY(ARENA_NEW(&r->a, r->gone.at, r->indexed_before.count + 1, err));
    TRY(ARENA_NEW(&r->a, r->fresh.at, indexed.count + 1, err));

    for (const mdt_column *now = indexed.at; now < indexed.at + indexed.count; now++) {
        const mdt_column *old = find_path(&r->indexed_before, now->path);
        bool stays = old && keeps_name(&after->full, written, now->path) && bounds_still_serve(old->field, now->field);
        if (!stays) r->fresh.at[r->fresh.count++] = *now;
    }
    for (size_t i = 0; i < r->indexed_before.count; i++) {
        if (!find_path(&indexed, r->indexed_before.at[i].path)) r->gone.at[r->gone.count++] = r->indexed_before.at[i];
    }
    return PARKA_OK;
}

static parka_status check_can_replace(const tbl_state *state, const restating *r, parka_error *err) {
    for (size_t i = 0; !tbl_has_index_definitions(&state->config) && i < r->fresh.count; i++) {
        if (!find_path(&r->indexed_before, r->fresh.at[i].path)) continue;
        return err_set(err, PARKA_UNSUPPORTED,
                       "a table of version %d cannot replace the statistics of column '%s'; remove them with `parka "
                       "index drop`, and build them again after the change",
                       state->config.version, r->fresh.at[i].path);
    }
    return PARKA_OK;
}

parka_status restate_is_needed(const read_context *basis, bool *out, parka_error *err) {
    restating r;
    *out = false;
    if (!has_statistics(basis->state)) return PARKA_OK;

    parka_status rc = load_before(basis, &r, err);
    if (!rc) rc = sort_columns(basis, &r, err);
    if (!rc) rc = check_can_replace(basis->state, &r, err);
    *out = !rc && (r.gone.count || r.fresh.count || !col_same_type(&r.before.user, &basis->schema->user));
    arena_clear(&r.a);
    return rc;
}

/* A column that is added among others counts too, or the definition would no longer look like Hudi's default. */
static bool is_to_be_defined(const restating *r, const col_field *tagged, size_t at, size_t last_defined) {
    const col_field *column = &tagged->children[at];
    size_t old = origin_find(&r->before.user, column);
    if (col_field_find(&r->before.user, column->name) != COL_ABSENT) return false;
    if (!mdt_stats_cover(column, r->indexed_before.typed)) return false;
    if (old == COL_ABSENT) return at < last_defined;

    const mdt_column *was = find_path(&r->indexed_before, r->before.user.children[old].name);
    return was && was->defined;
}

static parka_status define_new_names(const tbl_state *state, restating *r, const col_field *tagged, parka_error *err) {
    mdt_columns named = {.typed = r->indexed_before.typed};
    size_t last_defined = 0;
    TRY(ARENA_NEW(&r->a, named.at, r->indexed_before.count + tagged->num_children, err));
    for (size_t i = 0; i < r->indexed_before.count; i++) {
        if (r->indexed_before.at[i].defined) named.at[named.count++] = r->indexed_before.at[i];
    }
    for (size_t i = 0; i < tagged->num_children; i++) {
        size_t old = origin_find(&r->before.user, &tagged->children[i]);
        if (old != COL_ABSENT && find_path(&named, r->before.user.children[old].name)) last_defined = i;
    }

    size_t known = named.count;
    for (size_t i = 0; i < tagged->num_children; i++) {
        if (is_to_be_defined(r, tagged, i, last_defined)) named.at[named.count++].path = tagged->children[i].name;
    }
    return named.count == known ? PARKA_OK : mdt_define(state, MDT_BIT(MDT_COLUMN_STATS), &named, err);
}

parka_status restate_define(const read_context *basis, const col_field *tagged, parka_error *err) {
    restating r;
    if (!has_statistics(basis->state) || !tbl_has_index_definitions(&basis->state->config)) return PARKA_OK;
    parka_status rc = load_before(basis, &r, err);
    if (!rc) rc = define_new_names(basis->state, &r, tagged, err);
    arena_clear(&r.a);
    return rc;
}

static parka_status add_edits(const read_context *basis, restating *r, mdt_edits *of_files, mdt_edits *of_partitions,
                              parka_error *err) {
    tbl_view view;
    mdt_files files;
    partition_summaries summaries;
    TRY(view_load_listed(basis->state, NULL, &r->a, &view, err));
    TRY(mdt_files_of_view(&view, &r->a, &files, err));
    if (of_files) TRY(column_stats_delete(&r->gone, &files, r->a.mem, of_files, err));
    for (size_t i = 0; of_partitions && i < files.count; i = mdt_files_partition_end(&files, i)) {
        partition_summary none = {files.at[i].partition, NULL};
        TRY(column_stats_add_summaries(&r->gone, &(partition_summaries){1, &none}, r->a.mem, of_partitions, err));
    }
    if (!r->fresh.count) return PARKA_OK;

    TRY(column_stats_gather(basis, &r->fresh, &files, of_files, &r->a, &summaries, err));
    return of_partitions ? column_stats_add_summaries(&r->fresh, &summaries, r->a.mem, of_partitions, err) : PARKA_OK;
}

parka_status restate_statistics(const read_context *basis, mdt_edits *of_files, mdt_edits *of_partitions,
                                parka_error *err) {
    restating r;
    parka_status rc = load_before(basis, &r, err);
    if (!rc) rc = sort_columns(basis, &r, err);
    if (!rc && (r.gone.count || r.fresh.count)) rc = add_edits(basis, &r, of_files, of_partitions, err);
    arena_clear(&r.a);
    return rc;
}

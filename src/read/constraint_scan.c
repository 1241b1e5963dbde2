#include "read/constraint_scan.h"

#include <xxhash.h>

#include "read/stream.h"
#include "table/config/features.h"

static uint64_t hash_text(uint64_t seed, const char *text) { return XXH3_64bits_withSeed(text, strlen(text), seed); }

/* Equal hashes mean the same rows, since a file never changes, and its commit decides whether it is in the slice. */
static uint64_t hash_slice(const tbl_state *state, const view_slice *slice, uint64_t schema_hash) {
    uint64_t hash = hash_text(schema_hash, slice->group->partition);
    if (slice->base) hash = hash_text(hash, slice->base->name);
    for (size_t i = 0; i < slice->num_logs; i++) hash = hash_text(hash, slice->logs[i]->name);

    /* Before version 8 Spark appends to logs. */
    const tl_instant *latest = tl_latest_write(&state->timeline, TL_NOW);
    return slice->num_logs && latest && tbl_logs_name_slices(&state->config) ? hash_text(hash, latest->requested)
                                                                             : hash;
}

static int order_hashes(const void *a, const void *b) { return ORDER(*(const uint64_t *)a, *(const uint64_t *)b); }

static text_list naming_fields(const tbl_config *config) {
    static const char *generated_key[] = {"_hoodie_record_key"};
    return config->key_fields.count || !config->has_meta_columns ? config->key_fields : (text_list){1, generated_key};
}

static parka_status choose_columns(const constraint_scan *scan, const tbl_state *state, arena *a, text_list *out,
                                   parka_error *err) {
    tbl_schema schema;
    tbl_constraints constraints;
    col_set used;
    TRY(schema_load(state, scan->as_of, a, &schema, err));
    TRY(constraints_bind(scan->constraints, &schema.user, a, &constraints, err));
    TRY(col_set_init(a, schema.stored.num_children, &used, err));

    col_set_add_paths(&used, &schema.stored, naming_fields(&state->config));
    for (size_t i = 0, count; i < constraints.count; i++) {
        const check_column *columns = check_named_columns(constraints.at[i].condition, &count);
        for (size_t j = 0; j < count; j++) col_set_add(&used, META_COUNT + columns[j].path[0]);
    }
    if (!used.count) col_set_add(&used, META_COUNT);

    TRY(ARENA_NEW(a, out->at, used.count, err));
    for (out->count = 0; out->count < used.count; out->count++)
        out->at[out->count] = schema.stored.children[used.at[out->count]].name;
    return PARKA_OK;
}

/* After a rename or a change of type the same files may give other values. */
static uint64_t hash_schema(const read_plan *plan) {
    char type[COL_TYPE_TEXT_SIZE];
    const col_field *columns = &plan->shape.schema;
    uint64_t hash = plan->schema.history ? (uint64_t)plan->schema.history->current->from : 0;
    for (size_t i = 0; i < columns->num_children; i++)
        hash = hash_text(hash, col_type_text(&columns->children[i], type));
    return hash;
}

/* Plans the slices that have not passed yet. The caller clears `out` even after a failure. */
static parka_status plan_rest(constraint_scan *scan, tbl_state *state, read_plan *out, parka_error *err) {
    arena a = {.mem = state->env->mem};
    text_list columns;
    read_query query = {.end = scan->as_of.time, .by_completion = scan->as_of.by_completion, .columns = &columns};
    parka_status rc = choose_columns(scan, state, &a, &columns, err);
    if (!rc) rc = plan_make(state, &query, out, err);
    arena_clear(&a);
    if (rc || !scan->passed.count) return rc;

    uint64_t schema_hash = hash_schema(out);
    size_t kept = 0;
    sort_items(scan->passed.at, scan->passed.count, sizeof *scan->passed.at, order_hashes);
    for (size_t i = 0; i < out->splits.count; i++) {
        uint64_t hash = hash_slice(state, &out->splits.at[i].after, schema_hash);
        if (!bsearch(&hash, scan->passed.at, scan->passed.count, sizeof hash, order_hashes))
            out->splits.at[kept++] = out->splits.at[i];
    }
    out->splits.count = kept;
    return PARKA_OK;
}

static parka_status check_batch(const constraint_scan *scan, const tbl_state *state, tbl_constraints constraints,
                                const col_array *rows, parka_error *err) {
    broken_row broken = {.rows = rows, .key_fields = naming_fields(&state->config)};
    uint8_t *outcomes;
    parka_status rc = MEM_NEW(state->env->mem, outcomes, rows->length, err);

    for (; !rc && broken.number < constraints.count; broken.number++) {
        broken.constraint = &constraints.at[broken.number];
        rc = check_evaluate(broken.constraint->condition, state->env->mem, rows, outcomes, err);
        for (broken.row = 0; !rc && broken.row < rows->length; broken.row++) {
            if ((broken.outcome = outcomes[broken.row]) < CHECK_FALSE) continue;
            rc = scan->on_broken
                     ? scan->on_broken(scan->context, &broken, err)
                     : constraint_refuse(broken.constraint, rows, broken.row, broken.outcome, broken.key_fields, err);
        }
    }
    mem_free(outcomes);
    return rc;
}

static parka_status check_stream(const constraint_scan *scan, read_plan *plan, col_source *source, parka_error *err) {
    tbl_constraints constraints;
    arena a = {.mem = plan->a.mem};
    parka_status rc = constraints_bind(scan->constraints, source->schema, &a, &constraints, err);

    for (bool has_more = true; !rc && has_more;) {
        col_array rows = {0};
        rc = source->next(source, &rows, err);
        has_more = rows.length;
        if (!rc && has_more) rc = check_batch(scan, plan->state, constraints, &rows, err);
        if (!rc && scan->progress) {
            scan->progress->rows += rows.length;
            rc = progress_poll(scan->progress, err);
        }
        col_clear(&rows);
    }
    arena_clear(&a);
    return rc;
}

parka_status constraint_scan_run(constraint_scan *scan, tbl_state *state, parka_error *err) {
    read_plan plan = {0};
    col_source *source = NULL;
    parka_status rc;
    TRY_DONE(plan_rest(scan, state, &plan, err));
    TRY_DONE(read_stream_open(&plan, NULL, NULL, NULL, &source, err));
    TRY_DONE(check_stream(scan, &plan, source, err));

    uint64_t schema_hash = hash_schema(&plan);
    for (size_t i = 0; i < plan.splits.count; i++)
        VEC_PUSH(&scan->passed, hash_slice(state, &plan.splits.at[i].after, schema_hash));
    rc = VEC_STATUS(&scan->passed, err);
done:
    col_source_free(source);
    plan_clear(&plan);
    return rc;
}

parka_status constraint_scan_has_work(constraint_scan *scan, tbl_state *state, bool *out, parka_error *err) {
    read_plan plan = {0};
    parka_status rc = plan_rest(scan, state, &plan, err);
    *out = plan.splits.count;
    plan_clear(&plan);
    return rc;
}

parka_status constraint_scan_past(tbl_state *state, tl_as_of as_of, parka_error *err) {
    if (!constraints_exist(&state->config.props)) return PARKA_OK;
    constraint_scan scan = {.constraints = &state->config.props, .as_of = as_of, .passed.mem = state->env->mem};
    parka_status rc = constraint_scan_run(&scan, state, err);
    VEC_CLEAR(&scan.passed);
    return rc == PARKA_BAD_INPUT ? err_wrap(err, rc, "the table as it was then needs a constraint dropped first") : rc;
}

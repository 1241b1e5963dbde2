#include "write/stage/constraints.h"

#include "read/slice/merge.h"
#include "write/stage/convert.h"
#include "write/tag/partial_update.h"

/* A repair only moves rows, and must not lose those that another engine wrote. */
static bool is_exempt(const staged_input *staged) {
    return staged->options.mode == PARKA_DELETE_KEYS || staged->reloads;
}

parka_status stage_bind_constraints(staged_input *staged, parka_error *err) {
    write_target *target = staged->target;
    if (is_exempt(staged)) return PARKA_OK;
    if (target->table->redefines)
        return constraints_bind(&target->table->options, &staged->row, &target->a, &staged->constraints, err);

    parka_status rc =
        constraints_bind(&target->first_state->config.props, &staged->row, &target->a, &staged->constraints, err);
    if (rc != PARKA_BAD_INPUT) return rc;
    return err_wrap(err, PARKA_SCHEMA_MISMATCH, "the columns no longer fit a constraint, so drop that first");
}

static bool reads_lacking_column(const staged_input *staged, const tbl_constraint *constraint) {
    size_t count;
    const check_column *columns = check_named_columns(constraint->condition, &count);
    for (size_t i = 0; i < count; i++) {
        if (partial_upsert_lacks(staged, columns[i].path[0])) return true;
    }
    return false;
}

bool stage_constraints_need_stored_values(const staged_input *staged) {
    for (size_t i = 0; i < staged->constraints.count; i++) {
        if (reads_lacking_column(staged, &staged->constraints.at[i])) return true;
    }
    return false;
}

/* Unmarks in `judged` the rows that withhold a value which the condition reads. */
static void unmark_incomplete(const staged_input *staged, const tbl_constraint *constraint, const col_array *rows,
                              uint8_t *judged) {
    size_t count;
    const check_column *columns = check_named_columns(constraint->condition, &count);
    for (size_t i = 0; i < count; i++)
        merge_unmark_withheld(staged->target->keys.config, &rows->children[columns[i].path[0]], judged);
}

static parka_status check_rows(const staged_input *staged, const col_array *rows, bool are_whole, size_t *bad_row,
                               parka_error *err) {
    const write_target *target = staged->target;
    const uint8_t *deletes = staged_flags(staged, rows);
    size_t count = rows->length;
    uint8_t *outcomes;
    if (!staged->constraints.count || !count) return PARKA_OK;
    TRY(MEM_NEW(target->env->mem, outcomes, 2 * count, err));
    uint8_t *judged = outcomes + count;
    parka_status rc = PARKA_OK;

    for (size_t i = 0; !rc && i < staged->constraints.count; i++) {
        const tbl_constraint *constraint = &staged->constraints.at[i];
        if (!are_whole && reads_lacking_column(staged, constraint)) continue;
        memset(judged, 1, count);
        if (!are_whole) unmark_incomplete(staged, constraint, rows, judged);
        rc = check_evaluate(constraint->condition, target->env->mem, rows, outcomes, err);

        for (size_t row = 0; !rc && row < count; row++) {
            if (outcomes[row] < CHECK_FALSE || !judged[row] || (deletes && deletes[row])) continue;
            *bad_row = row;
            rc = constraint_refuse(constraint, rows, row, outcomes[row], target->keys.config->key_fields, err);
        }
    }
    mem_free(outcomes);
    return rc;
}

parka_status stage_check_constraints(const staged_input *staged, const col_array *rows, size_t *bad_row,
                                     parka_error *err) {
    return check_rows(staged, rows, !partial_update_is_needed(staged), bad_row, err);
}

parka_status stage_check_merged_rows(const staged_input *staged, const col_array *rows, parka_error *err) {
    size_t bad_row;
    parka_status rc = check_rows(staged, rows, true, &bad_row, err);
    return rc == PARKA_BAD_INPUT ? err_wrap(err, rc, "after the partial update") : rc;
}

bool stage_missed_constraints(const staged_input *staged, const tbl_state *fresh) {
    const write_target *target = staged->target;
    if (is_exempt(staged) || target->table->redefines) return false;
    return constraints_were_added(&target->first_state->config.props, &fresh->config.props);
}

#include "service/stranded_indexes.h"

#include "column/batch.h"
#include "commit/metadata/build.h"
#include "metadata/definitions.h"
#include "metadata/records/secondary.h"

static bool is_stranded(const mdt_definition *index, const tbl_schema *now, const tbl_schema *then) {
    const col_field *present = col_field_at_path(&now->full, index->column, NULL);
    const col_field *past = col_field_at_path(&then->full, index->column, NULL);
    if (!past) return true;
    return present && !past->untyped && !col_same_type(past, present) && !mdt_secondary_formats_alike(past, present);
}

parka_status stranded_indexes_drop(service_run *run, const tbl_state *state, tl_as_of as_of, arena *a,
                                   bool *out_dropped, parka_error *err) {
    const char *names[MDT_MOST_INDEXES];
    service_step step = {.service = "drop_index", .indexes.at = names};
    mdt_definitions named;
    tbl_schema now, then;
    *out_dropped = false;
    if (!(mdt_listed(&state->config) & MDT_NAMED)) return PARKA_OK;

    TRY(mdt_definitions_of_listed(state, MDT_NAMED, a, &named, err));
    TRY(schema_load(state, TL_NOW, a, &now, err));
    TRY(schema_load(state, as_of, a, &then, err));
    for (size_t i = 0; then.user.num_children && i < named.count; i++) {
        if (is_stranded(&named.at[i], &now, &then)) names[step.indexes.count++] = named.at[i].name;
    }
    if (!step.indexes.count) return PARKA_OK;

    TRY(service_report(run, &step, err));
    if (run->options.dry_run) return PARKA_OK;
    *out_dropped = true;
    TRY(mdt_undefine(state, step.indexes, MDT_NAMED, err));
    return mdt_build_drop(state, step.indexes, err);
}

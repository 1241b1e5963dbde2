#include "write/apply/edits.h"

parka_status edits_visit(const write_file_group *file_group, edits_fn *fn, void *context, parka_error *err) {
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < file_group->num_spools; i++) {
        spool_reader reader = {.from = &file_group->edits[i]};
        const col_array *edits;
        do rc = spool_next(&reader, &edits, err);
        while (!rc && edits && !(rc = fn(context, edits, err)));
        spool_reader_clear(&reader);
    }
    return rc;
}

parka_status edits_append_puts(const staged_input *staged, const col_array *edits, col_array *out, parka_error *err) {
    const uint32_t *kinds = edits_column(edits, EDIT_KIND);
    if (!out->field) TRY(col_init(staged->target->env->mem, &staged->row, out, err));
    uint32_t *rows = mem_alloc(staged->target->env->mem, edits->length * sizeof *rows);
    if (!rows) return err_memory(err);

    size_t count = 0;
    for (size_t row = 0; row < edits->length; row++) {
        rows[count] = (uint32_t)row;
        count += kinds[row] == EDIT_PUT;
    }
    parka_status rc = count == edits->length ? col_append_range(out, edits, 0, count, err)
                                             : col_append_taken(out, edits, rows, count, err);
    mem_free(rows);
    return rc;
}

/* parka_difference: compares two streams of rows. */
#include "column/difference.h"

#include "api/arguments.h"
#include "column/arrow/arrow.h"
#include "column/cast/cast.h"
#include "table/config/options.h"
#include "table/schema/schema.h"
#include "util/budget.h"

#define LEAST_BATCH_BYTES ((uint64_t)256 << 10)
#define MOST_BATCH_BYTES ((uint64_t)32 << 20)

/* The result, together with what holds its rows. */
typedef struct {
    col_source source;
    arena a;
    spill_area spill;
    col_field schema;
    row_difference difference;
    col_source *rows;
} owned_difference;

static parka_status owned_next(col_source *source, col_array *batch, parka_error *err) {
    col_source *rows = ((owned_difference *)source)->rows;
    return rows->next(rows, batch, err);
}

static void owned_free(col_source *source) {
    owned_difference *self = (owned_difference *)source;
    col_source_free(self->rows);
    difference_clear(&self->difference);
    spill_clear(&self->spill);
    arena_clear(&self->a);
    mem_free(self);
}

static const char *spill_folder_of(const parka_open_options *options) {
    for (size_t i = 0; options->options && i < options->num_options; i++) {
        if (text_equal(options->options[i].key, SPILL_FOLDER)) return options->options[i].value;
    }
    return NULL;
}

static parka_status choose_schema(owned_difference *self, const col_field *before, const col_field *after,
                                  parka_error *err) {
    col_field common = *after, stored;
    if (!col_same_type(before, after)) {
        TRY(col_field_for_table(&self->a, before, &stored, err));
        TRY(col_field_widen(&self->a, &stored, after, &common, err));
    }

    TRY(col_field_copy(&self->a, &common, &self->schema, err));
    for (size_t i = 0; i < self->schema.num_children; i++) self->schema.children[i].nullable = true;
    if (col_field_find(&self->schema, DELETED_FLAG) == COL_ABSENT) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "rows with the column " DELETED_FLAG " cannot be compared");
}

static parka_status compare(owned_difference *self, col_source *before, col_source *after, text_list key,
                            parka_error *err) {
    row_difference *difference = &self->difference;
    *difference = (row_difference){.spill = &self->spill, .schema = &self->schema};
    TRY(choose_schema(self, before->schema, after->schema, err));
    for (size_t i = 0; i < key.count; i++) {
        API_REQUIRE(key.at && key.at[i], err);
        if (!col_field_at_path(&self->schema, key.at[i], NULL))
            return err_set(err, PARKA_BAD_INPUT, "the rows lack the key column '%s'", key.at[i]);
    }

    TRY(col_set_init(&self->a, self->schema.num_children, &difference->key, err));
    col_set_add_paths(&difference->key, &self->schema, key);
    TRY(difference_compute(difference, before, after, err));
    return difference_open(difference, DELETED_FLAG, NULL, &self->a, &self->rows, err);
}

static parka_status open_difference(mem_pool *mem, struct ArrowArrayStream *before, struct ArrowArrayStream *after,
                                    text_list key, const parka_open_options *options, struct ArrowArrayStream *out,
                                    parka_error *err) {
    size_t batch_bytes = (size_t)MIN(MAX(budget_batch(mem, 2), LEAST_BATCH_BYTES), MOST_BATCH_BYTES);
    col_source *old_rows = NULL, *new_rows = NULL;
    owned_difference *self;
    TRY(MEM_NEW(mem, self, 1, err));
    self->a.mem = mem;
    spill_init(&self->spill, mem, spill_folder_of(options), batch_bytes);

    parka_status rc = col_source_import(mem, before, batch_bytes, &old_rows, err);
    if (!rc) rc = col_source_import(mem, after, batch_bytes, &new_rows, err);
    if (!rc) rc = compare(self, old_rows, new_rows, key, err);
    col_source_free(old_rows);
    col_source_free(new_rows);
    if (rc) {
        owned_free(&self->source);
        return rc;
    }

    self->source = (col_source){.schema = self->rows->schema, .next = owned_next, .free = owned_free};
    return col_source_export(mem, &self->source, out, err);
}

parka_status parka_difference(struct ArrowArrayStream *before, struct ArrowArrayStream *after, const char *const *key,
                              size_t num_key, const parka_open_options *options, struct ArrowArrayStream *out,
                              parka_error *err) {
    parka_open_options taken;
    mem_pool *mem = NULL;
    parka_status rc =
        out ? api_read_options(options, &taken, err) : err_set(err, PARKA_BAD_INPUT, "the argument 'out' is NULL");
    if (out) *out = (struct ArrowArrayStream){0};
    if (!rc && !(mem = mem_pool_new(taken.memory_limit_bytes))) rc = err_memory(err);
    if (mem) {
        rc = open_difference(mem, before, after, (text_list){num_key, (const char **)key}, &taken, out, err);
        mem_pool_release(mem);
    }

    if (before && before->release) before->release(before);
    if (after && after->release) after->release(after);
    return rc;
}

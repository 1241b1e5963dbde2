/* The public functions that read input files without writing them to a table, as SQL's file functions do. */
#include "input/files.h"

#include "api/arguments.h"
#include "column/arrow/arrow.h"
#include "column/names.h"
#include "table/schema/schema.h"

/* A source together with the threads that it runs on. */
typedef struct {
    col_source source;
    col_source *files;
    thread_pool *pool;
    notice_list notices;
    arena memory; /* Holds the schema that the files are read as. */
} owned_files;

static parka_status owned_next(col_source *source, col_array *batch, parka_error *err) {
    col_source *files = ((owned_files *)source)->files;
    return files->next(files, batch, err);
}

static void owned_free(col_source *source) {
    owned_files *self = (owned_files *)source;
    col_source_free(self->files);
    notice_deliver(&self->notices, NULL, NULL);
    pool_free(self->pool);
    arena_clear(&self->memory);
    mem_free(self);
}

static parka_status copy_columns(const tbl_state *state, arena *a, col_field *out, parka_error *err) {
    tbl_schema schema;
    TRY(schema_load(state, TL_NOW, a, &schema, err));
    return col_field_copy(a, &schema.user, out, err);
}

parka_status parka_table_match_names(parka_table *table, const char *const *names, size_t num_names,
                                     size_t *out_columns, parka_error *err) {
    API_REQUIRE(table, err);
    if (!num_names) return PARKA_OK;
    API_REQUIRE(names, err);
    API_REQUIRE(out_columns, err);
    for (size_t i = 0; i < num_names; i++) {
        API_REQUIRE(names[i], err);
        out_columns[i] = COL_ABSENT;
    }

    arena a = {.mem = table->env.mem};
    col_field columns;
    name_table known;
    tbl_state *state = NULL;
    parka_status rc;

    TRY_DONE(tbl_state_load(table, false, &state, err));
    TRY_DONE(copy_columns(state, &a, &columns, err));
    TRY_DONE(name_table_init(&a, &columns, &known, err));
    TRY_DONE(name_table_bind(&known, names, num_names, out_columns, err));
    for (size_t i = 0; i < num_names; i++) {
        if (out_columns[i] >= columns.num_children) out_columns[i] = SIZE_MAX;
    }
done:
    tbl_state_release(state);
    arena_clear(&a);
    return rc;
}

static parka_status add_field(arena *a, const char *name, text_list *fields, parka_error *err) {
    fields->at[fields->count] = arena_strdup(a, name);
    return fields->at[fields->count++] ? PARKA_OK : err_memory(err);
}

/* The files are read as for a table that has the types of the columns that are used, under the files' own names. */
static parka_status request_uses(arena *a, const tbl_state *table, const parka_column_use *uses, size_t num_uses,
                                 files_request *request, parka_error *err) {
    API_REQUIRE(uses, err);
    col_field columns = {0}, *known;
    TRY(ARENA_NEW(a, known, num_uses + 1, err));
    TRY(ARENA_NEW(a, request->key_fields.at, num_uses, err));
    TRY(ARENA_NEW(a, request->partition_fields.at, num_uses, err));
    TRY(ARENA_NEW(a, request->ordering_fields.at, num_uses, err));
    *known = (col_field){.name = "", .kind = COL_STRUCT, .num_children = num_uses, .children = known + 1};
    if (table) TRY(copy_columns(table, a, &columns, err));

    for (size_t i = 0; i < num_uses; i++) {
        const parka_column_use *use = &uses[i];
        API_REQUIRE(use->name && use->original_name, err);
        if (!table) {
            TRY(add_field(a, use->name, &request->key_fields, err));
            continue;
        }
        API_REQUIRE(use->table_column, err);
        size_t found = col_field_find(&columns, use->table_column);
        if (found == COL_ABSENT)
            return err_set(err, PARKA_BAD_INPUT, "the table has no column '%s'", use->table_column);
        col_field renamed = columns.children[found];
        renamed.name = use->name;
        renamed.original_name = strcmp(use->name, use->original_name) ? use->original_name : NULL;
        TRY(col_field_copy(a, &renamed, &known->children[i], err));
        if (text_list_has(table->config.partition_fields, use->table_column))
            TRY(add_field(a, use->name, &request->partition_fields, err));
        if (text_list_has(table->config.ordering_fields, use->table_column))
            TRY(add_field(a, use->name, &request->ordering_fields, err));
    }
    request->table_schema = table ? known : NULL;
    request->only_named = table != NULL;
    return PARKA_OK;
}

parka_status parka_files_read(const parka_input *input, const parka_open_options *options, struct ArrowArrayStream *out,
                              parka_error *err) {
    return parka_files_read_for(NULL, NULL, 0, input, options, out, err);
}

parka_status parka_files_read_for(parka_table *table, const parka_column_use *uses, size_t num_uses,
                                  const parka_input *input, const parka_open_options *options,
                                  struct ArrowArrayStream *out, parka_error *err) {
    API_REQUIRE(out, err);
    *out = (struct ArrowArrayStream){0};
    if (input && input->stream) {
        if (input->stream->release) input->stream->release(input->stream);
        return err_set(err, PARKA_BAD_INPUT, "parka_files_read takes paths, not a stream");
    }

    parka_input taken;
    parka_open_options open_options;
    TRY(api_read_options(input, &taken, err));
    TRY(api_read_options(options, &open_options, err));
    mem_pool *mem = mem_pool_new(open_options.memory_limit_bytes);
    if (!mem) return err_memory(err);

    owned_files *self = NULL;
    tbl_state *state = NULL;
    parka_status rc;
    TRY_DONE(MEM_NEW(mem, self, 1, err));
    self->memory.mem = mem;
    TRY_DONE(pool_new(mem, open_options.threads, &self->pool, err));

    store_options storage = {open_options.num_storage_options, open_options.storage_options};
    self->notices = NOTICE_LIST_INIT(mem);
    files_request request = {.storage = storage, .notices = &self->notices};
    if (table) TRY_DONE(tbl_state_load(table, false, &state, err));
    if (num_uses) TRY_DONE(request_uses(&self->memory, state, uses, num_uses, &request, err));
    rc = files_open(mem, self->pool, &taken, &request, &self->files, err);
    notice_deliver(&self->notices, taken.on_notice, taken.notice_data);
    if (rc) goto done;

    self->source = (col_source){.schema = self->files->schema, .next = owned_next, .free = owned_free};
    rc = col_source_export(mem, &self->source, out, err);
    self = NULL;
done:
    tbl_state_release(state);
    if (self) owned_free(&self->source);
    mem_pool_release(mem);
    return rc;
}

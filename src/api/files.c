#include "ingest/files.h"

#include "api/arguments.h"
#include "column/arrow.h"

/* A source together with the threads that it runs on. */
typedef struct {
    col_source source;
    col_source *files;
    thread_pool *pool;
    notice_list notices;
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
    mem_free(self);
}

parka_status parka_files_read(const parka_input *input, const parka_open_options *options, struct ArrowArrayStream *out,
                              parka_error *err) {
    API_REQUIRE(out, err);
    *out = (struct ArrowArrayStream){0};
    if (input && input->stream) {
        if (input->stream->release) input->stream->release(input->stream);
        return err_set(err, PARKA_BAD_INPUT, "parka_files_read takes paths, not a stream");
    }
    parka_input taken = {0};
    if (input) TRY(api_take_input(input, &taken, err));
    if (options) TRY(api_check_version(options->version, "parka_open_options", err));
    mem_pool *mem = mem_pool_new(options ? options->memory_limit_bytes : 0);
    if (!mem) return err_memory(err);
    owned_files *self = NULL;
    parka_status rc;
    TRY_DONE(MEM_NEW(mem, self, 1, err));
    TRY_DONE(pool_new(mem, options ? options->threads : 0, &self->pool, err));
    store_options storage = {options ? options->num_storage_options : 0, options ? options->storage_options : NULL};
    self->notices = NOTICE_LIST_INIT(mem);
    files_request request = {.storage = storage, .notices = &self->notices};
    rc = files_open(mem, self->pool, &taken, &request, &self->files, err);
    notice_deliver(&self->notices, taken.on_notice, taken.notice_data);
    if (rc) goto done;

    self->source = (col_source){.schema = self->files->schema, .next = owned_next, .free = owned_free};
    rc = col_source_export(mem, &self->source, out, err);
    self = NULL;
done:
    if (self) owned_free(&self->source);
    mem_pool_release(mem);
    return rc;
}

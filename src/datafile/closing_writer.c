#include "datafile/closing_writer.h"

#include "datafile/base_writer.h"
#include "index/bucket.h"

static parka_status write_one(void *self, size_t index, parka_error *err) {
    write_target *target = self;
    const tl_file_group_id *id = &target->commit.replaced.at[index];
    base_file *file;

    /* Spark refuses to write to a partition in which it sees two file groups of one bucket. */
    if (bucket_of_file(id->file_id) != BUCKET_NONE) return PARKA_OK;

    TRY(base_file_open_closing(target, id, &file, err));
    parka_status rc = base_file_finish(file, err);
    base_file_free(file);
    return rc ? rc : progress_poll(&target->progress, err);
}

parka_status closing_files_write(write_target *target, parka_error *err) {
    TRY(txn_remove_closing_files(target->txn, err));
    return pool_for(target->env->pool, target->commit.replaced.count, write_one, target, err);
}

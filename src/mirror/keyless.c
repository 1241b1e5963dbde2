#include "mirror/keyless.h"

#include "datafile/rolling_writer.h"
#include "mirror/gaps.h"
#include "mirror/row_hash.h"
#include "mirror/stored_rows.h"

#define BYTES_PER_DELETE 256 /* Of its hash, its counts, and the key of the row that it finds, with room to grow. */

typedef struct {
    write_steps steps; /* First, so that a step finds the rest through its job. */
    table_changes *changes;
    const table_definition *definition;
    tbl_state *state;

    keymap identities; /* The hashes of those that are deleted. */
    vec_u32 deletes;   /* For each: how many rows are still to go. */
    uint64_t num_deletes;

    col_source stored; /* Gives `stored_keys`, once. */
    col_field stored_columns[2], stored_schema;
    col_array stored_keys; /* The record keys and partition paths of the stored rows that go. */
} keyless_write;

static parka_status count_batch(keyless_write *w, const col_array *rows, parka_error *err) {
    col_array hashes = {0};
    uint32_t *numbers = NULL;
    parka_status rc;
    TRY_DONE(row_hash_batch(w->definition, &w->definition->identity, rows, &hashes, err));
    TRY_DONE(col_retain(&hashes, changes_deleted(rows), err));
    TRY_DONE(MEM_NEW(col_mem(rows), numbers, hashes.length + 1, err));
    TRY_DONE(keymap_add(&w->identities, &hashes, numbers, err));

    for (size_t i = 0; i < hashes.length; i++) {
        if (numbers[i] == w->deletes.count) VEC_PUSH(&w->deletes, 0);
        TRY_DONE(VEC_STATUS(&w->deletes, err));
        w->deletes.at[numbers[i]]++;
    }
    w->num_deletes += hashes.length;
    rc = changes_check_room(w->changes, w->num_deletes, BYTES_PER_DELETE, err);
done:
    mem_free(numbers);
    col_clear(&hashes);
    return rc;
}

static parka_status count_deletes(keyless_write *w, parka_error *err) {
    parka_status rc = changes_rewind(w->changes, err);
    for (bool more = true; !rc && more;) {
        change_batch batch = {0};
        rc = changes_next(w->changes, &batch, err);
        more = batch.rows.length > 0;
        if (!rc && more) rc = count_batch(w, &batch.rows, err);
        change_batch_clear(&batch);
    }
    return rc;
}

/* Whether a delete is left for the row, which then uses it up. */
static bool meets_a_delete(const keymap *identities, uint32_t *deletes, const col_array *hashes, size_t row) {
    uint32_t number = keymap_count(identities) ? keymap_find_one(identities, hashes, row) : KEY_ABSENT;
    if (number == KEY_ABSENT || !deletes[number]) return false;
    deletes[number]--;
    return true;
}

static parka_status match_stored(void *self, const col_array *rows, parka_error *err) {
    keyless_write *w = self;
    col_array hashes = {0};
    parka_status rc = row_hash_batch(w->definition, &w->definition->identity, rows, &hashes, err);
    for (size_t row = 0; !rc && row < rows->length; row++) {
        if (!meets_a_delete(&w->identities, w->deletes.at, &hashes, row)) continue;
        for (size_t i = 0; !rc && i < COUNT_OF(w->stored_columns); i++) {
            const col_array *column = &rows->children[col_field_find(rows->field, w->stored_columns[i].name)];
            rc = col_append_range(&w->stored_keys.children[i], column, row, 1, err);
        }
        w->stored_keys.length++;
    }
    col_clear(&hashes);
    return rc;
}

/* ---- The rows to insert ---- */

typedef struct {
    col_source source;
    const keyless_write *write;
    col_source *changes;
    vec_u32 deletes; /* A copy, since a write may make several attempts. */
} insert_source;

static parka_status drop_deleted(insert_source *inserts, col_array *rows, parka_error *err) {
    const keyless_write *w = inserts->write;
    col_array hashes = {0};
    uint8_t *keep;
    TRY(MEM_NEW(col_mem(rows), keep, rows->length, err));
    parka_status rc = row_hash_batch(w->definition, &w->definition->identity, rows, &hashes, err);
    for (size_t row = 0; !rc && row < rows->length; row++)
        keep[row] = !changes_deleted(rows)[row] && !meets_a_delete(&w->identities, inserts->deletes.at, &hashes, row);
    if (!rc) rc = col_retain(rows, keep, err);
    col_clear(&hashes);
    mem_free(keep);
    return rc;
}

static parka_status inserts_next(col_source *source, col_array *rows, parka_error *err) {
    insert_source *inserts = (insert_source *)source;
    for (;; col_clear(rows)) {
        TRY(inserts->changes->next(inserts->changes, rows, err));
        if (!rows->length) break;
        if (inserts->deletes.count) TRY(drop_deleted(inserts, rows, err));
        if (!rows->length) continue;

        col_clear(&rows->children[--rows->num_children]); /* The flag. */
        rows->field = source->schema;
        return PARKA_OK;
    }

    for (size_t i = 0; i < inserts->deletes.count; i++) {
        if (inserts->deletes.at[i])
            return changes_give_up(inserts->write->changes, "its copy lacks a row that was deleted", err);
    }
    return PARKA_OK;
}

/* The caller closes `out` even after a failure. */
static parka_status open_inserts(const keyless_write *w, insert_source *out, parka_error *err) {
    *out = (insert_source){{.schema = &w->definition->schema, .next = inserts_next}, w, .deletes.mem = w->deletes.mem};
    VEC_APPEND(&out->deletes, w->deletes.at, w->deletes.count);
    TRY(VEC_STATUS(&out->deletes, err));
    return gaps_open(w->changes, w->state, &out->changes, err);
}

static void close_inserts(insert_source *inserts) {
    col_source_free(inserts->changes);
    VEC_CLEAR(&inserts->deletes);
}

/* ---- A delete that also inserts ---- */

static parka_status stored_next(col_source *source, col_array *rows, parka_error *err) {
    (void)err;
    *rows = col_move(&((keyless_write *)((char *)source - offsetof(keyless_write, stored)))->stored_keys);
    return PARKA_OK;
}

static parka_status tag_as_upsert(write_job *job, parka_error *err) {
    job->target.commit.operation = OPERATION_UPSERT;
    return write_local_steps.tag(job, err);
}

typedef struct {
    write_target *target;
    rolling_writer *files;
} insert_writer;

static parka_status write_inserts(void *self, const col_array *rows, parka_error *err) {
    insert_writer *writer = self;
    col_relabel((col_array *)rows, &writer->target->schema.user);
    return rolling_writer_put(writer->files, rows, 0, err);
}

static parka_status apply_with_inserts(write_job *job, parka_error *err) {
    insert_source inserts;
    insert_writer writer = {.target = &job->target};
    TRY(write_local_steps.apply(job, err));

    parka_status rc = open_inserts((const keyless_write *)job->steps, &inserts, err);
    if (!rc) rc = rolling_writer_new(&job->target, "", &writer.files, err);
    if (!rc) rc = stored_rows_drain(&inserts.source, write_inserts, &writer, err);
    if (!rc) rc = rolling_writer_finish(writer.files, err);
    rolling_writer_free(writer.files);
    close_inserts(&inserts);
    return rc;
}

static parka_status commit_changes(keyless_write *w, target_look *look, target_write write, parka_error *err) {
    table_changes *changes = w->changes;
    if (changes->deletes) TRY(count_deletes(w, err));
    if (changes->deletes && !changes->truncates) {
        read_query all = {.kind = PARKA_SNAPSHOT};
        TRY(stored_rows_read(w->state, w->definition, all, &(col_set){0}, true, match_stored, w, err));
    }

    if (w->stored_keys.length) {
        w->steps.tag = tag_as_upsert;
        w->steps.apply = apply_with_inserts;
        write.rows = &w->stored;
        write.steps = &w->steps;
        write.mode = PARKA_DELETE_KEYS;
        return target_commit(changes->m, changes->table, &changes->table->copy, look, &write, err);
    }

    insert_source inserts;
    write.rows = &inserts.source;
    write.mode = changes->truncates ? PARKA_OVERWRITE : PARKA_APPEND;
    parka_status rc = open_inserts(w, &inserts, err);
    if (!rc) rc = target_commit(changes->m, changes->table, &changes->table->copy, look, &write, err);
    close_inserts(&inserts);
    return rc;
}

parka_status keyless_commit(table_changes *changes, target_look *look, target_write write, parka_error *err) {
    mem_pool *mem = mirror_mem(changes->m);
    keyless_write w = {write_local_steps,
                       changes,
                       changes->table->definition,
                       look->state,
                       .identities.mem = mem,
                       .deletes.mem = mem,
                       .stored_columns = {meta_fields[META_RECORD_KEY], meta_fields[META_PARTITION]}};
    w.stored_schema = (col_field){.name = "", .kind = COL_STRUCT, .num_children = 2, .children = w.stored_columns};
    w.stored = (col_source){.schema = &w.stored_schema, .next = stored_next};

    parka_status rc = col_init(mem, &w.stored_schema, &w.stored_keys, err);
    if (!rc) rc = commit_changes(&w, look, write, err);
    col_clear(&w.stored_keys);
    keymap_clear(&w.identities);
    VEC_CLEAR(&w.deletes);
    return rc;
}

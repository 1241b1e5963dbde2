#include "sim/views.h"

#include "publish/commit_files.h"
#include "publish/history.h"
#include "publish/slice/dead_rows.h"

static parka_status add_live_rows(const data_file *rows, const pub_file *file, uint64_t *sum, parka_error *err) {
    const tbl_schema *schema = rows->context->schema;
    size_t columns[] = {META_COUNT, META_COUNT + 1, META_COUNT + 2, META_COUNT + 3};
    row_numbers dead = {.mem = test_mem};
    col_array batch;
    bool is_sound;
    parka_status rc;
    TRY_DONE(col_init_sparse(test_mem, &schema->full, file->num_rows, &batch, err));
    TRY_DONE(data_file_read(rows, &(row_range){.count = file->num_rows}, &(col_set){COUNT_OF(columns), columns}, NULL,
                            &batch, err));
    TRY_DONE(dead_rows_load(rows->context->env, file, &dead, &is_sound, err));
    assert_true(is_sound);

    const col_array *values = batch.children + META_COUNT;
    for (size_t row = 0, next_dead = 0; row < batch.length; row++) {
        if (next_dead < dead.count && dead.at[next_dead] == row) {
            next_dead++;
            continue;
        }
        char city[16] = "";
        span name = col_bytes_at(&values[2], row);
        memcpy(city, name.at, MIN(name.size, sizeof city - 1));
        *sum += trips_expected(TRIPS({col_integer_at(&values[0], row), col_integer_at(&values[1], row), city,
                                      col_integer_at(&values[3], row), false}));
    }
done:
    VEC_CLEAR(&dead);
    col_clear(&batch);
    return rc;
}

static parka_status digest_head(const tbl_state *state, arena *a, uint64_t *out, parka_error *err) {
    tbl_schema schema;
    pub_head head;
    text_list lost;
    read_context context = {.env = state->env, .state = state, .schema = &schema};
    TRY(schema_load(state, TL_NOW, a, &schema, err));
    TRY(pub_head_load(state->env, a, &head, err));
    TRY(pub_find_lost_files(state->env, &head, a, &lost, err));
    if (lost.count) return err_set(err, PARKA_CORRUPT, "%s is gone", lost.at[0]);

    for (const pub_segment *segment = head.segments; segment < head.segments + head.num_segments; segment++) {
        for (const pub_file_group *group = segment->groups; group < segment->groups + segment->num_groups; group++) {
            for (const pub_file *file = group->files; file < group->files + group->num_files; file++) {
                data_file rows;
                parka_status rc =
                    data_file_open_base(&context, &(view_file){.partition = "", .name = file->key}, &rows, err);
                if (!rc) rc = add_live_rows(&rows, file, out, err);
                data_file_close(&rows);
                TRY(rc);
            }
        }
    }
    return PARKA_OK;
}

parka_status views_digest(const process *p, uint64_t *out, parka_error *err) {
    arena a = {.mem = test_mem};
    tbl_state *state;
    *out = 0;
    TRY(tbl_state_load(p->table, false, &state, err));
    parka_status rc = digest_head(state, &a, out, err);
    tbl_state_release(state);
    arena_clear(&a);
    return rc;
}

static parka_status check_commit_files(const process *p, parka_error *err) {
    arena a = {.mem = test_mem};
    pub_head head;
    pub_formats unfinished = 0;
    parka_status rc = pub_head_load(&p->table->env, &a, &head, err);
    if (!rc) rc = pub_find_unfinished(&p->table->env, &head, &unfinished, err);
    for (size_t id = 0; !rc && id < PUB_FORMATS; id++) {
        for (size_t i = 0; i < head.commits_of[id].num_files; i++)
            unfinished |= !disk_find(p->disk, head.commits_of[id].files[i].key);
    }
    arena_clear(&a);
    return rc || !unfinished ? rc : err_set(err, PARKA_CORRUPT, "a view lacks a commit file");
}

parka_status views_audit(const process *p, parka_error *err) {
    tbl_state *state;
    uint64_t shown, stored;
    TRY(tbl_state_load(p->table, false, &state, err));
    bool is_published = state->config.is_published;
    tbl_state_release(state);
    if (!is_published) return PARKA_OK;

    TRY(check_commit_files(p, err));
    TRY(views_digest(p, &shown, err));
    TRY(trips_digest(p->table, NULL, &stored, err));
    return shown == stored ? PARKA_OK : err_set(err, PARKA_CORRUPT, "the views show other rows than the table");
}

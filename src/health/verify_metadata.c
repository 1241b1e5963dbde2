/* Compares the metadata table with the listing, and its record index with the keys. */
#include "commit/metadata/record_index.h"
#include "health/verify.h"
#include "metadata/definitions.h"
#include "metadata/file_list.h"
#include "metadata/slice/search.h"
#include "read/slice/data_file.h"

#define KIND "metadata_differs"

typedef struct {
    verify_job *job;
    mdt_snapshot snapshot;
    atomic_uint_least64_t keys_found, keys_indexed;
} metadata_check;

static parka_status note(metadata_check *c, const char *partition, const char *name, const char *problem,
                         parka_error *err) {
    return verify_add_finding(c->job, KIND, partition, name, problem, err);
}

static int order_files(const void *left, const void *right) {
    const listed_file *a = left, *b = right;
    int order = strcmp(a->partition, b->partition);
    return order ? order : strcmp(a->name, b->name);
}

/* Compares the `files` index with the view. A file that no commit owns may be in just one of them. */
static parka_status check_files(metadata_check *c, parka_error *err) {
    verify_job *job = c->job;
    mdt_files stored;
    file_listing listed;
    uint8_t *seen;

    TRY(mdt_files_of_view(&job->view, &job->a, &stored, err));
    TRY(mdt_list_files(&c->snapshot, &job->a, &listed, err));
    TRY(ARENA_NEW(&job->a, seen, listed.count + 1, err));
    sort_items(listed.at, listed.count, sizeof *listed.at, order_files);
    for (const view_file *file = stored.at; file < stored.at + stored.count; file++) {
        listed_file wanted = {.partition = file->partition, .name = file->name};
        const listed_file *found = bsearch(&wanted, listed.at, listed.count, sizeof wanted, order_files);
        bool blocks_decide = file->kind != FILE_BASE && tbl_logs_name_slices(&job->state->config);
        if (found) seen[found - listed.at] = 1;
        if (!found && (!blocks_decide || file->stat))
            TRY(note(c, file->partition, file->name, "the metadata table does not list it", err));
        if (found && found->size != file->size && !blocks_decide)
            TRY(note(c, file->partition, file->name, "the metadata table gives it another size", err));
    }

    for (size_t i = 0; !tl_has_pending(&job->state->timeline, ACTION_CLEAN) && i < listed.count; i++) {
        const listed_file *file = &listed.at[i];
        io_input *in = NULL;
        if (seen[i]) continue;
        parka_status rc = data_file_open_input(&job->context, file->partition, file->name, &in, err);
        io_close(in);
        if (rc == PARKA_HISTORY_CLEANED)
            rc = note(c, file->partition, file->name, "the metadata table lists it, but it is not there", err);
        if (rc) return rc;
    }
    return PARKA_OK;
}

typedef struct {
    const mdt_snapshot *snapshot;
    const view_file_group *file_group;
    size_t num_keys;
    atomic_size_t matches;
} file_group_check;

static parka_status count_match(void *self, size_t row, mdt_values values, parka_error *err) {
    file_group_check *g = self;
    mdt_location location;
    (void)row;
    TRY(mdt_location_read(&values.at[values.count - 1], &location, err));
    g->matches +=
        span_is(location.partition, g->file_group->partition) && span_is(location.file_id, g->file_group->file_id);
    return PARKA_OK;
}

static parka_status check_batch_keys(void *self, const col_array *keys, parka_error *err) {
    file_group_check *g = self;
    g->num_keys += keys->length;
    return mdt_find(g->snapshot, MDT_RECORD_INDEX, keys, NULL, count_match, g, err);
}

static parka_status check_file_group_keys(void *self, size_t index, parka_error *err) {
    metadata_check *c = self;
    file_group_check g = {&c->snapshot, .file_group = &c->job->view.at[index]};
    uint64_t least_bytes = read_room_bytes(c->job->context.env) / 8; /* Each search may read the whole index. */
    TRY(progress_poll(&c->job->progress, err));
    parka_status rc =
        record_index_visit_keys(&c->job->context, &c->job->live[index], least_bytes, check_batch_keys, &g, err);
    if (!rc && g.matches < g.num_keys)
        rc = note(c, g.file_group->partition, g.file_group->file_id,
                  "the record index lacks keys of this file group, or has them elsewhere", err);
    c->keys_found += g.num_keys;
    return rc;
}

static parka_status count_row(void *self, span key, mdt_values values, parka_error *err) {
    (void)key, (void)values, (void)err;
    ++*(uint64_t *)self;
    return PARKA_OK;
}

/* This also reads every row, and so finds any damage. */
static parka_status count_rows(metadata_check *c, parka_error *err) {
    for (mdt_index index = MDT_FILES; index < MDT_INDEXES; index++) {
        const mdt_file_groups *groups = &c->snapshot.groups[index];
        uint64_t rows = 0;
        for (size_t i = 0; i < groups->count; i++) TRY(mdt_scan(&c->snapshot, &groups->at[i], count_row, &rows, err));
        if (index == MDT_RECORD_INDEX) c->keys_indexed = rows;
    }
    return PARKA_OK;
}

static parka_status check(metadata_check *c, parka_error *err) {
    verify_job *job = c->job;
    const tl_timeline *timeline = &job->state->timeline;
    mdt_indexes listed = mdt_listed(&job->state->config);
    bool partitioned = false, damaged = false;

    if (listed & MDT_BIT(MDT_RECORD_INDEX)) TRY(mdt_record_index_is_partitioned(job->state, &partitioned, err));
    if (partitioned) listed &= ~MDT_BIT(MDT_RECORD_INDEX);
    TRY(mdt_open(job->state, listed, &c->snapshot, err));
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!mdt_missed(&c->snapshot, instant)) continue;
        return note(c, job->state->config.timeline_folder, instant->file_name, "the metadata table lacks this commit",
                    err);
    }

    if (c->snapshot.lost)
        return note(c, "", c->snapshot.lost, "the metadata table has lost this, or a part of it", err);
    if (!c->snapshot.is_intact) return note(c, "", MDT_ROOT, "its timeline or some of its file groups are gone", err);
    if (!c->snapshot.answers) return PARKA_OK;

    TRY(count_rows(c, err));
    TRY(check_files(c, err));

    for (size_t i = 0; i < job->view.count; i++) damaged |= job->damaged[i];
    if (damaged || !(listed & MDT_BIT(MDT_RECORD_INDEX))) return PARKA_OK;
    TRY(pool_for(job->state->env->pool, job->view.count, check_file_group_keys, c, err));
    if (c->keys_indexed <= c->keys_found) return PARKA_OK;
    return note(c, "", mdt_folder(MDT_RECORD_INDEX), "it has keys that no row has", err);
}

parka_status verify_metadata(verify_job *job, parka_error *err) {
    metadata_check c = {.job = job};
    parka_error problem;
    if (!mdt_listed(&job->state->config)) return PARKA_OK;
    parka_status rc = check(&c, &problem);
    mdt_close(&c.snapshot);
    if (rc == PARKA_CORRUPT) return note(&c, "", MDT_ROOT, problem.message, err);
    /* What is not found was cleaned by a writer just now. */
    return !rc || rc == PARKA_NOT_FOUND ? PARKA_OK : err_set(err, rc, "%s", problem.message);
}

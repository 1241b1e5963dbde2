/* Checks that the metadata table is whole, and compares it with the listing and then with the data files. */
#include "health/verify_metadata.h"

#include "commit/metadata/files.h"
#include "metadata/file_list.h"
#include "metadata/slice/search.h"
#include "read/slice/data_file.h"

typedef struct {
    verify_job *job;
    mdt_snapshot snapshot;
    uint64_t num_rows[MDT_MOST_INDEXES]; /* Of each index. */
} metadata_check;

static parka_status note(metadata_check *c, const char *partition, const char *name, const char *problem,
                         parka_error *err) {
    return verify_add_finding(c->job, METADATA_DIFFERS, partition, name, problem, err);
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

static parka_status count_row(void *self, span key, mdt_values values, parka_error *err) {
    (void)key, (void)values, (void)err;
    ++*(uint64_t *)self;
    return PARKA_OK;
}

/* This also reads every row, and so finds any damage. */
static parka_status count_rows(metadata_check *c, parka_error *err) {
    for (size_t index = 0; index < c->snapshot.num_indexes; index++) {
        const mdt_file_groups *groups = &c->snapshot.groups[index];
        for (size_t i = 0; i < groups->count; i++)
            TRY(mdt_scan(&c->snapshot, &groups->at[i], count_row, &c->num_rows[index], err));
    }
    return PARKA_OK;
}

static parka_status check(metadata_check *c, parka_error *err) {
    verify_job *job = c->job;
    const tl_timeline *timeline = &job->state->timeline;
    bool damaged = false;

    TRY(mdt_open(job->state, mdt_listed(&job->state->config), &c->snapshot, err));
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
    if (damaged) return PARKA_OK;
    TRY(verify_row_indexes(job, &c->snapshot, c->num_rows, err));
    return verify_file_indexes(job, &c->snapshot, err);
}

parka_status verify_metadata(verify_job *job, parka_error *err) {
    metadata_check c = {.job = job};
    parka_error problem;
    if (!mdt_listed(&job->state->config)) return PARKA_OK;
    parka_status rc = check(&c, &problem);
    mdt_close(&c.snapshot);
    if (rc == PARKA_CORRUPT || rc == PARKA_UNSUPPORTED) return note(&c, "", MDT_ROOT, problem.message, err);
    /* What is not found was cleaned by a writer just now. */
    return !rc || rc == PARKA_NOT_FOUND ? PARKA_OK : err_set(err, rc, "%s", problem.message);
}

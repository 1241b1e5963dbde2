#include "publish/commit_files.h"

#include "publish/formats.h"

static parka_status is_stored(const tbl_env *env, const pub_commit_file *file, bool *out, parka_error *err) {
    buf stored = {.mem = env->mem};
    parka_status rc = store_read(env->store, file->key, &stored, err);
    *out = !rc && span_equal(buf_span(&stored), file->bytes);
    buf_clear(&stored);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

parka_status pub_find_unfinished(const tbl_env *env, const pub_head *head, pub_formats *out, parka_error *err) {
    *out = 0;
    PUB_FOR_EACH(id, head->formats) {
        const pub_commit *commit = &head->commits_of[id];
        bool is_finished = true;
        if (commit->num_files) TRY(is_stored(env, &commit->files[commit->num_files - 1], &is_finished, err));
        if (!is_finished) *out |= PUB_BIT(id);
    }
    return PARKA_OK;
}

static parka_status write_file(const tbl_env *env, const pub_commit_file *file, bool *out_is_ours, parka_error *err) {
    store *s = env->store;
    parka_status rc = (file->replaces ? s->ops->replace : s->ops->create)(s, file->key, file->bytes, err);
    return rc == PARKA_EXISTS ? is_stored(env, file, out_is_ours, err) : rc;
}

parka_status pub_write_commit_files(const tbl_env *env, const pub_head *head, pub_formats formats,
                                    pub_formats *displaced, parka_error *err) {
    PUB_FOR_EACH(id, formats) {
        const pub_commit *commit = &head->commits_of[id];
        bool is_ours = true;
        for (size_t i = 0; is_ours && i < commit->num_files; i++)
            TRY(write_file(env, &commit->files[i], &is_ours, err));
        if (!is_ours) *displaced |= PUB_BIT(id);
    }
    return PARKA_OK;
}

parka_status pub_find_foreign_commit(const tbl_env *env, const pub_head *head, arena *a, const char **out,
                                     parka_error *err) {
    *out = NULL;
    PUB_FOR_EACH(id, head->formats) {
        const pub_format *format = pub_format_of(id);
        if (!*out && format->find_foreign_commit)
            TRY(format->find_foreign_commit(env, head->commits_of[id].memo.bytes, a, out, err));
    }
    return PARKA_OK;
}

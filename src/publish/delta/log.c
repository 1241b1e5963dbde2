#include "publish/delta/log.h"

#include <inttypes.h>

#include "publish/delta/actions.h"

#define VERSION_DIGITS 20

const char *delta_log_key(arena *a, uint64_t version, const char *suffix) {
    return arena_printf(a, DELTA_LOG_FOLDER "/%0*" PRIu64 "%s", VERSION_DIGITS, version, suffix);
}

static bool has_version(const char *name) { return text_digits(name) == VERSION_DIGITS; }
static uint64_t version_of(const char *name) { return strtoull(name, NULL, 10); }
static bool is_kind(const char *name, const char *suffix) {
    return has_version(name) && text_equal(name + VERSION_DIGITS, suffix);
}

typedef struct {
    store *files;
    const char **keys;
} removal;

static parka_status remove_one(void *context, size_t index, parka_error *err) {
    const removal *job = context;
    return job->files->ops->remove(job->files, job->keys[index], false, err);
}

/* Removes the files of the versions before `end`. Whichever of them a crash leaves, a reader gets a version as it was
 * or an error, since it checks that the commits which it needs have no gap. */
static parka_status remove_before(store *files, const store_listing *log, uint64_t end, arena *a, parka_error *err) {
    removal job = {.files = files};
    size_t count = 0;
    TRY(ARENA_NEW(a, job.keys, log->count + 1, err));
    for (size_t i = 0; i < log->count; i++) {
        const char *name = log->at[i].name;
        if (!has_version(name) || version_of(name) >= end) continue;
        job.keys[count] = store_join(a, DELTA_LOG_FOLDER, name);
        if (!job.keys[count++]) return err_memory(err);
    }
    if (!count) return PARKA_OK;

    /* The last removal makes the others durable, which an erasure needs. */
    TRY(store_for(files, count - 1, remove_one, &job, err));
    return files->ops->remove(files, job.keys[count - 1], true, err);
}

parka_status delta_log_trim(const tbl_env *env, uint64_t oldest_version, parka_error *err) {
    arena a = {.mem = env->mem};
    store_listing log;
    uint64_t first_needed = 0;
    parka_status rc;
    TRY_DONE(env->store->ops->list(env->store, DELTA_LOG_FOLDER, false, &a, &log, err));
    for (size_t i = 0; i < log.count; i++) {
        const char *name = log.at[i].name;
        if (is_kind(name, DELTA_CHECKPOINT_SUFFIX) && version_of(name) <= oldest_version)
            first_needed = version_of(name);
    }
    rc = remove_before(env->store, &log, first_needed, &a, err);
done:
    arena_clear(&a);
    return rc;
}

static parka_status check_commit_is_ours(const tbl_env *env, const char *key, parka_error *err) {
    buf commit = {.mem = env->mem};
    parka_status rc = key ? store_read(env->store, key, &commit, err) : err_memory(err);
    if (!rc && !text_starts(buf_text(&commit), DELTA_COMMIT_START)) {
        rc = commit.failed ? err_memory(err)
                           : err_set(err, PARKA_BAD_INPUT,
                                     "another program wrote %s/%s; move that Delta log away if it is not needed",
                                     env->store->uri, key);
    }
    buf_clear(&commit);
    return rc;
}

/* Another program's files are left, in case the folder was there before the view. */
static parka_status remove_vectors(store *files, arena *a, parka_error *err) {
    store_listing folder;
    removal job = {.files = files};
    size_t count = 0;
    TRY(files->ops->list(files, DELTA_VECTOR_FOLDER, false, a, &folder, err));
    TRY(ARENA_NEW(a, job.keys, folder.count + 1, err));
    for (size_t i = 0; i < folder.count; i++) {
        if (!text_ends(folder.at[i].name, DELTA_VECTOR_SUFFIX)) continue;
        job.keys[count] = store_join(a, DELTA_VECTOR_FOLDER, folder.at[i].name);
        if (!job.keys[count++]) return err_memory(err);
    }
    TRY(store_for(files, count, remove_one, &job, err));
    files->ops->prune(files, DELTA_VECTOR_FOLDER);
    return PARKA_OK;
}

static parka_status drop(const tbl_env *env, arena *a, parka_error *err) {
    store *files = env->store;
    store_listing log;
    const char *latest = NULL;
    TRY(files->ops->list(files, DELTA_LOG_FOLDER, false, a, &log, err));
    for (size_t i = 0; i < log.count; i++) {
        if (is_kind(log.at[i].name, DELTA_COMMIT_SUFFIX)) latest = log.at[i].name;
    }

    /* The latest commit goes last. It shows whose log this is, and without it a reader would take an older version for
     * the present. */
    if (latest) {
        uint64_t version = version_of(latest);
        const char *commit = delta_log_key(a, version, DELTA_COMMIT_SUFFIX);
        const char *checkpoint = delta_log_key(a, version, DELTA_CHECKPOINT_SUFFIX);
        if (!checkpoint) return err_memory(err);
        TRY(check_commit_is_ours(env, commit, err));
        TRY(files->ops->remove(files, DELTA_LAST_CHECKPOINT, false, err));
        TRY(files->ops->remove(files, checkpoint, true, err));
        TRY(remove_before(files, &log, version, a, err));
        TRY(files->ops->remove(files, commit, true, err));
    }
    files->ops->prune(files, DELTA_LOG_FOLDER);
    return remove_vectors(files, a, err);
}

parka_status delta_log_drop(const tbl_env *env, parka_error *err) {
    arena a = {.mem = env->mem};
    parka_status rc = drop(env, &a, err);
    arena_clear(&a);
    return rc;
}

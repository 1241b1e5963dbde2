#include "sim/audit.h"

static bool commit_names(const tl_commit *commit, const char *key) {
    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        if (stat->name && text_ends(key, stat->name)) return true;
        for (size_t i = 0; i < stat->num_change_files; i++) {
            if (text_ends(key, stat->change_files[i].name)) return true;
        }
    }
    return false;
}

static bool belongs(const tl_timeline *timeline, const char *key) {
    if (text_starts(key, ".hoodie/timeline/") || text_starts(key, ".hoodie/.aux/")) return true;
    if (text_starts(key, ".hoodie/")) return !strcmp(key, CONFIG_FILE) || text_digits(key + strlen(".hoodie/"));
    for (size_t i = 0; i < timeline->count; i++) {
        if (timeline->at[i].commit && commit_names(timeline->at[i].commit, key)) return true;
    }
    return text_ends(key, "/.hoodie_partition_metadata");
}

parka_status audit_files(const process *p, parka_error *err) {
    tbl_state *state;
    parka_status rc = PARKA_OK;
    TRY(tbl_state_load(p->table, true, &state, err));
    const tl_timeline *timeline = &state->timeline;
    for (const tl_instant *instant = timeline->at; !rc && instant < timeline->at + timeline->count; instant++) {
        if (!instant->completed) rc = err_set(err, PARKA_CORRUPT, "%s is still pending", instant->file_name);
    }
    for (const disk_file *file = disk_begin(p->disk); !rc && file < disk_end(p->disk); file++) {
        if (!file->removed && !belongs(timeline, file->key))
            rc = err_set(err, PARKA_CORRUPT, "%s was left behind", file->key);
    }
    tbl_state_release(state);
    return rc;
}

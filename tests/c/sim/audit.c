#include "sim/audit.h"

#include <stdio.h>

#include "health/verify.h"
#include "metadata/snapshot.h"
#include "sim/views.h"
#include "table/files/tombstone_list.h"
#include "table/schema/schema.h"
#include "table/timeline/layout.h"

static bool commit_names(const tl_commit *commit, const char *key) {
    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        if (stat->name && text_ends(key, stat->name)) return true;
        for (size_t i = 0; i < stat->num_cdc_files; i++) {
            if (text_ends(key, stat->cdc_files[i].name)) return true;
        }
    }
    for (size_t i = 0; i < commit->num_closing_files; i++) {
        if (text_ends(key, commit->closing_files[i].name)) return true;
    }
    return false;
}

static bool belongs(const tbl_state *state, const char *key) {
    const tl_timeline *timeline = &state->timeline;
    bool is_old = !tbl_has_timeline_folder(&state->config);
    if (text_ends(key, "/" LAYOUT_MARKER) || text_starts(key, ".hoodie/.aux/")) return true;
    if (text_starts(key, ".hoodie/timeline/")) return !is_old;
    if (text_starts(key, "_delta_log/") || text_starts(key, "deletionvectors/")) return true;
    if (text_starts(key, ".hoodie/archived/.commits_.archive.")) return is_old;
    if (text_starts(key, MDT_ROOT "/") || text_starts(key, ".hoodie/.index_defs/")) return true;
    if (text_starts(key, SCHEMA_HISTORY_FOLDER "/")) {
        char instant[PARKA_INSTANT_SIZE] = "";
        (void)sscanf(strrchr(key, '/') + 1, "%23[0-9]", instant);
        return tl_find_write(timeline, instant);
    }
    if (text_starts(key, TOMBSTONE_FOLDER "/")) {
        const char *name = strrchr(key, '/') + 1;
        return !strcmp(name, "expiry") || tl_find_write(timeline, name);
    }
    if (text_starts(key, ".hoodie/"))
        return !strcmp(key, CONFIG_FILE) || !strcmp(key, CONFIG_COPY) || !strcmp(key, ".hoodie/parka.holds") ||
               (is_old && text_digits(key + strlen(".hoodie/")));
    for (size_t i = 0; i < timeline->count; i++) {
        if (timeline->at[i].commit && commit_names(timeline->at[i].commit, key)) return true;
    }
    return text_ends(key, "/.hoodie_partition_metadata");
}

/* It must be fit to answer queries, or a fault would hide behind the listing that they fall back on. */
static parka_status audit_metadata(const process *p, const tbl_state *state, parka_error *err) {
    mdt_snapshot snapshot;
    parka_status rc = mdt_open(state, mdt_listed(&state->config), &snapshot, err);
    if (!rc && !snapshot.answers) rc = err_set(err, PARKA_CORRUPT, "the metadata table answers no query");
    mdt_close(&snapshot);
    arena a = {.mem = state->env->mem};
    findings found = {&a, {.mem = a.mem}};
    if (!rc) rc = verify_table(p->table, &(parka_verify_options){.version = 1}, &found, &(verify_totals){0}, err);
    if (!rc && findings_count(&found)) rc = err_set(err, PARKA_CORRUPT, "%s", findings_at(&found, 0)->message);
    VEC_CLEAR(&found.found);
    arena_clear(&a);
    return rc;
}

/* Hudi's readers take the base file with the latest instant, and the logs that completed after that instant. */
static bool shows_rows_to_hudi(const view_file_group *file_group, bool *out_has_files) {
    const view_file *base = NULL;
    for (const view_file *file = file_group->bases; file < file_group->logs; file++) base = file->missing ? base : file;
    *out_has_files |= base != NULL;
    for (const view_file *log = file_group->logs; log < file_group->changes; log++) {
        if (!log->missing && (!base || strcmp(log->completed, base->instant) >= 0)) return true;
    }
    return base && base->stat->num_writes;
}

parka_status audit_closed_file_groups(const process *p, bool *out_found, parka_error *err) {
    tbl_state *state;
    tbl_view view = {0};
    arena a = {.mem = test_mem};
    TRY(tbl_state_load(p->table, true, &state, err));
    parka_status rc = view_load_listed(state, NULL, &a, &view, err);
    for (const view_file_group *file_group = view.at; !rc && file_group < view.at + view.count; file_group++) {
        if (!file_group->replaced_by || file_group->replaced_by->file_name) continue;
        if (shows_rows_to_hudi(file_group, out_found))
            rc = err_set(err, PARKA_CORRUPT, "other engines read the replaced file group %s", file_group->file_id);
    }
    arena_clear(&a);
    tbl_state_release(state);
    return rc;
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
        if (!file->removed && !belongs(state, file->key))
            rc = err_set(err, PARKA_CORRUPT, "%s was left behind", file->key);
    }
    if (!rc && mdt_listed(&state->config)) rc = audit_metadata(p, state, err);
    tbl_state_release(state);
    return rc ? rc : views_audit(p, err);
}

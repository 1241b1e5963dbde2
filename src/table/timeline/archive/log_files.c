/* Follows TimelineArchiverV1 and ArchivedTimelineLoaderV1 in Apache Hudi. */
#include "table/timeline/archive/log_files.h"

#include "format/avro/container.h"
#include "format/avro/value.h"
#include "format/log/block.h"
#include "table/files/names.h"

#define NAME_PREFIX ".commits_.archive"

/* ---- Names ---- */

static int newest_first(const void *left, const void *right) {
    const tl_log_file *a = left, *b = right;
    return a->number != b->number ? (a->number < b->number) - (a->number > b->number) : strcmp(a->name, b->name);
}

parka_status tl_log_files_pick(const store_listing *names, arena *a, tl_log_files *out, parka_error *err) {
    *out = (tl_log_files){0};
    TRY(ARENA_NEW(a, out->at, names->count + 1, err));
    for (const store_entry *entry = names->at; entry < names->at + names->count; entry++) {
        if (!text_starts(entry->name, NAME_PREFIX)) continue;
        const char *rest = entry->name + strlen(NAME_PREFIX);
        out->at[out->count++] = (tl_log_file){entry->name, *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0};
    }
    sort_items(out->at, out->count, sizeof *out->at, newest_first);
    return PARKA_OK;
}

/* Hudi reads each of the three numbers as an int, so the time is cut or padded to the usual 17 digits. */
const char *tl_log_file_name(arena *a, unsigned long number, const char *first_instant, size_t num_entries) {
    char time[] = "00000000000000000";
    memcpy(time, first_instant, MIN(text_digits(first_instant), sizeof time - 1));
    return arena_printf(a, NAME_PREFIX ".%lu_%.8s-%.6s-%s%06zu", number, time, time + 8, time + 14,
                        num_entries % 1000000);
}

tl_time tl_log_files_oldest(const store_listing *names) {
    tl_time oldest = {"9"};
    for (const store_entry *entry = names->at; entry < names->at + names->count; entry++) {
        tl_time first = file_name_writer(entry->name);
        if (strcmp(first.text, oldest.text) < 0) oldest = first;
    }
    return oldest;
}

/* ---- Entries ---- */

static parka_status refuse_entry(parka_error *err) { return err_set(err, PARKA_CORRUPT, "an entry is damaged"); }

static span text_of(avro_value value) {
    return value.type && value.type->type == AVRO_STRING ? value.bytes : (span){0};
}

/* Reads the three members that say which instant the entry is of. Ours has them first, so no body is walked. */
static parka_status identify(tl_log_entry *entry, parka_error *err) {
    enum { TIME, ACTION, STATE, NUM_WANTED };
    static const char *const names[NUM_WANTED] = {"commitTime", "actionType", "actionState"};
    avro_value wanted[NUM_WANTED] = {0};
    span in = entry->datum;
    for (size_t i = 0, found = 0; i < entry->schema->count && found < NUM_WANTED; i++) {
        const avro_member *member = &entry->schema->members[i];
        avro_value value = {0};
        if (!avro_take_value(member->type, &in, 0, &value)) return refuse_entry(err);
        for (size_t slot = 0; slot < NUM_WANTED; slot++) {
            if (strcmp(member->name, names[slot]) != 0) continue;
            wanted[slot] = value;
            found++;
        }
    }

    span state = text_of(wanted[STATE]); /* The oldest releases archived only completed instants, and stored none. */
    entry->requested = text_of(wanted[TIME]);
    entry->action = text_of(wanted[ACTION]);
    if (!state.size || span_is(state, "COMPLETED")) entry->state = TL_COMPLETED;
    else entry->state = span_is(state, "REQUESTED") ? TL_REQUESTED : TL_INFLIGHT;
    return PARKA_OK;
}

/* The content is a version, a count, and each entry behind its size. All three are 32 bits, big-endian. */
static parka_status visit_block(const log_block *block, arena *scratch, tl_log_entry_fn *visit, void *context,
                                parka_error *err) {
    tl_log_entry entry = {.schema_json = block->header[LOG_KEY_SCHEMA]};
    uint32_t version, count, size;
    span in;
    TRY(log_block_content(block, SIZE_MAX, NULL, &in, err));
    TRY(avro_schema_parse(scratch, entry.schema_json, &entry.schema, err));
    if (entry.schema->type != AVRO_RECORD) return refuse_entry(err);

    bool whole = cur_be32(&in, &version) && cur_be32(&in, &count);
    for (; whole && count; count--) {
        whole = cur_be32(&in, &size) && cur_take(&in, size, &entry.datum);
        if (whole) TRY(identify(&entry, err));
        if (whole && entry.requested.size && entry.action.size) TRY(visit(context, &entry, err));
    }
    return whole ? PARKA_OK : err_set(err, PARKA_CORRUPT, "a block is cut short");
}

static parka_status visit_blocks(mem_pool *mem, span file, tl_log_entry_fn *visit, void *context, tl_time *out_newest,
                                 parka_error *err) {
    for (uint64_t offset = 0; offset < file.size;) {
        log_block block;
        TRY(log_block_next(file, &offset, &block, err));
        span newest = block.header[LOG_KEY_INSTANT];
        *out_newest = (tl_time){""};
        if (newest.size && newest.size < sizeof out_newest->text) memcpy(out_newest->text, newest.at, newest.size);

        /* Hudi leaves a torn block when it dies, and archives those instants again. Our files appear whole. */
        if (block.type == LOG_CORRUPT && newest.size) return err_set(err, PARKA_CORRUPT, "a block is cut short");
        if (block.type != LOG_AVRO) continue;

        arena scratch = {.mem = mem};
        parka_status rc = visit_block(&block, &scratch, visit, context, err);
        arena_clear(&scratch);
        TRY(rc);
    }
    return PARKA_OK;
}

parka_status tl_log_file_visit(const tbl_env *env, const char *key, tl_log_entry_fn *visit, void *context,
                               tl_time *out_newest, parka_error *err) {
    buf bytes = {.mem = env->mem};
    *out_newest = (tl_time){""};
    parka_status rc = store_read(env->store, key, &bytes, err);
    if (!rc) rc = visit_blocks(env->mem, buf_span(&bytes), visit, context, out_newest, err);
    buf_clear(&bytes);
    return rc ? err_wrap(err, rc, "%s", key) : PARKA_OK;
}

const char *tl_log_entry_body_name(tl_action action, instant_state state) {
    if (state == TL_INFLIGHT) return NULL;
    bool is_plan = state == TL_REQUESTED;
    switch (action) {
    case ACTION_COMMIT:
    case ACTION_DELTA_COMMIT: return is_plan ? NULL : "hoodieCommitMetadata";
    case ACTION_REPLACE_COMMIT:
    case ACTION_CLUSTERING: return is_plan ? "hoodieRequestedReplaceMetadata" : "hoodieReplaceCommitMetadata";
    case ACTION_COMPACTION:
    case ACTION_LOG_COMPACTION: return is_plan ? "hoodieCompactionPlan" : "hoodieCommitMetadata";
    case ACTION_CLEAN: return is_plan ? NULL : "hoodieCleanMetadata";
    case ACTION_ROLLBACK: return is_plan ? NULL : "hoodieRollbackMetadata";
    default: return NULL;
    }
}

parka_status tl_log_entry_body(const tl_log_entry *entry, json_t **out, parka_error *err) {
    const char *name = tl_log_entry_body_name(tl_action_parse(entry->action), entry->state);
    span in = entry->datum;
    json_t *whole = NULL;
    *out = NULL;
    if (!name) return PARKA_OK;
    parka_status rc = avro_datum_read(entry->schema, &in, &whole, err);
    if (!rc && json_is_object(json_object_get(whole, name))) *out = json_incref(json_object_get(whole, name));
    json_decref(whole);
    return rc;
}

#include "ingest/folder/record.h"

#include <limits.h>
#include <xxhash.h>

#include "column/text/format.h"
#include "table/checkpoint/store.h"

typedef struct {
    const char *absolute, *relative; /* The second is empty unless both the table and the folder are local. */
    const char *name;                /* Of its checkpoint, if another folder came first. */
} folder_place;

/* The way between two absolute paths, as the number of steps up from `from`, followed by the path down to `to`. */
static const char *path_between(arena *a, const char *from, const char *to) {
    size_t shared = 0, steps = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++) shared = from[i] == '/' ? i : shared;
    for (const char *at = from + shared; *at; at++) steps += *at == '/';
    return arena_printf(a, "%zu%s", steps, to + shared);
}

static parka_status find_place(ingest_sink *sink, folder_place *out, parka_error *err) {
    const char *folder = sink->options->folder, *table = sink->table->env.store->uri;
    char real[PATH_MAX];
    if (store_names_s3(folder)) {
        const char *rest = strstr(folder, "://");
        size_t length = strlen(rest);
        while (rest[length - 1] == '/') length--;
        out->absolute = arena_printf(&sink->a, "s3%.*s", (int)length, rest);
    } else {
        out->absolute = arena_strdup(&sink->a, realpath(folder, real) ? real : folder);
    }
    if (!out->absolute) return err_memory(err);

    bool both_are_local = out->absolute[0] == '/' && table[0] == '/';
    out->relative = both_are_local ? path_between(&sink->a, realpath(table, real) ? real : table, out->absolute) : "";
    span path = span_of_text(out->absolute);
    out->name = text_is_utf8(path)
                    ? arena_printf(&sink->a, FOLDER_SOURCE ":%s", out->absolute)
                    : arena_printf(&sink->a, FOLDER_SOURCE ":/%016" PRIx64, (uint64_t)XXH3_64bits(path.at, path.size));
    return out->relative && out->name ? PARKA_OK : err_memory(err);
}

static parka_status load(ingest_sink *sink, const char *name, seen_files *out, parka_error *err) {
    *out = (seen_files){0};
    TRY(sink_turn_to(sink, name, sink->source, err));
    return seen_files_load(&sink->table->env, sink->folder, sink->staged, out, err);
}

static bool is_default_name(const char *name) {
    return !strcmp(name, FOLDER_SOURCE) || text_starts(name, FOLDER_SOURCE ":/") ||
           text_starts(name, FOLDER_SOURCE ":s3://");
}

/* Loads the table's records until one is the folder's. `out_name` gets its checkpoint's name, and stays NULL if there
 * is none. */
static parka_status search(ingest_sink *sink, const folder_place *place, const properties *checkpoints,
                           folder_record *record, const char **out_name, parka_error *err) {
    for (size_t i = 0; i < checkpoints->count; i++) {
        const char *name = checkpoints->at[i].key;
        if (!is_default_name(name)) continue;
        seen_files *other = VEC_EXTEND(&record->others, 1);
        if (!other) return err_memory(err);
        TRY(load(sink, name, other, err));

        /* Release 0.1.0 did not note the path. */
        bool is_own = !other->absolute_path || !strcmp(other->absolute_path, place->absolute) ||
                      (*place->relative && !strcmp(other->relative_path, place->relative));
        if (!is_own) continue;
        record->own = *other;
        record->others.count--;
        folder_record_forget_others(record);
        *out_name = name;
        break;
    }
    return PARKA_OK;
}

static parka_status choose(ingest_sink *sink, const folder_place *place, folder_record *record, parka_error *err) {
    if (sink->options->name || !sink->state) return load(sink, sink->name, &record->own, err);

    properties checkpoints;
    const char *found = NULL;
    TRY(checkpoint_store_list(sink->table, sink->state, &sink->a, &checkpoints, err));
    if (props_get(&checkpoints, place->name)) return load(sink, place->name, &record->own, err);
    TRY(search(sink, place, &checkpoints, record, &found, err));
    if (found) return PARKA_OK;
    return load(sink, props_get(&checkpoints, FOLDER_SOURCE) ? place->name : FOLDER_SOURCE, &record->own, err);
}

parka_status folder_record_open(ingest_sink *sink, folder_record *out, parka_error *err) {
    folder_place place = {0};
    *out = (folder_record){.others.mem = sink->a.mem};
    TRY(find_place(sink, &place, err));
    TRY(choose(sink, &place, out, err));
    return seen_files_observe_path(&out->own, place.absolute, place.relative, err);
}

void folder_record_forget_others(folder_record *record) {
    for (size_t i = 0; i < record->others.count; i++) seen_files_clear(&record->others.at[i]);
    VEC_CLEAR(&record->others);
}

void folder_record_clear(folder_record *record) {
    folder_record_forget_others(record);
    seen_files_clear(&record->own);
}

#include "metadata/file_bounds.h"

#include <xxhash.h>

#include "metadata/records/stats_values.h"
#include "metadata/slice/search.h"

/* The key of a file's statistics starts with the key of its partition's, which is two hashes in base64. */
#define PARTITION_KEY_BYTES 24

static uint64_t hash_of_name(span name) { return XXH3_64bits(name.at, name.size); }

/* Gives the number of `text` in `map`, to which it is added if `add`; else KEY_ABSENT if it is not there. */
static parka_status number_of(keymap *map, span text, bool add, uint32_t *out, parka_error *err) {
    col_array one;
    TRY(col_init(map->mem, &keymap_strings, &one, err));
    parka_status rc = col_append_value(&one, text, err);
    if (!rc && add) rc = keymap_add(map, &one, out, err);
    else if (!rc) *out = keymap_count(map) ? keymap_find_one(map, &one, 0) : KEY_ABSENT;
    col_clear(&one);
    return rc;
}

static parka_status add_partition(void *self, span key, mdt_values values, parka_error *err) {
    mdt_file_bounds *bounds = self;
    mdt_entries entries = {.mem = bounds->a.mem};
    buf name = {.mem = bounds->a.mem};
    uint64_t files = 0;
    uint32_t number;
    parka_status rc;
    if (span_is(key, MDT_PARTITIONS_KEY)) return PARKA_OK;

    TRY_DONE(mdt_entries_read(values, &entries, err));
    for (size_t i = 0; i < entries.count; i++) {
        name.size = 0;
        buf_put_span(&name, entries.at[i].name);
        if (file_name_parse(buf_text(&name)).kind != FILE_CHANGES) files += hash_of_name(buf_span(&name));
    }
    TRY_DONE(buf_status(&name, err));

    TRY_DONE(number_of(&bounds->partitions, key, true, &number, err));
    if (number == bounds->listed_files.count) VEC_PUSH(&bounds->listed_files, files);
    rc = VEC_STATUS(&bounds->listed_files, err);

done:
    VEC_CLEAR(&entries);
    buf_clear(&name);
    return rc;
}

static parka_status add_file(void *self, span key, mdt_values values, parka_error *err) {
    mdt_file_bounds *bounds = self;
    mdt_stats stats;
    uint32_t number;

    TRY(mdt_stats_fold(values, &stats, err));
    if (stats.deleted || key.size <= PARTITION_KEY_BYTES) return PARKA_OK;

    TRY(number_of(&bounds->keys, (span){key.at, PARTITION_KEY_BYTES}, true, &number, err));
    if (number == bounds->sums.count) {
        mdt_file_sum empty = {.stats = {.ordinal = stats.ordinal, .precision = stats.precision, .scale = stats.scale}};
        VEC_PUSH(&bounds->sums, empty);
        TRY(VEC_STATUS(&bounds->sums, err));
    }

    mdt_file_sum *sum = bounds->sums.at + number;
    sum->files += hash_of_name(stats.file);
    sum->unusable |= !mdt_stats_alike(&sum->stats, &stats) || (!stats.wrapper && stats.stored_bytes);
    return sum->unusable ? PARKA_OK : mdt_stats_widen(&sum->stats, &stats, &bounds->a, err);
}

static parka_status scan_index(const mdt_snapshot *snapshot, mdt_index index, mdt_row_fn *visit,
                               mdt_file_bounds *bounds, parka_error *err) {
    const mdt_file_groups *file_groups = &snapshot->groups[index];
    for (size_t i = 0; i < file_groups->count; i++) TRY(mdt_scan(snapshot, &file_groups->at[i], visit, bounds, err));
    return PARKA_OK;
}

parka_status mdt_file_bounds_load(const mdt_snapshot *snapshot, mdt_file_bounds *out, parka_error *err) {
    mem_pool *mem = snapshot->a.mem;
    *out = (mdt_file_bounds){
        .a.mem = mem, .keys.mem = mem, .sums.mem = mem, .partitions.mem = mem, .listed_files.mem = mem};
    TRY(scan_index(snapshot, MDT_FILES, add_partition, out, err));
    return scan_index(snapshot, MDT_COLUMN_STATS, add_file, out, err);
}

void mdt_file_bounds_clear(mdt_file_bounds *bounds) {
    keymap_clear(&bounds->keys);
    keymap_clear(&bounds->partitions);
    VEC_CLEAR(&bounds->sums);
    VEC_CLEAR(&bounds->listed_files);
    arena_clear(&bounds->a);
}

parka_status mdt_file_bounds_narrow(mdt_file_bounds *bounds, span key, mdt_stats *stats, parka_error *err) {
    uint32_t number, partition;
    if (stats->tight) return PARKA_OK; /* Spark made it from the latest files alone. */
    TRY(number_of(&bounds->keys, key, false, &number, err));
    TRY(number_of(&bounds->partitions, stats->file, false, &partition, err));
    if (number == KEY_ABSENT || partition == KEY_ABSENT) return PARKA_OK;

    const mdt_file_sum *sum = bounds->sums.at + number;
    bool has_every_file = sum->files == bounds->listed_files.at[partition];
    if (!has_every_file || sum->unusable || !mdt_stats_alike(&sum->stats, stats)) return PARKA_OK;

    mdt_stats narrowed = sum->stats;
    narrowed.file = stats->file;
    narrowed.column = stats->column;
    *stats = narrowed;
    return PARKA_OK;
}

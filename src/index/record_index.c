#include "index/record_index.h"

#include "metadata/slice/search.h"
#include "util/vec.h"

typedef struct {
    pthread_mutex_t lock; /* Guards the members below. */
    col_array locations;  /* "<partition>NUL<file id>" of each key that was found. */
    VEC(uint32_t) rows;   /* For each of those, its row among the keys that were asked for. */
} found_keys;

typedef struct {
    tl_file_group_id id;
    uint32_t number;
} numbered_file_group;

bool record_index_is_listed(const tbl_config *config) { return mdt_has_global_keys(mdt_listed(config)); }

static parka_status note_location(void *self, size_t row, mdt_values values, parka_error *err) {
    found_keys *found = self;
    mdt_location location;
    TRY(mdt_location_read(&values.at[values.count - 1], &location, err));
    pthread_mutex_lock(&found->lock);
    buf_put_span(&found->locations.values, location.partition);
    buf_put_byte(&found->locations.values, 0);
    buf_put_span(&found->locations.values, location.file_id);
    buf_put_le32(&found->locations.offsets, (uint32_t)found->locations.values.size);
    VEC_PUSH(&found->rows, (uint32_t)row);
    parka_status rc = col_commit_rows(&found->locations, 1, NULL, err);
    pthread_mutex_unlock(&found->lock);
    return rc;
}

/* Turns the distinct locations into a sorted list of file groups. `ranks` gets the index in that list of each
 * location. */
static parka_status name_file_groups(const keymap *distinct, arena *a, tl_file_group_ids *out, uint32_t **ranks,
                                     parka_error *err) {
    numbered_file_group *file_groups;
    size_t count = keymap_count(distinct);
    TRY(ARENA_NEW(a, file_groups, count + 1, err));
    TRY(ARENA_NEW(a, out->at, count + 1, err));
    TRY(ARENA_NEW(a, *ranks, count + 1, err));

    for (uint32_t i = 0; i < count; i++) {
        span location = col_bytes_at(&distinct->keys, i);
        const char *partition = arena_strndup(a, location.at, location.size);
        if (!partition) return err_memory(err);
        if (*partition && !store_key_is_safe(partition))
            return err_set(err, PARKA_CORRUPT, "the record index names a partition outside the table");
        file_groups[i] = (numbered_file_group){{partition, partition + strlen(partition) + 1}, i};
    }

    sort_items(file_groups, count, sizeof *file_groups, tl_file_group_order);
    for (; out->count < count; out->count++) {
        out->at[out->count] = file_groups[out->count].id;
        (*ranks)[file_groups[out->count].number] = (uint32_t)out->count;
    }
    return PARKA_OK;
}

static parka_status find(const mdt_snapshot *snapshot, const col_array *keys, arena *a, record_locations *out,
                         parka_error *err) {
    found_keys found = {.rows.mem = a->mem};
    keymap distinct = {.mem = a->mem};
    uint32_t *numbers = NULL, *ranks;
    parka_status rc;
    pthread_mutex_init(&found.lock, NULL);
    TRY_DONE(col_init(a->mem, &keymap_strings, &found.locations, err));
    TRY_DONE(mdt_find(snapshot, MDT_RECORD_INDEX, keys, snapshot->data->env->pool, note_location, &found, err));
    TRY_DONE(VEC_STATUS(&found.rows, err));

    TRY_DONE(MEM_NEW(a->mem, numbers, found.locations.length + 1, err));
    if (found.locations.length) TRY_DONE(keymap_add(&distinct, &found.locations, numbers, err));
    TRY_DONE(name_file_groups(&distinct, a, &out->file_groups, &ranks, err));
    TRY_DONE(ARENA_NEW(a, out->file_group_of, keys->length + 1, err));
    memset(out->file_group_of, 0xFF, keys->length * sizeof *out->file_group_of); /* KEY_ABSENT. */
    for (size_t i = 0; i < found.locations.length; i++) out->file_group_of[found.rows.at[i]] = ranks[numbers[i]];
    out->answered = true;
done:
    mem_free(numbers);
    keymap_clear(&distinct);
    col_clear(&found.locations);
    VEC_CLEAR(&found.rows);
    pthread_mutex_destroy(&found.lock);
    return rc;
}

parka_status record_index_find(const tbl_state *state, const col_array *record_keys, arena *a, record_locations *out,
                               parka_error *err) {
    mdt_snapshot snapshot;
    *out = (record_locations){0};
    if (!record_index_is_listed(&state->config) || state->ignores_metadata) return PARKA_OK;
    parka_status rc = mdt_open(state, MDT_BIT(MDT_RECORD_INDEX), &snapshot, err);
    if (!rc && snapshot.answers && !snapshot.groups[MDT_RECORD_INDEX].is_partitioned)
        rc = find(&snapshot, record_keys, a, out, err);
    mdt_close(&snapshot);
    if (rc) *out = (record_locations){0};
    return mdt_can_do_without(rc) ? PARKA_OK : rc;
}

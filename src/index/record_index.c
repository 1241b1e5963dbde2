#include "index/record_index.h"

#include "metadata/slice/search.h"

typedef struct {
    pthread_mutex_t lock; /* Of what follows. */
    col_array places;     /* "<partition>NUL<file id>" of each key that was found. */
    buf rows;             /* A uint32 for each. */
} finder;

typedef struct {
    tl_group_id id;
    uint32_t number;
} numbered_group;

bool record_index_is_listed(const tbl_config *config) { return mdt_listed(config) & MDT_BIT(MDT_RECORD_INDEX); }

static parka_status note_place(void *self, size_t row, mdt_values values, parka_error *err) {
    finder *f = self;
    mdt_location location;
    TRY(mdt_location_read(&values.at[values.count - 1], &location, err));
    pthread_mutex_lock(&f->lock);
    buf_put_span(&f->places.values, location.partition);
    buf_put_byte(&f->places.values, 0);
    buf_put_span(&f->places.values, location.file_id);
    buf_put_le32(&f->places.offsets, (uint32_t)f->places.values.size);
    buf_put_le32(&f->rows, (uint32_t)row);
    parka_status rc = col_commit_rows(&f->places, 1, NULL, err);
    pthread_mutex_unlock(&f->lock);
    return rc;
}

/* Gives in `ranks` the place in the sorted groups of each of `distinct`. */
static parka_status name_groups(const keymap *distinct, arena *a, tl_group_ids *out, uint32_t **ranks,
                                parka_error *err) {
    numbered_group *groups;
    size_t count = keymap_count(distinct);
    TRY(ARENA_NEW(a, groups, count + 1, err));
    TRY(ARENA_NEW(a, out->at, count + 1, err));
    TRY(ARENA_NEW(a, *ranks, count + 1, err));
    for (uint32_t i = 0; i < count; i++) {
        span place = col_bytes_at(&distinct->keys, i);
        const char *partition = arena_strndup(a, place.at, place.size);
        if (!partition) return err_memory(err);
        if (*partition && !store_key_is_safe(partition))
            return err_set(err, PARKA_CORRUPT, "the record index names a partition outside the table");
        groups[i] = (numbered_group){{partition, partition + strlen(partition) + 1}, i};
    }
    sort_items(groups, count, sizeof *groups, tl_group_order);
    for (; out->count < count; out->count++) {
        out->at[out->count] = groups[out->count].id;
        (*ranks)[groups[out->count].number] = (uint32_t)out->count;
    }
    return PARKA_OK;
}

static parka_status find(const mdt_snapshot *snapshot, const col_array *keys, arena *a, record_locations *out,
                         parka_error *err) {
    finder f = {.rows.mem = a->mem};
    keymap distinct = {.mem = a->mem};
    uint32_t *numbers = NULL, *ranks;
    parka_status rc;
    pthread_mutex_init(&f.lock, NULL);
    TRY_DONE(col_init(a->mem, &keymap_strings, &f.places, err));
    TRY_DONE(mdt_find(snapshot, MDT_RECORD_INDEX, keys, snapshot->data->env->pool, note_place, &f, err));
    TRY_DONE(buf_status(&f.rows, err));
    TRY_DONE(MEM_NEW(a->mem, numbers, f.places.length + 1, err));
    if (f.places.length) TRY_DONE(keymap_add(&distinct, &f.places, numbers, err));
    TRY_DONE(name_groups(&distinct, a, &out->groups, &ranks, err));
    TRY_DONE(ARENA_NEW(a, out->group_of, keys->length + 1, err));
    memset(out->group_of, 0xFF, keys->length * sizeof *out->group_of);
    for (size_t i = 0; i < f.places.length; i++) out->group_of[BUF_ITEMS(&f.rows, uint32_t)[i]] = ranks[numbers[i]];
    out->answered = true;
done:
    mem_free(numbers);
    keymap_clear(&distinct);
    col_clear(&f.places);
    buf_clear(&f.rows);
    pthread_mutex_destroy(&f.lock);
    return rc;
}

parka_status record_index_find(const tbl_state *state, const col_array *record_keys, arena *a, record_locations *out,
                               parka_error *err) {
    mdt_snapshot snapshot;
    *out = (record_locations){0};
    if (!record_index_is_listed(&state->config) || state->ignores_metadata) return PARKA_OK;
    parka_status rc = mdt_open(state, MDT_BIT(MDT_RECORD_INDEX), &snapshot, err);
    if (!rc && snapshot.answers) rc = find(&snapshot, record_keys, a, out, err);
    mdt_close(&snapshot);
    if (rc) *out = (record_locations){0};
    return mdt_can_do_without(rc) ? PARKA_OK : rc;
}

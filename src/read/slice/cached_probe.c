#include "read/slice/cached_probe.h"

#include "index/key_cache.h"
#include "index/key_zones.h"
#include "read/slice/base_keys.h"
#include "read/slice/cached_files.h"

#define LARGE_FILE_ROWS ((uint64_t)128 << 10) /* The keys of a smaller file are read in about a millisecond. */

/* Reading the zone of one key costs as much as reading so many more keys in one pass. */
#define TEXTS_PER_ZONE 2048
#define INTEGERS_PER_ZONE 16384

typedef struct {
    const data_file *base;
    const view_file *file;
    wanted_keys *wanted;
    cached_name name; /* Of the file's keys. */
    size_t rows;
    bool is_forced;    /* The option says to use the caches whether or not they pay. */
    row_ranges ranges; /* What is left to read. */
    key_cache_subject subject;
    uint8_t zones[KEY_ZONES];
} search;

/* ---- What pays ---- */

static bool has_text_keys(const search *s) { return s->base->context->keys->type == &keymap_strings; }

/* Statistics leave most of the file to be read, as they do if keys are stored in no order. */
static bool reads_much(const search *s) { return s->rows >= LARGE_FILE_ROWS && ranges_rows(&s->ranges) > s->rows / 2; }

/* With far more keys than rows, it is cheaper to look the rows up among the keys. */
static bool memory_serves(const search *s) { return s->is_forced || keymap_count(s->wanted->keys) <= 2 * s->rows; }

static bool zones_serve(const search *s) {
    if (store_is_remote(s->base->context->env->store) || s->rows > KEY_ZONES_MOST_ROWS) return false;
    uint64_t cost = keymap_count(s->wanted->keys) * (has_text_keys(s) ? TEXTS_PER_ZONE : INTEGERS_PER_ZONE);
    return s->is_forced || (reads_much(s) && cost < ranges_rows(&s->ranges));
}

/* A write to a copy-on-write table replaces the files in which it finds its keys. */
static bool outlives_write(const search *s) {
    return s->base->context->purpose == SEARCH_TO_WRITE && (s->is_forced || s->base->context->state->config.mor);
}

/* Keeping the keys costs less than two passes over them. So they are kept once the searches of several operations add
 * up to more than one pass. A handle that was opened to be written to does not wait if a pass is dear. */
static bool memory_pays(const search *s, cached_footer *footer) {
    const read_context *context = s->base->context;
    uint64_t compared = footer->rows_compared += ranges_rows(&s->ranges);
    bool is_searched_again = file_cache_epoch(context->env->files) != footer->first_epoch;
    if (!memory_serves(s) || s->rows > CHAINS_MOST_ROWS) return false;
    if (is_searched_again && (s->is_forced || compared > s->rows)) return true;
    return context->state->is_kept_open && outlives_write(s) && has_text_keys(s) && reads_much(s);
}

/* ---- Zones ---- */

static parka_status narrow_to_zones(search *s, parka_error *err) {
    const pq_file *parquet = s->base->parquet;
    uint64_t zone_rows = key_zone_rows(s->rows), start = 0;
    VEC_RESET(&s->ranges);
    for (size_t row_group = 0; row_group < pq_file_groups(parquet); row_group++) {
        uint64_t end = start + pq_row_group_rows(parquet, row_group);
        for (uint64_t zone = start / zone_rows; zone * zone_rows < end; zone++) {
            if (!s->zones[zone]) continue;
            ranges_add(&s->ranges, row_group, start, MAX(zone * zone_rows, start) - start,
                       MIN((zone + 1) * zone_rows, end) - start, PROBE_RANGE_ROWS);
        }
        start = end;
    }
    return VEC_STATUS(&s->ranges, err);
}

static parka_status ask_stored_zones(search *s, bool *out_answered, parka_error *err) {
    const data_file *base = s->base;
    TRY(wanted_keys_hash(s->wanted, err));
    parka_status rc =
        key_cache_identify(base->context->env, s->file, base->input, s->rows, s->name.signature, &s->subject, err);
    TRY(data_file_add_context(base->context, base->partition, base->name, rc, err));
    *out_answered = key_cache_search(&s->subject, s->wanted->hashes, keymap_count(s->wanted->keys), s->zones);
    return *out_answered ? narrow_to_zones(s, err) : PARKA_OK;
}

/* Also narrows the search, which has the hashes at hand. */
static parka_status store_zones(search *s, const uint32_t *hashes, parka_error *err) {
    mem_pool *mem = s->ranges.mem;
    buf bytes = {.mem = mem};
    io_input *in = NULL;
    parka_status rc;

    TRY_DONE(key_zones_format(s->subject.identity, hashes, s->rows, &bytes, err));
    if (!bytes.size) goto done;
    key_cache_store(&s->subject, buf_span(&bytes));

    TRY_DONE(io_open_span(mem, buf_span(&bytes), &in, err));
    TRY_DONE(key_zones_search(mem, in, s->subject.identity, s->rows, s->wanted->hashes, keymap_count(s->wanted->keys),
                              s->zones, err));
    rc = narrow_to_zones(s, err);

done:
    io_close(in);
    buf_clear(&bytes);
    return rc;
}

/* ---- Making the caches ---- */

/* Stores the zones if `stores`, and gives the keys unless `out` is NULL. */
static parka_status read_all_keys(search *s, bool stores, base_keys **out, parka_error *err) {
    uint32_t *hashes = NULL;
    parka_status rc = base_keys_read(s->base, &hashes, out, err);
    READ_COUNT(s->base->context, keys_compared, s->rows);
    if (!rc && stores) rc = store_zones(s, hashes, err);
    if (!rc && out) rc = base_keys_index(*out, hashes, err);
    else mem_free(hashes);

    if (rc && out) {
        cached_item_release(base_keys_item(*out));
        *out = NULL;
    }
    return rc;
}

/* Whether this thread is to read the keys into memory, for which `bytes` are then reserved. */
static bool claim(const search *s, cached_footer *footer, uint64_t bytes) {
    if (!footer || !memory_pays(s, footer) || atomic_exchange(&footer->is_claimed, true)) return false;
    if (file_cache_reserve(s->base->context->env->files, bytes)) return true;
    footer->is_claimed = false;
    return false;
}

/* Makes whichever caches pay. Leaves `*out` NULL unless the keys are now in memory. */
static parka_status make_caches(search *s, bool lacks_zones, base_keys **out, parka_error *err) {
    const read_context *context = s->base->context;
    cached_footer *footer = cached_footer_of_base(context, s->file);
    uint64_t estimate = base_keys_estimate_bytes(s->base);
    bool keeps = claim(s, footer, estimate);
    bool stores =
        lacks_zones && outlives_write(s) && s->rows * KEY_ZONES_BYTES_PER_ROW <= read_room_bytes(context->env);
    parka_status rc = keeps || stores ? read_all_keys(s, stores, keeps ? out : NULL, err) : PARKA_OK;

    /* What is wrong may lie in rows that the search does not need. If it does need them, it will say so. */
    bool is_unreadable = rc == PARKA_CORRUPT || rc == PARKA_UNSUPPORTED;
    if (keeps) {
        file_cache_unreserve(context->env->files, estimate);
        uint64_t bytes = *out ? base_keys_size_bytes(*out) : 0;
        if (*out) file_cache_add(context->env->files, s->name, base_keys_item(*out), bytes);

        /* Should the keys find no room after all, or be dropped, they have to earn their place again. */
        footer->rows_compared = 0;
        footer->is_claimed = is_unreadable;
    }
    if (footer) cached_item_release(&footer->item);
    return is_unreadable ? PARKA_OK : rc;
}

static parka_status plan_search(search *s, base_keys **out_keys, parka_error *err) {
    TRY(probe_plan(s->base, s->wanted->keys, false, &s->ranges, err));
    if (!s->ranges.count) return PARKA_OK;

    bool wants_zones = zones_serve(s), has_zones = false;
    if (wants_zones) TRY(ask_stored_zones(s, &has_zones, err));
    return make_caches(s, wants_zones && !has_zones, out_keys, err);
}

parka_status cached_probe(const data_file *base, const view_file *file, wanted_keys *wanted, keybits *made,
                          probe_hits *out, col_array *orders, parka_error *err) {
    const read_context *context = base->context;
    search s = {.base = base,
                .file = file,
                .wanted = wanted,
                .name = {file, CACHED_BASE_KEYS, cached_keys_signature(context)},
                .rows = (size_t)pq_file_rows(base->parquet),
                .is_forced = context->state->key_caching == KEY_CACHING_ALWAYS,
                .ranges.mem = context->env->mem};
    base_keys *keys = memory_serves(&s) ? (base_keys *)file_cache_find(context->env->files, s.name) : NULL;
    parka_status rc = PARKA_OK;
    *out = (probe_hits){0};

    if (!keys) TRY_DONE(plan_search(&s, &keys, err));
    if (keys) {
        TRY_DONE(wanted_keys_hash(wanted, err));
        TRY_DONE(base_keys_find(keys, wanted->keys, wanted->hashes, out, orders, err));
        READ_COUNT(context, files_ruled_out, !out->count);
    } else {
        rc = probe_ranges(base, wanted->keys, made, &s.ranges, false, out, orders, err);
    }

done:
    cached_item_release(base_keys_item(keys));
    VEC_CLEAR(&s.ranges);
    return rc;
}

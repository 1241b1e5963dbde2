/* One file of a whole table is replaced, and then the table is used. That reaches the formats that only make sense in
 * place: plans, the archive, the caches, the checkpoints, holds, the footer's filter and the metadata table.
 * An input is the table's number, a byte that picks the use, the file's key, a line end, and the file. */
#include <xxhash.h>

#include "reseal.h"
#include "table/files/cache.h"
#include "table/files/earlier_views.h"
#include "tables.h"

enum { SNAPSHOT, CHANGES, LOOKUP, INSPECT, WRITE, SERVICES, VERIFY, USES };

static void use_batch(void *context, const col_array *batch) {
    (void)context;
    fuzz_use_array(batch);
}

static bool scan(parka_table *table, parka_scan_options options) {
    options.version = 1;
    return fuzz_ok(trips_scan(table, &options, use_batch, NULL, &test_error));
}

static bool gives_text(parka_status rc, char **text) {
    if (!rc) parka_text_free(*text);
    return fuzz_ok(rc);
}

static bool look_up(parka_table *table) {
    parka_scan *found;
    char *text;
    if (!fuzz_ok(parka_table_lookup_text(table, (const char *[]){"1", "3", "77"}, 3, NULL, &found, &test_error)))
        return false;
    bool read = gives_text(parka_scan_explain(found, &text, &test_error), &text);
    parka_scan_free(found);
    return read && scan(table, (parka_scan_options){.filter = "ts > 2"});
}

static bool inspect(parka_table *table) {
    char *text;
    bool sound = gives_text(parka_table_describe(table, &text, &test_error), &text);
    sound &= gives_text(parka_table_timeline(table, true, &text, &test_error), &text);
    sound &= gives_text(parka_table_checkpoint(table, "source", &text, &test_error), &text);
    return gives_text(parka_table_report(table, &text, &test_error), &text) && sound;
}

static bool run_services(parka_table *table) {
    static const parka_service services[] = {PARKA_MAINTAIN, PARKA_COMPACT, PARKA_ROLLBACK};
    bool sound = false;
    for (size_t i = 0; i < COUNT_OF(services); i++)
        sound |= fuzz_ok(parka_table_service(table, &(parka_service_options){.version = 1, .service = services[i]},
                                             NULL, &test_error));
    return sound;
}

static bool use_table(parka_table *table, unsigned use) {
    char *text;
    switch (use) {
    case SNAPSHOT: return scan(table, (parka_scan_options){.meta = true});
    case CHANGES:
        scan(table, (parka_scan_options){.query = PARKA_CDC});
        return scan(table, (parka_scan_options){
                               .query = PARKA_INCREMENTAL, .start = "2025-02-14T10:00:00.002", .deletes = true});
    case LOOKUP: return look_up(table);
    case INSPECT: return inspect(table);
    case WRITE:
        return fuzz_ok(trips_write(
            table, PARKA_UPSERT, TRIPS({1, 20, "oslo", 1, false}, {3, 20, "lima", 0, true}, {8, 20, "oslo", 1, false}),
            NULL, &test_error));
    case SERVICES: return run_services(table);
    default: return gives_text(parka_table_verify(table, NULL, &text, &test_error), &text);
    }
}

static void reseal_message(span message) {
    if (message.size < sizeof(uint64_t)) return;
    uint64_t sum = XXH3_64bits(message.at, message.size - sizeof sum);
    memcpy((uint8_t *)message.at + message.size - sizeof sum, &sum, sizeof sum);
}

/* The tables are so small that their caches have one block. */
static void reseal_view_cache(span bytes) {
    uint32_t header_bytes;
    span header;
    if (!cur_read(&bytes, &header_bytes, sizeof header_bytes) || !cur_take(&bytes, header_bytes, &header)) return;
    reseal_message(header);
    reseal_message(bytes);
}

static void reseal(const char *key, span bytes) {
    if (text_ends(key, ".parquet")) fuzz_reseal_parquet(bytes);
    if (strstr(key, ".log.")) fuzz_reseal_log(bytes);
    if (!strcmp(key, CLEAN_MARK_FILE)) reseal_message(bytes);
    if (!strcmp(key, VIEW_CACHE_FILE) || text_starts(key, EARLIER_VIEWS_FOLDER)) reseal_view_cache(bytes);
}

static bool run(span input) {
    arena a = {.mem = test_mem};
    disk d = disk_copy(fuzz_disk(fuzz_take_byte(&input) % FUZZ_TABLES));
    unsigned use = fuzz_take_byte(&input) % USES;
    const char *key = fuzz_take_text(&a, &input, '\n');
    process p;
    reseal(key, input);
    if (store_key_is_safe(key)) disk_put(&d, key, input)->durable = true;
    process_start(&p, &d, &(parka_open_options){.version = 1});
    bool sound = use_table(p.table, use);
    assert_int_equal(process_stop(&p), 0);
    disk_clear(&d);
    arena_clear(&a);
    return sound;
}

/* Whether the next file is of the same folder and kind. */
static bool is_repeated(const disk *d, const disk_file *file) {
    const char *slash = strrchr(file->key, '/'), *dot = strrchr(file->key, '.');
    for (const disk_file *later = file + 1; dot && slash && later < disk_end(d); later++) {
        bool alike = strstr(file->key, ".log.") ? strstr(later->key, ".log.") != NULL : text_ends(later->key, dot);
        if (alike && !later->removed && !strncmp(later->key, file->key, (size_t)(slash - file->key))) return true;
    }
    return false;
}

static void seed(fuzz_seeds *out) {
    for (unsigned table = 0, turn = 0; table < FUZZ_TABLES; table++) {
        const disk *d = fuzz_disk(table);
        for (const disk_file *file = disk_begin(d); file < disk_end(d); file++) {
            bool own = table < FUZZ_OWN_TABLES || table == FUZZ_OWN_VERSION_6;
            if (file->removed || !file->content->bytes.size || is_repeated(d, file) || (!own && *file->key != '.'))
                continue;
            for (unsigned uses = own ? 3 : 1; uses; uses--, turn++) {
                unsigned use = !own && turn % USES == WRITE ? SNAPSHOT : turn % USES;
                const char *key = arena_printf(&out->a, "%c%c%s\n", table, use, file->key);
                fuzz_add(out, (span){(const uint8_t *)key, strlen(file->key) + 3}, buf_span(&file->content->bytes));
            }
        }
    }
}

const fuzz_target fuzz_table = {"table", run, seed, 200};

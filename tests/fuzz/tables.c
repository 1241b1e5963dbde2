#include "tables.h"

#include <zlib.h>

#define TAR_BLOCK 512
#define TAR_SIZE_AT 124
#define TAR_KIND_AT 156
#define TABLE_FOLDER "table/"

static const char *const GOLDEN[FUZZ_OWN_VERSION_6 - FUZZ_OWN_TABLES] = {
    "mor_all_types", "mor_partial_updates", "cow_schema_on_read", "v6_mor", "mor_restored_inflight",
    "mor_cdc",       "cow_defaults"};

static disk disks[FUZZ_TABLES];

static void gunzip(span packed, buf *out) {
    uint32_t size;
    memcpy(&size, packed.at + packed.size - sizeof size, sizeof size);
    z_stream z = {.next_in = (uint8_t *)packed.at,
                  .avail_in = (uInt)packed.size,
                  .next_out = buf_extend(out, size),
                  .avail_out = size};
    assert_int_equal(inflateInit2(&z, MAX_WBITS + 16), Z_OK);
    assert_int_equal(inflate(&z, Z_FINISH), Z_STREAM_END);
    inflateEnd(&z);
}

static disk unpack_golden(const char *name) {
    arena a = {.mem = test_mem};
    buf archive = {.mem = test_mem};
    disk d = disk_new(1);
    const char *long_path = NULL;
    gunzip(sample_file(arena_printf(&a, "golden/%s.tar.gz", name)), &archive);
    for (span rest = buf_span(&archive), head, padded; cur_take(&rest, TAR_BLOCK, &head) && *head.at;) {
        size_t size = strtoul((const char *)head.at + TAR_SIZE_AT, NULL, 8);
        if (!cur_take(&rest, (size + TAR_BLOCK - 1) / TAR_BLOCK * TAR_BLOCK, &padded)) abort();
        const char *path = long_path ? long_path : arena_strndup(&a, head.at, 100);
        const uint8_t *named = head.at[TAR_KIND_AT] == 'x' ? memmem(padded.at, size, " path=", 6) : NULL;
        long_path = named ? arena_strndup(&a, named + 6, strcspn((const char *)named + 6, "\n")) : NULL;
        if (head.at[TAR_KIND_AT] == '0' && text_starts(path, TABLE_FOLDER))
            disk_put(&d, path + strlen(TABLE_FOLDER), (span){padded.at, size})->durable = true;
    }
    d.now_us = INT64_C(4000000000) * 1000000; /* After every instant. */
    buf_clear(&archive);
    arena_clear(&a);
    return d;
}

static void run_service(parka_table *table, parka_service service) {
    CHECK_OK(parka_table_service(table, &(parka_service_options){.version = 1, .service = service}, NULL, &test_error));
}

/* Stores the table's own checkpoint, so that the commit stores checkpoints. */
static void write_trips(parka_table *table, const trip *rows, size_t count, const char *checkpoint_name) {
    struct ArrowArrayStream stream;
    parka_scan *scan;
    char *text;
    CHECK_OK(
        parka_scan_new(table, &(parka_scan_options){.version = 1, .query = PARKA_INCREMENTAL}, &scan, &test_error));
    CHECK_OK(parka_scan_checkpoint(scan, &text, &test_error));
    CHECK_OK(trips_stream(rows, count, &stream, &test_error));
    parka_write_options options = {
        .version = 1, .checkpoints = &(parka_option){checkpoint_name, text}, .num_checkpoints = 1};
    CHECK_OK(parka_table_write(table, &(parka_input){.version = 1, .stream = &stream}, &options, NULL, &test_error));
    parka_text_free(text);
    parka_scan_free(scan);
}

static disk write_own(bool indexed) {
    static const parka_option options[] = {{"hoodie.parquet.compression.codec", "none"},
                                           {"hoodie.keep.min.commits", "2"},
                                           {"hoodie.keep.max.commits", "3"},
                                           {"hoodie.clean.policy", "KEEP_LATEST_COMMITS"},
                                           {"hoodie.clean.commits.retained", "1"},
                                           {"hoodie.metadata.index.column.stats.enable", "true"},
                                           {"hoodie.metadata.record.index.enable", "true"},
                                           {"hoodie.metadata.record.index.min.filegroup.count", "1"}};
    disk d = disk_new(1);
    process p;
    process_start(
        &p, &d,
        &(parka_open_options){.version = 1, .options = options, .num_options = indexed ? COUNT_OF(options) : 1});
    CHECK_OK(trips_define(p.table, indexed ? PARKA_TABLE_COW : PARKA_TABLE_MOR, true, &test_error));
    CHECK_OK(trips_write(p.table, PARKA_UPSERT,
                         TRIPS({1, 1, "oslo", 10, false}, {2, 1, "oslo", 20, false}, {3, 1, "lima", 30, false}), NULL,
                         &test_error));
    for (int64_t ts = 2; ts < (indexed ? 6 : 3); ts++)
        CHECK_OK(trips_write(p.table, PARKA_UPSERT, TRIPS({1, ts, "oslo", ts, false}), NULL, &test_error));
    write_trips(p.table, TRIPS({2, 9, "oslo", 0, true}, {3, 9, "lima", 31, false}), "source");
    if (indexed) run_service(p.table, PARKA_MAINTAIN);
    CHECK_OK(parka_table_hold(p.table, "reader", "2025-02-14", &test_error));
    if (!indexed) {
        parka_service_options plan = {.version = 1, .service = PARKA_COMPACT, .schedule_only = true};
        CHECK_OK(parka_table_service(p.table, &plan, NULL, &test_error));
    }
    assert_int_equal(process_stop(&p), 0);
    return d;
}

static disk write_archived_version_6(void) {
    static const parka_option options[] = {
        {"hoodie.table.version", "6"}, {"hoodie.keep.min.commits", "1"}, {"hoodie.keep.max.commits", "2"}};
    disk d = disk_new(1);
    process p;
    process_start(&p, &d, &(parka_open_options){.version = 1, .options = options, .num_options = COUNT_OF(options)});
    CHECK_OK(trips_define(p.table, PARKA_TABLE_COW, true, &test_error));
    for (int64_t ts = 1; ts < 4; ts++)
        CHECK_OK(trips_write(p.table, PARKA_UPSERT, TRIPS({1, ts, "oslo", ts, false}), NULL, &test_error));
    assert_int_equal(process_stop(&p), 0);
    return d;
}

void fuzz_tables_load(void) {
    disks[FUZZ_OWN_VERSION_6] = write_archived_version_6();
    for (size_t i = 0; i < FUZZ_OWN_VERSION_6; i++)
        disks[i] = i < FUZZ_OWN_TABLES ? write_own(i == FUZZ_OWN_INDEXED) : unpack_golden(GOLDEN[i - FUZZ_OWN_TABLES]);
}

void fuzz_tables_clear(void) {
    for (size_t i = 0; i < FUZZ_TABLES; i++) disk_clear(&disks[i]);
}

const disk *fuzz_disk(size_t table) { return &disks[table]; }

void fuzz_each_file(const char *part, size_t most, fuzz_file_fn *visit, fuzz_seeds *seeds) {
    for (const disk *d = disks; d < disks + FUZZ_TABLES; d++) {
        size_t left = most;
        for (const disk_file *file = disk_end(d); left && file-- > disk_begin(d);) {
            if (file->removed || !file->content->bytes.size || !strstr(file->key, part)) continue;
            visit(seeds, file->key, buf_span(&file->content->bytes));
            left--;
        }
    }
}

/* The bodies of instants, the histories of schemas, and the names of data files. The table target has them in place. */
#include "table/files/names.h"
#include "table/schema/schema.h"
#include "tables.h"

static bool read_commit(span body) {
    tl_commit *commit;
    if (!fuzz_ok(tl_commit_parse(test_mem, body, &commit, &test_error))) return false;
    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        assert_true(!*stat->partition || store_key_is_safe(stat->partition));
        if (!stat->name) continue;
        assert_null(strchr(stat->name, '/'));
        file_name_parse(stat->name);
        file_name_writer(stat->name);
    }
    tl_commit_release(commit);
    return true;
}

static bool run(span input) {
    arena a = {.mem = test_mem};
    schema_history *history;
    bool read = read_commit(input);
    if (input.size && *input.at == '{')
        fuzz_ok(schema_history_parse(&a, fuzz_take_text(&a, &input, 0), &history, &test_error));
    arena_clear(&a);
    return read;
}

static void add_file(fuzz_seeds *seeds, const char *key, span bytes) {
    (void)key;
    fuzz_add(seeds, (span){0}, bytes);
}

static void seed(fuzz_seeds *out) {
    static const char *const parts[] = {".commit", ".deltacommit", ".compaction",
                                        ".clean",  ".restore",     ".schemacommit"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) fuzz_each_file(parts[i], 3, add_file, out);
}

const fuzz_target fuzz_timeline = {"timeline", run, seed, 1000};

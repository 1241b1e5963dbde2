/* The keys of statistics are hashes in base64: of the column, of the partition, and of the file's name. */
#include <xxhash.h>

#include "metadata/records/records.h"
#include "metadata/records/secondary.h"
#include "util/digest/java_hash.h"
#include "util/digest/md5.h"
#include "util/encoding/base64.h"

#define NAME_SEED UINT64_C(0xFFFFFFFFDABADABA)

#define NAME_BYTES 12

size_t mdt_file_group_of(const mdt_definition *index, span key, size_t num_groups) {
    if (index->kind == MDT_SECONDARY && index->is_v2) key.size = mdt_secondary_prefix_size(key);
    return num_groups == 1 ? 0 : (size_t)llabs(java_string_hash(key)) % num_groups;
}

static void put_name(const char *name, buf *out) {
    uint64_t hash = __builtin_bswap64(XXH64(name, strlen(name), NAME_SEED));
    base64_encode(out, (span){(const uint8_t *)&hash, sizeof hash});
}

void mdt_bloom_key(const char *partition, const char *file, buf *out) {
    uint8_t digest[16];
    put_name(mdt_partition_name(partition), out);
    md5_digest(span_of_text(file), digest);
    base64_encode(out, (span){digest, sizeof digest});
}

void mdt_stats_key(const char *column, const char *partition, const char *file, buf *out) {
    put_name(column, out);
    if (file) mdt_bloom_key(partition, file, out);
    else put_name(mdt_partition_name(partition), out);
}

void mdt_expression_partition_key(const char *column, const char *partition, buf *out) {
    mdt_stats_key(column, "__partition_stat__", NULL, out);
    put_name(mdt_partition_name(partition), out);
}

bool mdt_expression_key_is_of_partition(span key) { return key.size == (size_t)3 * NAME_BYTES; }

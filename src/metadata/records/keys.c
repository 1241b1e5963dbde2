/* The keys of statistics are hashes in base64: of the column, of the partition, and of the file's name. */
#include <xxhash.h>

#include "metadata/records/records.h"
#include "util/digest/java_hash.h"
#include "util/digest/md5.h"
#include "util/encoding/base64.h"

#define NAME_SEED UINT64_C(0xFFFFFFFFDABADABA)

size_t mdt_file_group_of(span key, size_t num_groups) {
    return num_groups == 1 ? 0 : (size_t)llabs(java_string_hash(key)) % num_groups;
}

static void put_name(const char *name, buf *out) {
    uint64_t hash = __builtin_bswap64(XXH64(name, strlen(name), NAME_SEED));
    base64_encode(out, (span){(const uint8_t *)&hash, sizeof hash});
}

void mdt_stats_key(const char *column, const char *partition, const char *file, buf *out) {
    uint8_t digest[16];
    put_name(column, out);
    put_name(mdt_partition_name(partition), out);
    if (!file) return;
    md5_digest(span_of_text(file), digest);
    base64_encode(out, (span){digest, sizeof digest});
}

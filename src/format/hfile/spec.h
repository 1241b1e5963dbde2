/* HFile version 3. Integers are big-endian; `vint` is Hadoop's and `varint` protobuf's.
 *   file     data blocks | meta blocks | root index | meta index | file info | trailer
 *   block    magic | size after the header u32 | expanded size u32 | previous block u64 | checksum type u8
 *            | bytes per checksum u32 | size before the checksums u32 | payload | checksums
 *   cell     key size u32 | value size u32 | row size u16 | row | 10 bytes of HBase's | value | version vint
 *   root     per block: offset u64 | size u32 | key size vint | key
 *   leaf     count u32 | count + 1 starts u32 | per block: offset u64 | size u32 | key
 *   info     "PBUF" | size varint | protobuf pairs
 *   trailer  magic | size varint | protobuf | zeros | minor version u8 | major version u24
 * parka neither reads nor writes meta blocks, where Hudi may keep a bloom filter.
 * The last of the zeros in parka's trailers are a checksum, as in util/digest/checksum.h.
 * Follows org.apache.hudi.io.hfile, and HBase for the files that Hudi 0.x wrote with it. */
#pragma once

#define HFILE_DATA_MAGIC "DATABLK*"
#define HFILE_ROOT_MAGIC "IDXROOT2"
#define HFILE_BRANCH_MAGIC "IDXINTE2"
#define HFILE_LEAF_MAGIC "IDXLEAF2"
#define HFILE_INFO_MAGIC "FILEINF2"
#define HFILE_TRAILER_MAGIC "TRABLK\"$"
#define HFILE_PROTOBUF_MAGIC "PBUF"

enum { HFILE_VERSION = 3, HFILE_MAGIC_BYTES = 8, HFILE_HEADER_BYTES = 33, HFILE_TRAILER_BYTES = 4096 };
enum { HFILE_GZIP = 1, HFILE_UNCOMPRESSED = 2 };
enum { HFILE_NO_CHECKSUM, HFILE_CRC32, HFILE_CRC32C };
enum { HFILE_WIRE_VARINT = 0, HFILE_WIRE_BYTES = 2 };

/* The trailer's protobuf fields. */
enum {
    HFILE_INFO_OFFSET = 1,
    HFILE_ROOT_OFFSET,
    HFILE_INDEX_BYTES,
    HFILE_EXPANDED_BYTES,
    HFILE_NUM_ROOT_ENTRIES,
    HFILE_NUM_META_BLOCKS,
    HFILE_NUM_CELLS,
    HFILE_NUM_LEVELS,
    HFILE_FIRST_DATA_OFFSET,
    HFILE_LAST_DATA_OFFSET,
    HFILE_COMPARATOR,
    HFILE_CODEC,
    HFILE_ENCRYPTION_KEY,
    HFILE_NUM_TRAILER_FIELDS
};

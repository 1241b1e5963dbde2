/* The S3 store's private header. Each function that takes a `store` fills the slot of that name in store_ops. */
#pragma once

#include "store/s3/client.h"

parka_status s3_open(store *self, const char *key, io_input **out, parka_error *err);
parka_status s3_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out, parka_error *err);
parka_status s3_upload(store *self, const char *key, store_upload **out, parka_error *err);
void s3_abort_uploads(store *self, const char *key);
parka_status s3_lock(store *self, const char *key, store_lease **out, parka_error *err);
parka_status s3_acquire_lease(store *self, const char *key, bool durably, store_lease **out, parka_error *err);
parka_status s3_examine_lease(store *self, const char *key, lease_status *out, parka_error *err);
void s3_remove_lease(store_lease *self); /* Releases a lease as a heartbeat's is, by removing its file. */

#define S3_TABLE_PROBE_KEY ".hoodie/.locks/parka-probe"

/* Checks that the server honours conditional writes, on which every commit and lock relies. PARKA_UNSUPPORTED if it
 * accepts a write whose condition fails. After one success the server is not asked again. */
parka_status s3_check_conditions(s3_store *s, parka_error *err);
/* The same check outside a table. It leaves an empty object at `key`. */
parka_status s3_probe_conditions(s3_store *s, const char *key, parka_error *err);

/* A random id for one write. It is stored in the object's metadata, so that we can later tell whether the object is
 * ours. */
typedef struct {
    char text[33];
} s3_write_id;

#define S3_WRITE_ID_HEADER "x-amz-meta-parka-write"

s3_write_id s3_write_id_new(void);
/* Finds out what really happened to a request that created `key` and ended with `rc`. The request may have failed on a
 * retry after its first try had landed. In that case the object has our write id, and the result is PARKA_OK. */
parka_status s3_confirm_create(s3_store *s, const char *key, const s3_write_id *write_id, const s3_reply *reply,
                               parka_status rc, parka_error *err);

/* A CRC-32 as S3 formats it. */
typedef struct {
    char text[9];
} s3_checksum;

#define S3_CHECKSUM_HEADER "x-amz-checksum-crc32"

s3_checksum s3_checksum_of(uint32_t crc);
/* Puts a whole object whose CRC-32 is `crc`. With `if_absent` it behaves as `create` in store_ops. */
parka_status s3_put(s3_store *s, const char *key, io_input *body, uint32_t crc, bool if_absent, parka_error *err);

/* What the parts of the S3 store share. Each function with a `store` fills the slot of that name in store_ops. */
#pragma once

#include "store/s3/client.h"

parka_status s3_open(store *self, const char *key, io_input **out, parka_error *err);
parka_status s3_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out, parka_error *err);
parka_status s3_upload(store *self, const char *key, store_upload **out, parka_error *err);
void s3_abort_uploads(store *self, const char *key);
parka_status s3_lock(store *self, const char *key, store_lease **out, parka_error *err);
parka_status s3_acquire_lease(store *self, const char *key, bool durably, store_lease **out, parka_error *err);
parka_status s3_examine_lease(store *self, const char *key, lease_status *out, parka_error *err);

/* PARKA_UNSUPPORTED unless the store refuses a write whose condition fails. It is asked once. */
parka_status s3_check_conditions(s3_store *s, parka_error *err);
/* The same where there is no table. It leaves an empty object at `key`. */
parka_status s3_probe_conditions(s3_store *s, const char *key, parka_error *err);

/* A random name for one write, which is stored with its object. */
typedef struct {
    char text[33];
} s3_mark;

#define S3_MARK_HEADER "x-amz-meta-parka-write"

s3_mark s3_mark_new(void);
/* Takes the outcome `rc` of creating `key`, and gives the true one. A failure may be of the second try of a write whose
 * first try landed, which the mark on the object tells. */
parka_status s3_settle(s3_store *s, const char *key, const s3_mark *mark, const s3_reply *reply, parka_status rc,
                       parka_error *err);

/* A CRC-32 as S3 formats it. */
typedef struct {
    char text[9];
} s3_checksum;

#define S3_CHECKSUM_HEADER "x-amz-checksum-crc32"

s3_checksum s3_checksum_of(uint32_t crc);
/* Puts a whole object whose CRC-32 is `crc`. With `if_absent` it is as store_ops' create. */
parka_status s3_put(s3_store *s, const char *key, io_input *body, uint32_t crc, bool if_absent, parka_error *err);

/* Finds AWS credentials, looking in the same places and order as AWS's own tools. They are found on first use, and
 * again shortly before they expire. Thread-safe. */
#pragma once

#include <pthread.h>

#include "store/s3/settings.h"
#include "store/s3/sigv4.h"

typedef struct {
    const s3_settings *settings;
    pthread_mutex_t lock;
    arena a;
    aws_keys keys;
    int64_t refresh_ms; /* When to look again. */
} credential_cache;

void credentials_init(credential_cache *cache, mem_pool *mem, const s3_settings *settings);
void credentials_clear(credential_cache *cache);

/* Copies the current keys into `a`, after refreshing them if that is due. */
parka_status credentials_get(credential_cache *cache, arena *a, aws_keys *out, parka_error *err);
/* Says that the server refused `keys` as expired, so that the next credentials_get looks for new ones. */
void credentials_distrust(credential_cache *cache, const aws_keys *keys);

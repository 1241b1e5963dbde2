/* Finds keys on first use, in the order of AWS's own tools, and again before they expire. Thread-safe. */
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

/* Copies them into `a`. */
parka_status credentials_get(credential_cache *cache, arena *a, aws_keys *out, parka_error *err);
/* The server called `keys` expired, so the next call looks again. */
void credentials_distrust(credential_cache *cache, const aws_keys *keys);

/* The settings by which a bucket is reached. Each comes from the storage options, else from the environment, else from
 * the AWS profile. "Storage options" in docs/options.md describes them, and settings.c has their names and defaults. */
#pragma once

#include "net/url.h"
#include "net/xml.h"
#include "store/s3/profile.h"

typedef enum {
    S3_ACCESS_KEY_ID,
    S3_SECRET_ACCESS_KEY,
    S3_SESSION_TOKEN,
    S3_SKIP_SIGNATURE,
    S3_PROFILE,
    S3_CONFIG_FILE,
    S3_CREDENTIALS_FILE,
    S3_ROLE_ARN,
    S3_ROLE_SESSION_NAME,
    S3_WEB_IDENTITY_FILE,
    S3_STS_ENDPOINT,
    S3_CONTAINER_RELATIVE_URI,
    S3_CONTAINER_FULL_URI,
    S3_CONTAINER_TOKEN,
    S3_CONTAINER_TOKEN_FILE,
    S3_METADATA_ENDPOINT,
    S3_METADATA_DISABLED,
    S3_REGION,
    S3_ENDPOINT,
    S3_ALLOW_HTTP,
    S3_VIRTUAL_HOSTED,
    S3_FORCE_PATH_STYLE,
    S3_ADDRESSING_STYLE,
    S3_CA_BUNDLE,
    S3_PROXY,
    S3_ENCRYPTION,
    S3_KMS_KEY,
    S3_REQUEST_PAYER,
    S3_CONNECT_TIMEOUT,
    S3_TIMEOUT,
    S3_RETRY_TIMEOUT,
    S3_MAX_RETRIES,
    S3_LOCK_LEASE,
    S3_HEARTBEAT_LEASE,
    S3_CONDITIONAL_PUT,
    S3_UNSAFE_RENAME,
    S3_SETTING_COUNT,
} s3_setting;

typedef struct {
    const char *text[S3_SETTING_COUNT]; /* NULL if unset. The region is always set. */
    int64_t number[S3_SETTING_COUNT];   /* The value of a flag or a count, or a duration in milliseconds. */
    bool given[S3_SETTING_COUNT];       /* It came from a storage option. */
    profile_files files;
    const char *bucket;
    const char *root;     /* The table's key: "", or with a slash at its end. */
    url_address endpoint; /* Its host is NULL for AWS itself. */
    bool bucket_in_host;
    http_settings http;
} s3_settings;

/* Everything is copied into `a`. No message quotes a value. */
parka_status s3_settings_load(arena *a, const char *uri, const parka_option *options, size_t count, s3_settings *out,
                              parka_error *err);

/* The host of one of AWS's own services, such as "s3.eu-west-1.amazonaws.com". NULL when out of memory. */
const char *aws_host(arena *a, const char *service, const char *region);
/* Whether the name is safe to put into a host name. */
bool aws_region_is_sound(const char *region);
/* Where requests for the bucket go while it is taken to be in `region`. */
parka_status s3_bucket_address(arena *a, const s3_settings *settings, const char *region, url_address *out,
                               parka_error *err);

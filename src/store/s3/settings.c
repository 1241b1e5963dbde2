#include "store/s3/settings.h"

#include <ctype.h>
#include <strings.h>

#include "util/message/nearest.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define LONGEST_HEARTBEAT_MS 120000 /* Spark treats the writer of an older heartbeat as dead. */
#define SHORTEST_LEASE_MS 1000

typedef enum { TEXT, FLAG, COUNT, DURATION } value_kind;

/* Each setting's names as a storage option, and its environment variables. An option's name may be in any case, and may
 * start with "aws_". */
static const struct {
    const char *names[3], *variables[3];
    value_kind kind;
    int64_t fallback;
} known[S3_SETTING_COUNT] = {
    [S3_ACCESS_KEY_ID] = {{"access_key_id"}, {"AWS_ACCESS_KEY_ID"}, TEXT, 0},
    [S3_SECRET_ACCESS_KEY] = {{"secret_access_key"}, {"AWS_SECRET_ACCESS_KEY"}, TEXT, 0},
    [S3_SESSION_TOKEN] = {{"session_token", "token"}, {"AWS_SESSION_TOKEN"}, TEXT, 0},
    [S3_SKIP_SIGNATURE] = {{"skip_signature"}, {"AWS_SKIP_SIGNATURE"}, FLAG, 0},
    [S3_PROFILE] = {{"profile"}, {"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}, TEXT, 0},
    [S3_CONFIG_FILE] = {{"config_file"}, {"AWS_CONFIG_FILE"}, TEXT, 0},
    [S3_CREDENTIALS_FILE] = {{"shared_credentials_file"}, {"AWS_SHARED_CREDENTIALS_FILE"}, TEXT, 0},
    [S3_ROLE_ARN] = {{"role_arn", "iam_role_arn", "s3_assume_role_arn"}, {"AWS_ROLE_ARN"}, TEXT, 0},
    [S3_ROLE_SESSION_NAME] = {{"role_session_name", "iam_role_session_name", "s3_role_session_name"},
                              {"AWS_ROLE_SESSION_NAME"},
                              TEXT,
                              0},
    [S3_WEB_IDENTITY_FILE] = {{"web_identity_token_file"}, {"AWS_WEB_IDENTITY_TOKEN_FILE"}, TEXT, 0},
    [S3_STS_ENDPOINT] = {{"endpoint_url_sts", "sts_endpoint"}, {"AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"}, TEXT, 0},
    [S3_CONTAINER_RELATIVE_URI] = {{"container_credentials_relative_uri"},
                                   {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"},
                                   TEXT,
                                   0},
    [S3_CONTAINER_FULL_URI] = {{"container_credentials_full_uri"}, {"AWS_CONTAINER_CREDENTIALS_FULL_URI"}, TEXT, 0},
    [S3_CONTAINER_TOKEN] = {{"container_authorization_token"}, {"AWS_CONTAINER_AUTHORIZATION_TOKEN"}, TEXT, 0},
    [S3_CONTAINER_TOKEN_FILE] = {{"container_authorization_token_file"},
                                 {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"},
                                 TEXT,
                                 0},
    [S3_METADATA_ENDPOINT] = {{"metadata_endpoint", "ec2_metadata_service_endpoint"},
                              {"AWS_EC2_METADATA_SERVICE_ENDPOINT"},
                              TEXT,
                              0},
    [S3_METADATA_DISABLED] = {{"ec2_metadata_disabled"}, {"AWS_EC2_METADATA_DISABLED"}, FLAG, 0},
    [S3_REGION] = {{"region", "default_region"}, {"AWS_REGION", "AWS_DEFAULT_REGION"}, TEXT, 0},
    [S3_ENDPOINT] = {{"endpoint_url", "endpoint", "endpoint_url_s3"},
                     {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"},
                     TEXT,
                     0},
    [S3_ALLOW_HTTP] = {{"allow_http"}, {"AWS_ALLOW_HTTP"}, FLAG, 0},
    [S3_VIRTUAL_HOSTED] = {{"virtual_hosted_style_request"}, {"AWS_VIRTUAL_HOSTED_STYLE_REQUEST"}, FLAG, 0},
    [S3_FORCE_PATH_STYLE] = {{"force_path_style"}, {"AWS_FORCE_PATH_STYLE"}, FLAG, 0},
    [S3_ADDRESSING_STYLE] = {{"s3_addressing_style"}, {"AWS_S3_ADDRESSING_STYLE"}, TEXT, 0},
    [S3_CA_BUNDLE] = {{"ca_bundle", "certificate_path"}, {"AWS_CA_BUNDLE", "SSL_CERT_FILE"}, TEXT, 0},
    [S3_PROXY] = {{"proxy_url"}, {"AWS_PROXY_URL"}, TEXT, 0},
    [S3_ENCRYPTION] = {{"server_side_encryption"}, {"AWS_SERVER_SIDE_ENCRYPTION"}, TEXT, 0},
    [S3_KMS_KEY] = {{"sse_kms_key_id"}, {"AWS_SSE_KMS_KEY_ID"}, TEXT, 0},
    [S3_REQUEST_PAYER] = {{"request_payer"}, {"AWS_REQUEST_PAYER"}, FLAG, 0},
    [S3_CONNECT_TIMEOUT] = {{"connect_timeout"}, {"PARKA_S3_CONNECT_TIMEOUT"}, DURATION, 5000},
    [S3_TIMEOUT] = {{"timeout"}, {"PARKA_S3_TIMEOUT"}, DURATION, 20000},
    [S3_RETRY_TIMEOUT] = {{"retry_timeout"}, {"PARKA_S3_RETRY_TIMEOUT"}, DURATION, 180000},
    [S3_MAX_RETRIES] = {{"max_retries"}, {"PARKA_S3_MAX_RETRIES"}, COUNT, 10},
    [S3_LOCK_LEASE] = {{"lock_lease"}, {"PARKA_S3_LOCK_LEASE"}, DURATION, 50000},
    [S3_HEARTBEAT_LEASE] = {{"heartbeat_lease"}, {"PARKA_S3_HEARTBEAT_LEASE"}, DURATION, LONGEST_HEARTBEAT_MS},
    [S3_CONDITIONAL_PUT] = {{"conditional_put"}, {0}, TEXT, 0},
    [S3_UNSAFE_RENAME] = {{"s3_allow_unsafe_rename"}, {0}, FLAG, 0}, /* parka renames nothing. */
};

static parka_status find_setting(const char *key, size_t *out, parka_error *err) {
    const char *name = strncasecmp(key, "aws_", 4) ? key : key + 4;
    text_nearest nearest = {.typed = name};
    for (*out = 0; *out < S3_SETTING_COUNT; ++*out) {
        for (size_t i = 0; i < COUNT_OF(known->names) && known[*out].names[i]; i++) {
            if (!strcasecmp(name, known[*out].names[i])) return PARKA_OK;
            text_nearest_offer(&nearest, known[*out].names[i]);
        }
    }

    if (!strcasecmp(name, "allow_invalid_certificates"))
        return err_set(err, PARKA_UNSUPPORTED, "%s is not supported: TLS is always verified, so give aws_ca_bundle",
                       key);
    if (!strcasecmp(name, "s3_locking_provider"))
        return err_set(err, PARKA_UNSUPPORTED, "%s is not supported: the lock is a file in the table", key);
    return err_set(err, PARKA_BAD_INPUT, "unknown storage option '%s'; the nearest is '%.*s%s'", key, (int)(name - key),
                   key, nearest.name);
}

static bool parse_flag(const char *text, int64_t *out) {
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *out = (int64_t)(i % 2);
        if (!strcasecmp(text, words[i])) return true;
    }
    return false;
}

static bool parse_number(const char *text, value_kind kind, int64_t *out) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1},         {"", 1000},   {"s", 1000},    {"sec", 1000},
                 {"seconds", 1000}, {"m", 60000}, {"min", 60000}, {"h", 3600000}};
    size_t digits = text_digits(text);
    const char *unit = text + digits + strspn(text + digits, " ");
    if (!digits || digits > 9) return false;
    *out = strtoll(text, NULL, 10);

    if (kind == COUNT) return !*unit;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!strcmp(unit, units[i].name)) return (*out *= units[i].ms) > 0;
    }
    return false;
}

/* Sets one setting from its text. An empty value leaves it unset. `name` is for messages. */
static parka_status set_value(arena *a, s3_settings *s, size_t which, const char *name, const char *value,
                              parka_error *err) {
    static const char *const forms[] = {
        [FLAG] = "true or false", [COUNT] = "a whole number", [DURATION] = "a duration, such as 30s or 500ms"};
    value_kind kind = known[which].kind;
    if (!value || !*value) return PARKA_OK;

    if (!(s->text[which] = arena_strdup(a, value))) return err_memory(err);
    if (kind == TEXT ||
        (kind == FLAG ? parse_flag(value, &s->number[which]) : parse_number(value, kind, &s->number[which])))
        return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "%s must be %s", name, forms[kind]);
}

static parka_status take_options(arena *a, s3_settings *s, const parka_option *options, size_t count,
                                 parka_error *err) {
    for (const parka_option *option = options; count && option < options + count; option++) {
        size_t which;
        TRY(find_setting(text_or(option->key, ""), &which, err));
        if (s->text[which] && strcasestr(text_or(option->key, ""), "default_region")) continue;
        TRY(set_value(a, s, which, option->key, option->value, err));
        s->given[which] = s->text[which];
    }
    return PARKA_OK;
}

/* The key id, secret and token must come from one place. So if an option names any source of credentials, those in the
 * environment are ignored. */
static parka_status take_environment(arena *a, s3_settings *s, parka_error *err) {
    bool options_name_credentials =
        s->given[S3_ACCESS_KEY_ID] || s->given[S3_SECRET_ACCESS_KEY] || s->given[S3_PROFILE];
    for (size_t which = 0; which < S3_SETTING_COUNT; which++) {
        if (!s->text[which]) s->number[which] = known[which].fallback;
        if (which <= S3_SESSION_TOKEN && (options_name_credentials || s->given[S3_WEB_IDENTITY_FILE])) continue;
        if (which == S3_WEB_IDENTITY_FILE && options_name_credentials) continue;
        for (size_t i = 0; !s->text[which] && i < COUNT_OF(known->variables) && known[which].variables[i]; i++)
            TRY(set_value(a, s, which, known[which].variables[i], getenv(known[which].variables[i]), err));
    }
    return PARKA_OK;
}

static parka_status take_profile(arena *a, s3_settings *s, parka_error *err) {
    const char *home = getenv("HOME");
    aws_profile profile;
    s->files = (profile_files){s->text[S3_CONFIG_FILE], s->text[S3_CREDENTIALS_FILE]};
    if (home && !s->files.config) s->files.config = arena_printf(a, "%s/.aws/config", home);
    if (home && !s->files.credentials) s->files.credentials = arena_printf(a, "%s/.aws/credentials", home);
    if (home && !(s->files.config && s->files.credentials)) return err_memory(err);

    TRY(profile_load(a, s->files, text_or(s->text[S3_PROFILE], "default"), &profile, err));
    if (s->text[S3_PROFILE] && !profile.found && strcmp(profile.name, "default") != 0)
        return err_set(err, PARKA_BAD_INPUT, "there is no AWS profile '%s'", profile.name);

    s->text[S3_REGION] = text_or(s->text[S3_REGION], text_or(profile_get(&profile, "region"), "us-east-1"));
    s->text[S3_ENDPOINT] = text_or(s->text[S3_ENDPOINT], profile_get(&profile, "endpoint_url"));
    s->text[S3_CA_BUNDLE] = text_or(s->text[S3_CA_BUNDLE], profile_get(&profile, "ca_bundle"));
    return PARKA_OK;
}

/* As in Hadoop, the path is the key itself, with no escapes. */
static parka_status take_uri(arena *a, s3_settings *s, const char *uri, parka_error *err) {
    const char *bucket = strchr(uri, ':') + strlen("://"), *path = bucket + strcspn(bucket, "/");
    size_t size = (size_t)(path - bucket);
    if (strspn(bucket, LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-") != size || !isalnum((uint8_t)*bucket))
        return err_set(err, PARKA_BAD_INPUT, "an S3 address is s3://bucket/path, with no user, password or port");

    s->bucket = arena_strndup(a, bucket, size);
    path += *path == '/';
    for (size = strlen(path); size && path[size - 1] == '/';) size--;
    s->root = arena_printf(a, "%.*s%s", (int)size, path, size ? "/" : "");
    return s->bucket && s->root ? PARKA_OK : err_memory(err);
}

static parka_status choose_endpoint(arena *a, s3_settings *s, parka_error *err) {
    const char *url = s->text[S3_ENDPOINT], *style = s->text[S3_ADDRESSING_STYLE];
    if (url) TRY(url_parse_address(a, url, "the S3 endpoint", &s->endpoint, err));
    if (url && !s->endpoint.secure && !s->number[S3_ALLOW_HTTP]) {
        return err_set(
            err, PARKA_BAD_INPUT,
            "the S3 endpoint has no TLS; to allow that, set AWS_ALLOW_HTTP=true or the storage option allow_http");
    }

    /* A bucket goes into the host name only if it is a plain label, since AWS's certificates cover no name with a dot
     * in it. */
    s->bucket_in_host = !url && !s->bucket[strspn(s->bucket, LOWER_AND_DIGITS "-")];
    if (s->text[S3_VIRTUAL_HOSTED]) s->bucket_in_host = s->number[S3_VIRTUAL_HOSTED];
    if (text_equal(style, "virtual")) s->bucket_in_host = true;
    if (s->number[S3_FORCE_PATH_STYLE] || text_equal(style, "path")) s->bucket_in_host = false;
    return PARKA_OK;
}

static parka_status check_values(const s3_settings *s, parka_error *err) {
    if (!s->text[S3_ACCESS_KEY_ID] != !s->text[S3_SECRET_ACCESS_KEY])
        return err_set(err, PARKA_BAD_INPUT, "aws_access_key_id and aws_secret_access_key must be given together");
    if (!aws_region_is_sound(s->text[S3_REGION]))
        return err_set(err, PARKA_BAD_INPUT, "the region must be a name such as eu-west-1");
    if (s->text[S3_CONDITIONAL_PUT] && strcasecmp(s->text[S3_CONDITIONAL_PUT], "etag") != 0)
        return err_set(err, PARKA_UNSUPPORTED, "conditional_put can only be etag");
    if (MIN(s->number[S3_LOCK_LEASE], s->number[S3_HEARTBEAT_LEASE]) < SHORTEST_LEASE_MS ||
        s->number[S3_HEARTBEAT_LEASE] > LONGEST_HEARTBEAT_MS)
        return err_set(err, PARKA_BAD_INPUT, "lock_lease must be at least 1s, and heartbeat_lease from 1s to 120s");
    return PARKA_OK;
}

parka_status s3_settings_load(arena *a, const char *uri, const parka_option *options, size_t count, s3_settings *out,
                              parka_error *err) {
    *out = (s3_settings){0};
    TRY(take_uri(a, out, uri, err));
    TRY(take_options(a, out, options, count, err));
    TRY(take_environment(a, out, err));
    TRY(take_profile(a, out, err));
    TRY(choose_endpoint(a, out, err));
    out->http = (http_settings){out->text[S3_CA_BUNDLE], out->text[S3_PROXY],
                                .connect_ms = out->number[S3_CONNECT_TIMEOUT], .stall_ms = out->number[S3_TIMEOUT]};
    return check_values(out, err);
}

bool aws_region_is_sound(const char *region) {
    return *region && !region[strspn(region, LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")];
}

const char *aws_host(arena *a, const char *service, const char *region) {
    return arena_printf(a, "%s.%s.amazonaws.com%s", service, region, text_starts(region, "cn-") ? ".cn" : "");
}

parka_status s3_bucket_address(arena *a, const s3_settings *settings, const char *region, url_address *out,
                               parka_error *err) {
    const char *bucket = settings->bucket;
    *out = settings->endpoint.host ? settings->endpoint : (url_address){true, aws_host(a, "s3", region), ""};
    if (!out->host) return err_memory(err);

    /* With delta-rs, a virtual-hosted endpoint names the bucket itself. */
    bool named = settings->endpoint.host && text_starts(out->host, bucket) && out->host[strlen(bucket)] == '.';
    if (!settings->bucket_in_host) out->path = arena_printf(a, "%s/%s", out->path, bucket);
    else if (!named) out->host = arena_printf(a, "%s.%s", bucket, out->host);
    return out->host && out->path ? PARKA_OK : err_memory(err);
}

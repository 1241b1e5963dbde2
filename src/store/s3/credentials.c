#include "store/s3/credentials.h"

#include "store/s3/roles.h"
#include "util/clock.h"

#define REFRESH_AHEAD_MS 300000
#define LONGEST_CHAIN 8 /* Of profiles that name each other as source_profile. */

static parka_status keys_of_profile(arena *a, const s3_settings *s, const char *name, unsigned depth, aws_keys *out,
                                    parka_error *err);

static aws_keys own_keys(const aws_profile *entries) {
    const char *secret = profile_get(entries, "aws_secret_access_key");
    return (aws_keys){secret ? profile_get(entries, "aws_access_key_id") : NULL, secret,
                      profile_get(entries, "aws_session_token"), 0};
}

static aws_keys given_keys(const s3_settings *s) {
    return (aws_keys){s->text[S3_ACCESS_KEY_ID], s->text[S3_SECRET_ACCESS_KEY], s->text[S3_SESSION_TOKEN], 0};
}

/* The keys with which a profile assumes its role. */
static parka_status source_keys(arena *a, const s3_settings *s, const aws_profile *entries, unsigned depth,
                                aws_keys *out, parka_error *err) {
    const char *profile = profile_get(entries, "source_profile"), *source = profile_get(entries, "credential_source");
    if (profile_get(entries, "mfa_serial"))
        return err_set(err, PARKA_UNSUPPORTED, "the profile '%s' needs an MFA code, which parka cannot ask for",
                       entries->name);

    if (text_equal(source, "Ec2InstanceMetadata")) return role_of_instance(a, s, out, err);
    if (text_equal(source, "EcsContainer")) return role_of_container(a, s, out, err);
    if (text_equal(source, "Environment"))
        *out = (aws_keys){getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"), getenv("AWS_SESSION_TOKEN"), 0};
    else if (profile && depth < LONGEST_CHAIN) TRY(keys_of_profile(a, s, profile, depth + 1, out, err));
    if (out->id && out->secret) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the profile '%s' has a role_arn, but its source gives no keys",
                   entries->name);
}

/* Leaves `out` empty if the profile names no source of keys. `depth` is above 0 if the profile is another's
 * source_profile, and then its own keys outrank its role. */
static parka_status keys_of_profile(arena *a, const s3_settings *s, const char *name, unsigned depth, aws_keys *out,
                                    parka_error *err) {
    aws_profile entries;
    aws_keys source = {0};
    TRY(profile_load(a, s->files, name, &entries, err));
    aws_role role = {profile_get(&entries, "role_arn"), profile_get(&entries, "role_session_name"),
                     profile_get(&entries, "external_id")};
    const char *token_file = profile_get(&entries, "web_identity_token_file"),
               *command = profile_get(&entries, "credential_process");

    *out = own_keys(&entries);
    if (out->id && (depth || !role.arn)) return PARKA_OK;
    if (token_file) return role_of_web_identity(a, s, &role, token_file, out, err);
    if (role.arn) {
        TRY(source_keys(a, s, &entries, depth, &source, err));
        return role_assume(a, s, &role, &source, out, err);
    }
    if (command) return role_of_process(a, command, out, err);

    if (!profile_get(&entries, "sso_session") && !profile_get(&entries, "sso_start_url")) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED,
                   "the profile '%s' uses SSO, which is not supported; use one with credential_process = aws configure "
                   "export-credentials --profile %s",
                   name, name);
}

static parka_status find_keys(arena *a, const s3_settings *s, aws_keys *out, parka_error *err) {
    aws_role role = {s->text[S3_ROLE_ARN], s->text[S3_ROLE_SESSION_NAME], NULL};
    aws_keys found = given_keys(s);
    const char *token_file = s->text[S3_WEB_IDENTITY_FILE];
    if (!found.id && token_file) return role_of_web_identity(a, s, &role, token_file, out, err);

    if (!found.id) TRY(keys_of_profile(a, s, text_or(s->text[S3_PROFILE], "default"), 0, &found, err));
    bool in_container = s->text[S3_CONTAINER_RELATIVE_URI] || s->text[S3_CONTAINER_FULL_URI];
    if (!found.id) TRY((in_container ? role_of_container : role_of_instance)(a, s, &found, err));

    if (s->given[S3_ROLE_ARN]) return role_assume(a, s, &role, &found, out, err);
    *out = found;
    return PARKA_OK;
}

/* If the source is down, the old keys stay in use until they expire, and we try again after a quarter of that time. */
static parka_status refresh(credential_cache *cache, int64_t now_ms, parka_error *err) {
    arena a = {.mem = cache->a.mem};
    aws_keys keys;
    parka_status rc = find_keys(&a, cache->settings, &keys, err);
    if (rc) {
        arena_clear(&a);
        cache->refresh_ms = now_ms + (cache->keys.expires_ms - now_ms) / 4;
        return cache->keys.expires_ms > now_ms ? PARKA_OK : rc;
    }

    arena_clear(&cache->a);
    cache->a = a;
    cache->keys = keys;
    cache->refresh_ms =
        keys.expires_ms ? keys.expires_ms - MIN(REFRESH_AHEAD_MS, (keys.expires_ms - now_ms) / 2) : INT64_MAX;
    return PARKA_OK;
}

void credentials_init(credential_cache *cache, mem_pool *mem, const s3_settings *settings) {
    *cache = (credential_cache){.settings = settings, .a.mem = mem};
    pthread_mutex_init(&cache->lock, NULL);
}

void credentials_clear(credential_cache *cache) {
    pthread_mutex_destroy(&cache->lock);
    arena_clear(&cache->a);
}

parka_status credentials_get(credential_cache *cache, arena *a, aws_keys *out, parka_error *err) {
    const aws_keys *keys = &cache->keys;
    pthread_mutex_lock(&cache->lock);
    int64_t now_ms = clock_system()->now_ms(clock_system());
    parka_status rc = now_ms >= cache->refresh_ms ? refresh(cache, now_ms, err) : PARKA_OK;
    if (!rc) {
        *out = (aws_keys){arena_strdup(a, keys->id), arena_strdup(a, keys->secret),
                          keys->token ? arena_strdup(a, keys->token) : NULL, keys->expires_ms};
        if (!out->id || !out->secret || (keys->token && !out->token)) rc = err_memory(err);
    }
    pthread_mutex_unlock(&cache->lock);
    return rc;
}

void credentials_distrust(credential_cache *cache, const aws_keys *keys) {
    pthread_mutex_lock(&cache->lock);
    if (text_equal(cache->keys.id, keys->id)) cache->refresh_ms = 0;
    pthread_mutex_unlock(&cache->lock);
}

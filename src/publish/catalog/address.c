#include "publish/catalog/address.h"

#include <ctype.h>

#include "os/os.h"
#include "store/s3/settings.h"

#define WORD_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define METASTORE_PORT "9083"
#define WAREHOUSE_QUERY "warehouse="
#define LONGEST_NAME 120 /* A metastore takes 128 bytes, and the longest suffix has 8. */
#define DEFAULT_TIMEOUT_MS 5000
#define DEFAULT_PATIENT_TIMEOUT_MS 30000
#define LONGEST_TIMEOUT_S 3600

static bool is_made_of(const char *text, const char *allowed) { return *text && !text[strspn(text, allowed)]; }

const char *catalog_variable(const char *name) {
    const char *value = os_trusted_variable(name);
    return value && *value ? value : NULL;
}

/* As in hive.metastore.uris, several servers may stand in for each other. */
static parka_status parse_metastores(arena *a, const char *uri, catalog_address *out, parka_error *err) {
    TRY(text_split(a, uri, &out->hosts, err));
    for (size_t i = 0; i < out->hosts.count; i++) {
        const char *given = out->hosts.at[i];
        const char *as_url = arena_printf(a, "http://%s", given + (text_starts(given, "thrift://") ? 9 : 0));
        url_address address;
        if (!as_url) return err_memory(err);
        TRY(url_parse_address(a, as_url, "a metastore's URI", &address, err));
        if (*address.path)
            return err_set(err, PARKA_BAD_INPUT, "a metastore's URI is thrift://HOST:PORT, with no path");

        bool has_port = strchr(address.host, ':') && !text_ends(address.host, "]");
        out->hosts.at[i] = has_port ? address.host : arena_printf(a, "%s:" METASTORE_PORT, address.host);
        if (!out->hosts.at[i]) return err_memory(err);
    }
    return PARKA_OK;
}

static parka_status parse_glue(arena *a, const char *rest, catalog_address *out, parka_error *err) {
    size_t size = strcspn(rest, "/");
    if (size && !(out->region = arena_strndup(a, rest, size))) return err_memory(err);
    if (rest[size] && rest[size + 1]) out->catalog_id = rest + size + 1;

    bool has_bad_region = out->region && (!isalpha((uint8_t)*out->region) || !aws_region_is_sound(out->region));
    if (has_bad_region || (out->catalog_id && text_digits(out->catalog_id) != strlen(out->catalog_id)))
        return err_set(err, PARKA_BAD_INPUT, "Glue's URI is glue://, glue://REGION or glue://REGION/ACCOUNT_ID");
    return PARKA_OK;
}

static parka_status parse_rest(arena *a, const char *uri, catalog_address *out, parka_error *err) {
    const char *query = strchr(uri, '?'), *url = query ? arena_strndup(a, uri, (size_t)(query - uri)) : uri;
    if (!url) return err_memory(err);
    if (query && text_starts(query + 1, WAREHOUSE_QUERY)) out->warehouse = query + 1 + strlen(WAREHOUSE_QUERY);
    if (query && !(out->warehouse && is_made_of(out->warehouse, WORD_BYTES "-.~%:/")))
        return err_set(err, PARKA_BAD_INPUT, "the only query that a catalog's URI may have is ?warehouse=NAME");
    return url_parse_address(a, url, "a REST catalog's URI", &out->url, err);
}

static parka_status parse_name(arena *a, const char *name, catalog_address *out, parka_error *err) {
    bool is_rest = out->kind == CATALOG_REST;
    char *database = arena_strdup(a, name);
    if (!database) return err_memory(err);
    char *dot = strrchr(database, '.');
    if (!dot || *name == '.' || strstr(name, "..") || !dot[1])
        return err_set(err, PARKA_BAD_INPUT, "the name '%s' must have the form DATABASE.TABLE", name);

    /* Hive and Glue keep names in lower case. */
    for (char *at = database; !is_rest && *at; at++) *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    *dot = 0;
    out->database = database;
    out->table = dot + 1;

    const char *allowed = is_rest ? WORD_BYTES "-." : out->kind == CATALOG_GLUE ? WORD_BYTES "-" : WORD_BYTES;
    if (!is_made_of(out->database, allowed) || !is_made_of(out->table, allowed)) {
        return err_set(err, PARKA_BAD_INPUT, "the name '%s' must be DATABASE.TABLE, each of letters, digits%s", name,
                       out->kind == CATALOG_METASTORE ? " and _" : ", - and _");
    }
    if (MAX(strlen(out->database), strlen(out->table)) > LONGEST_NAME)
        return err_set(err, PARKA_BAD_INPUT, "a name in a catalog may have at most %d characters", LONGEST_NAME);
    return PARKA_OK;
}

static parka_status read_timeout(catalog_address *out, parka_error *err) {
    const char *text = catalog_variable("PARKA_CATALOG_TIMEOUT");
    out->timeout_ms = DEFAULT_TIMEOUT_MS;
    out->patient_timeout_ms = DEFAULT_PATIENT_TIMEOUT_MS;
    if (!text) return PARKA_OK;
    char *unit;
    long long seconds = strtoll(text, &unit, 10);
    if (seconds < 1 || seconds > LONGEST_TIMEOUT_S || (*unit && !text_equal(unit, "s")))
        return err_set(err, PARKA_BAD_INPUT, "PARKA_CATALOG_TIMEOUT must be from 1 to %d seconds", LONGEST_TIMEOUT_S);
    out->timeout_ms = out->patient_timeout_ms = seconds * 1000;
    return PARKA_OK;
}

parka_status catalog_address_parse(arena *a, const char *uri, const char *name, catalog_address *out,
                                   parka_error *err) {
    *out = (catalog_address){0};
    if (text_starts(uri, "thrift://")) {
        out->kind = CATALOG_METASTORE;
        TRY(parse_metastores(a, uri, out, err));
    } else if (text_starts(uri, "glue://")) {
        out->kind = CATALOG_GLUE;
        TRY(parse_glue(a, uri + strlen("glue://"), out, err));
    } else if (text_starts(uri, "https://") || text_starts(uri, "http://")) {
        out->kind = CATALOG_REST;
        TRY(parse_rest(a, uri, out, err));
    } else {
        return err_set(err, PARKA_BAD_INPUT,
                       "a catalog's URI starts with thrift:// (Hive Metastore), glue:// (AWS Glue), or https:// or "
                       "http:// (Iceberg REST)");
    }
    TRY(parse_name(a, name, out, err));
    return read_timeout(out, err);
}

/* A local path keeps one slash at its start, and an S3 address two, so the two kinds never compare equal. */
static span without_scheme(const char *location) {
    static const char *const s3_schemes[] = {"s3:", "s3a:", "s3n:"};
    if (text_starts(location, "file:")) location += strlen("file:");
    while (text_starts(location, "//")) location++;
    for (size_t i = 0; i < COUNT_OF(s3_schemes); i++) {
        if (text_starts(location, s3_schemes[i])) location += strlen(s3_schemes[i]);
    }

    span path = span_of_text(location);
    while (path.size && path.at[path.size - 1] == '/') path.size--;
    return path;
}

bool catalog_same_location(const char *one, const char *other) {
    return one && other && span_equal(without_scheme(one), without_scheme(other));
}

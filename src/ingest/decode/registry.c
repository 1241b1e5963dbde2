#include "ingest/decode/registry.h"

#include <ctype.h>

#include "column/decimal.h"
#include "column/text/parse.h"
#include "format/avro/type.h"
#include "table/timeline/avro_models.h"
#include "util/encoding/base64.h"

#define OPTION_PREFIX "schema.registry."

enum {
    ASK_MS = 5000,
    RETRY_MS = 500, /* With `once`, whose whole wait is short. */
    DEFAULT_MAX_WAIT_MS = 30000,
    MISSING_FOR_MS = 10000, /* How long an id is not asked for again, once it had no usable schema. */
    MOST_REFERENCES = 256,
    /* The registry's own codes for a subject, a version and a schema that it does not have. */
    FIRST_NOT_FOUND = 40401,
    LAST_NOT_FOUND = 40403,
};

typedef struct known_schema {
    uint32_t id;
    const avro_schema *schema;
    int64_t asked_ms;
    char *fault; /* Why there is no schema. */
} known_schema;

/* Confluent's clients take these with the prefix and without. */
static const char *setting_name(const char *name) {
    return text_starts(name, OPTION_PREFIX) ? name + strlen(OPTION_PREFIX) : name;
}

bool registry_owns_option(const char *name) {
    return text_starts(name, OPTION_PREFIX) || text_starts(name, "basic.auth.");
}

static void put_unescaped(span text, buf *out) {
    for (size_t i = 0; i < text.size; i++) {
        bool is_escape = text.at[i] == '%' && i + 2 < text.size && isxdigit(text.at[i + 1]) && isxdigit(text.at[i + 2]);
        buf_put_byte(out, is_escape ? (uint8_t)(parse_hex_digit(text.at[i + 1]) * 16 + parse_hex_digit(text.at[i + 2]))
                                    : text.at[i]);
        i += is_escape ? 2 : 0;
    }
}

static parka_status take_url(schema_registry *registry, const char *url, buf *login, parka_error *err) {
    const char *scheme = text_starts(url, "https://") ? "https://" : "http://";
    if (!text_starts(url, scheme))
        return err_set(err, PARKA_BAD_INPUT, "the schema registry's URL must start with http:// or https://");

    /* The login ends at the last @, since people paste passwords that have slashes and @s of their own. */
    const char *rest = url + strlen(scheme), *at = strrchr(rest, '@');
    if (at) put_unescaped((span){(const uint8_t *)rest, (size_t)(at - rest)}, login);
    const char *host = at ? at + 1 : rest;
    size_t length = strlen(host);
    while (length && host[length - 1] == '/') length--;
    if (!length || strpbrk(host, "?#, "))
        return err_set(err, PARKA_BAD_INPUT, "the schema registry is one URL, with a host and no query");
    registry->url = arena_printf(&registry->a, "%s%.*s", scheme, (int)length, host);
    return registry->url ? PARKA_OK : err_memory(err);
}

static parka_status take_settings(schema_registry *registry, buf *login, parka_error *err) {
    const parka_ingest_options *options = registry->sink->options;
    for (size_t i = 0; i < options->num_kafka_options; i++) {
        parka_option given = options->kafka_options[i];
        if (!given.key || !given.value) continue; /* The Kafka client refuses it. */
        if (!strcmp(given.key, "socket.timeout.ms")) registry->max_wait_ms = strtoll(given.value, NULL, 10);
        if (!registry_owns_option(given.key)) continue;

        const char *name = setting_name(given.key);
        if (!strcmp(name, "basic.auth.user.info")) {
            login->size = 0;
            buf_put_text(login, given.value);
        } else if (!strcmp(name, "ssl.ca.location")) {
            registry->ca_file = given.value;
        } else if (strcmp(name, "basic.auth.credentials.source") != 0 && strcmp(name, "url") != 0) {
            return err_set(err, PARKA_BAD_INPUT,
                           "of the schema registry's settings parka takes " OPTION_PREFIX
                           "basic.auth.user.info and " OPTION_PREFIX "ssl.ca.location, not %s",
                           given.key);
        }
    }
    return PARKA_OK;
}

parka_status registry_open(const ingest_sink *sink, schema_registry *out, parka_error *err) {
    mem_pool *mem = sink->a.mem;
    buf login = {.mem = mem}, header = login;
    *out = (schema_registry){sink,
                             .a.mem = mem,
                             .max_wait_ms = DEFAULT_MAX_WAIT_MS,
                             .known.mem = mem,
                             .reply = http_reply_new(mem),
                             .send = http_send};
    parka_status rc = take_url(out, sink->options->schema_registry, &login, err);
    if (!rc) rc = take_settings(out, &login, err);
    if (!rc) rc = buf_status(&login, err);

    if (!rc && login.size) {
        buf_put_text(&header, "Basic ");
        base64_encode(&header, buf_span(&login));
        out->authorization = arena_strdup(&out->a, buf_text(&header));
        if (!out->authorization || header.failed) rc = err_memory(err);
    }
    buf_clear(&login);
    buf_clear(&header);
    return rc;
}

void registry_close(schema_registry *registry) {
    for (size_t i = 0; i < registry->known.count; i++) mem_free(registry->known.at[i].fault);
    VEC_CLEAR(&registry->known);
    http_reply_clear(&registry->reply);
    arena_clear(&registry->a);
}

/* Sends the request until an answer comes that another try would not change. */
static parka_status send_with_retries(schema_registry *registry, const char *url, parka_error *err) {
    const ingest_sink *sink = registry->sink;
    const http_settings settings = {registry->ca_file, .connect_ms = ASK_MS, .stall_ms = ASK_MS};
    http_request request = {.method = "GET", .url = url};
    http_reply *reply = &registry->reply;
    http_add(&request.headers, "accept", "application/vnd.schemaregistry.v1+json, application/json");
    http_add(&request.headers, "authorization", registry->authorization);

    int64_t began_ms = clock_steady_ms();
    backoff pauses = {0};
    for (bool has_waited = false;; has_waited = true) {
        parka_error trouble;
        parka_status rc = registry->send(&settings, &request, reply, &trouble);
        if (!rc && !http_is_busy(reply->status)) {
            if (has_waited) sink_notice(sink, "the schema registry answers again");
            parka_job_succeeded(sink->options->job, PARKA_PART_SOURCE);
            return PARKA_OK;
        }

        if (!rc) err_describe(&trouble, PARKA_IO, "it answers with HTTP %d", reply->status);
        bool gives_up = sink->options->once && clock_steady_ms() - began_ms >= registry->max_wait_ms;
        if (gives_up || (rc && !reply->transient))
            return err_set(err, rc == PARKA_NO_MEMORY ? rc : PARKA_IO, "cannot read from the schema registry at %s: %s",
                           registry->url, trouble.message);
        if (!has_waited) sink_notice(sink, "waiting for the schema registry at %s: %s", registry->url, trouble.message);
        parka_job_failed(sink->options->job, PARKA_PART_SOURCE);

        util_clock *clock = sink->table->env.clock;
        int64_t pause_ms = sink->options->once ? RETRY_MS : backoff_next_ms(&pauses);
        for (int waited_ms = 0; waited_ms < pause_ms; waited_ms += SINK_NAP_MS) {
            if (!sink_proceeds(sink)) return err_set(err, PARKA_CANCELLED, "it was cancelled");
            clock->sleep_us(clock, (int64_t)SINK_NAP_MS * 1000);
        }
    }
}

/* Gives an answer that has an Avro schema. The caller releases it even after a failure. */
static parka_status ask(schema_registry *registry, const char *url, json_t **out, parka_error *err) {
    const http_reply *reply = &registry->reply;
    TRY(send_with_retries(registry, url, err));
    *out = reply->body.size ? json_loadb((const char *)reply->body.data, reply->body.size, 0, NULL) : NULL;

    if (reply->status == 401 || reply->status == 403)
        return err_set(err, PARKA_IO, "the schema registry at %s %s (HTTP %d)", registry->url,
                       registry->authorization ? "refuses the login"
                                               : "needs a login: set the Kafka option " OPTION_PREFIX
                                                 "basic.auth.user.info to USER:PASSWORD",
                       reply->status);

    /* Any server answers 404 for a wrong path. Only the registry's own codes show that the message's id is at fault. */
    json_int_t code = json_integer_value(json_object_get(*out, "error_code"));
    if (reply->status == 404 && code >= FIRST_NOT_FOUND && code <= LAST_NOT_FOUND)
        return err_set(err, PARKA_BAD_INPUT, "the registry has nothing at %s", url);
    if (reply->status != 200 || !json_text_at(*out, "schema"))
        return err_set(err, PARKA_IO, "%s does not answer as a schema registry does (HTTP %d)", url, reply->status);

    const char *type = text_or(json_text_at(*out, "schemaType"), "AVRO");
    return strcmp(type, "AVRO") ? err_set(err, PARKA_BAD_INPUT, "it is of the type %.40s, and only Avro is read", type)
                                : PARKA_OK;
}

/* A schema may refer to types that other schemas define. All of them are bundled as the fields of one record, each
 * after those that it uses, and parsed together. */
typedef struct {
    schema_registry *registry;
    buf fields, url;
    json_t *seen;
    size_t count;
} schema_bundle;

static parka_status add_schema(schema_bundle *bundle, parka_error *err);

static parka_status add_reference(schema_bundle *bundle, const json_t *reference, parka_error *err) {
    const char *subject = json_text_at(reference, "subject");
    if (!subject) return err_set(err, PARKA_BAD_INPUT, "one of its references names no subject");

    buf *url = &bundle->url;
    url->size = 0;
    buf_printf(url, "%s/subjects/", bundle->registry->url);
    for (const uint8_t *c = (const uint8_t *)subject; *c; c++)
        buf_printf(url, *c < 0x80 && (isalnum(*c) || strchr("-._", *c)) ? "%c" : "%%%02X", *c);
    /* A schema that was retired is still in old messages. */
    buf_printf(url, "/versions/%lld?deleted=true",
               (long long)json_integer_value(json_object_get(reference, "version")));
    const char *text = buf_text(url);
    TRY(buf_status(url, err));

    if (json_object_get(bundle->seen, text)) return PARKA_OK;
    if (json_object_size(bundle->seen) >= MOST_REFERENCES)
        return err_set(err, PARKA_BAD_INPUT, "it refers to over %d other schemas", MOST_REFERENCES);
    return json_object_set_new_nocheck(bundle->seen, text, json_true()) ? err_memory(err) : add_schema(bundle, err);
}

/* Adds the schema at `bundle->url`. */
static parka_status add_schema(schema_bundle *bundle, parka_error *err) {
    json_t *answer = NULL;
    const char *url = buf_text(&bundle->url);
    TRY(buf_status(&bundle->url, err));
    parka_status rc = ask(bundle->registry, url, &answer, err);

    const json_t *references = json_object_get(answer, "references");
    for (size_t i = 0; !rc && i < json_array_size(references); i++)
        rc = add_reference(bundle, json_array_get(references, i), err);
    if (!rc) {
        buf_printf(&bundle->fields, "%s{\"name\":\"schema\",\"type\":%s}", bundle->count ? "," : "",
                   json_text_at(answer, "schema"));
        bundle->count++;
    }
    json_decref(answer);
    return rc;
}

/* Connect's converter claims 64 digits for a decimal whose precision it was not told. This lowers that to the most that
 * a column holds, which is safe because each value is checked. */
static void narrow_decimals(const avro_schema *type, unsigned depth) {
    col_field *column = (col_field *)&type->column;
    if (column->kind == COL_DECIMAL && column->scale <= DECIMAL_MAX_DIGITS)
        column->precision = MIN(column->precision, DECIMAL_MAX_DIGITS);
    for (size_t i = 0; i < type->count && !type->recursive && depth < AVRO_MAX_DEPTH; i++)
        narrow_decimals(type->members[i].type, depth + 1);
}

static parka_status fetch(schema_registry *registry, uint32_t id, const avro_schema **out, parka_error *err) {
    schema_bundle bundle = {registry, .fields.mem = registry->a.mem, .url.mem = registry->a.mem, .seen = json_object()};
    const avro_schema *all;
    buf_printf(&bundle.url, "%s/schemas/ids/%" PRIu32, registry->url, id);
    buf_put_text(&bundle.fields, "{\"type\":\"record\",\"name\":\"parka_bundle\",\"fields\":[");
    parka_status rc = bundle.seen ? add_schema(&bundle, err) : err_memory(err);
    buf_put_text(&bundle.fields, "]}");
    if (!rc) rc = buf_status(&bundle.fields, err);

    if (!rc) {
        rc = avro_schema_parse(&registry->a, buf_span(&bundle.fields), &all, err);
        if (!rc && (all->type != AVRO_RECORD || all->count != bundle.count))
            rc = err_set(err, PARKA_BAD_INPUT, "it is not one JSON value");
        if (rc && rc != PARKA_NO_MEMORY) rc = PARKA_BAD_INPUT;
    }
    if (!rc) {
        *out = all->members[all->count - 1].type;
        narrow_decimals(*out, 0);
    }
    json_decref(bundle.seen);
    buf_clear(&bundle.fields);
    buf_clear(&bundle.url);
    return rc;
}

parka_status registry_find(schema_registry *registry, uint32_t id, const avro_schema **out, parka_error *err) {
    size_t position = registry->known.count;
    while (position && registry->known.at[position - 1].id != id) position--;
    if (!position) {
        known_schema fresh = {.id = id};
        VEC_PUSH(&registry->known, fresh);
        TRY(VEC_STATUS(&registry->known, err));
        position = registry->known.count;
    }

    known_schema *known = &registry->known.at[position - 1];
    if (!known->schema && (!known->fault || clock_steady_ms() - known->asked_ms > MISSING_FOR_MS)) {
        parka_error fault;
        parka_status rc = fetch(registry, id, &known->schema, &fault);
        if (rc && rc != PARKA_BAD_INPUT) return err_set(err, rc, "%s", fault.message);

        mem_free(known->fault);
        known->fault = rc ? mem_strdup(registry->a.mem, fault.message) : NULL;
        known->asked_ms = clock_steady_ms();
        if (rc && !known->fault) return err_memory(err);
    }
    *out = known->schema;
    return *out ? PARKA_OK : err_set(err, PARKA_BAD_INPUT, "its schema, number %" PRIu32 ": %s", id, known->fault);
}

/* A client for a schema registry that has Confluent's API. It fetches the Avro schemas that messages name by id, and
 * caches them. The registry's login appears in no error message or notice. */
#pragma once

#include "format/avro/schema.h"
#include "ingest/sink.h"
#include "net/http.h"
#include "util/vec.h"

typedef struct schema_registry {
    const ingest_sink *sink;
    arena a;
    const char *url; /* Without the login, or a slash at its end. */
    const char *authorization, *ca_file;
    int64_t max_wait_ms;
    VEC(struct known_schema) known;
    http_reply reply;
    /* http_send, unless a test replaces it. */
    parka_status (*send)(const http_settings *, const http_request *, http_reply *, parka_error *);
} schema_registry;

/* Whether a Kafka option is the registry's, and so not librdkafka's. */
bool registry_owns_option(const char *name);

/* Asks nothing yet. The caller closes `out` even after a failure. */
parka_status registry_open(const ingest_sink *sink, schema_registry *out, parka_error *err);
void registry_close(schema_registry *registry);

/* Gives the schema with that id, which lives as long as the registry. PARKA_BAD_INPUT means that the id has no usable
 * schema, so the message is bad; no other failure has that code. While the registry is down this waits, until the
 * ingest is stopped (PARKA_CANCELLED), or with the option `once` for at most `max_wait_ms`. */
parka_status registry_find(schema_registry *registry, uint32_t id, const avro_schema **out, parka_error *err);

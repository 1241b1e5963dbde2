/* Asks a schema registry that has Confluent's API for the Avro schemas that messages name, and remembers them. The
 * login appears in no message. */
#pragma once

#include "format/avro/schema.h"
#include "ingest/sink.h"
#include "net/http.h"

typedef struct schema_registry {
    const ingest_sink *sink;
    arena a;
    const char *url; /* Without the login, or a slash at its end. */
    const char *authorization, *ca_file;
    int64_t max_wait_ms;
    buf known;
    http_reply reply;
    /* http_send, unless a test replaces it. */
    parka_status (*send)(const http_settings *, const http_request *, http_reply *, parka_error *);
} schema_registry;

/* Whether a Kafka option is the registry's, and so not librdkafka's. */
bool registry_owns_option(const char *name);

/* Asks nothing yet. The caller closes `out` even after a failure. */
parka_status registry_open(const ingest_sink *sink, schema_registry *out, parka_error *err);
void registry_close(schema_registry *registry);

/* The result lives as long as the registry. Only an id that has no usable schema is PARKA_BAD_INPUT. While the registry
 * is down this waits: until the ingest is stopped (PARKA_CANCELLED), or with `once` until it has waited its longest. */
parka_status registry_find(schema_registry *registry, uint32_t id, const avro_schema **out, parka_error *err);

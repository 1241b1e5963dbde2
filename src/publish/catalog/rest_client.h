/* Calls to an Iceberg REST catalog, as its OpenAPI description has them.
 *
 * A token or a client's secret comes from the environment, and goes only to the catalog that PARKA_REST_URI names. The
 * URI in a table's properties is not enough, since whoever can write to the table could then collect the secret. */
#pragma once

#include "publish/catalog/address.h"
#include "publish/catalog/json_access.h"

typedef struct {
    arena *a;
    http_settings http;
    const char *base;                  /* The URL of "/v1", and once the catalog is open of its prefix under that. */
    const char *token, *client_secret; /* Or NULL. */
} rest_client;

/* Logs in, and asks for the catalog's configuration. All that the client holds lives in `a`. */
parka_status rest_open(arena *a, const catalog_address *address, rest_client *out, parka_error *err);

/* `path` follows the prefix and is escaped already; NULL stands for one that could not be allocated. A POST takes over
 * `body`. `out` may be NULL. The status 404 gives PARKA_NOT_FOUND, and 409 and those of a busy server PARKA_CONFLICT.
 */
parka_status rest_call(const rest_client *client, const char *method, const char *path, json_t *body, json_t **out,
                       parka_error *err);

/* Which catalog a table is registered in, and under what name. The URI is stored in the table, so it can hold no
 * secret, and no message quotes one that was refused. */
#pragma once

#include "net/url.h"

typedef enum { CATALOG_METASTORE, CATALOG_GLUE, CATALOG_REST } catalog_kind;

typedef struct {
    catalog_kind kind;
    const char *database; /* In a REST catalog, a namespace whose levels are joined by dots. */
    const char *table;
    int64_t timeout_ms;         /* For each request. */
    int64_t patient_timeout_ms; /* The same when the user asks to publish, and no write is waiting. */

    text_list hosts;                 /* Of a metastore, each with its port, in the order in which to try them. */
    const char *region, *catalog_id; /* Of Glue. Either may be NULL. */
    url_address url;                 /* Of a REST catalog. */
    const char *warehouse;           /* Likewise, still escaped; or NULL. */
} catalog_address;

/* PARKA_BAD_INPUT for a URI or a name that no catalog could take. It uses no network. */
parka_status catalog_address_parse(arena *a, const char *uri, const char *name, catalog_address *out, parka_error *err);

/* Whether two spellings name one folder, such as /t and file:/t/, or s3://b/t and s3a://b/t. Either may be NULL. */
bool catalog_same_location(const char *one, const char *other);

/* NULL if the variable is unset or empty. */
const char *catalog_variable(const char *name);

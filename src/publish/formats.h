/* The formats that a table can be published in, and what they refuse. */
#pragma once

#include "column/text/uuid.h"
#include "publish/format.h"

#define PUB_FOR_EACH(id, formats)                                                                                      \
    for (pub_format_id id = 0; (id) < PUB_FORMATS; (id)++)                                                             \
        if ((formats) & PUB_BIT(id))

const pub_format *pub_format_of(pub_format_id id);

/* `names` are separated by commas. NULL gives none. */
parka_status pub_formats_parse(const char *names, pub_formats *out, parka_error *err);
const char *pub_formats_text(pub_formats formats, arena *a);

static inline parka_status pub_formats_stored(const tbl_config *config, pub_formats *out, parka_error *err) {
    return pub_formats_parse(props_get(&config->props, PROP_PUBLISH), out, err);
}

/* Whether the table has a view, or an entry in a catalog. */
static inline bool pub_is_wanted(const tbl_config *config) {
    return config->is_published || props_get(&config->props, PROP_PUBLISH_CATALOG);
}

parka_status pub_check_schema(pub_formats formats, const col_field *user, parka_error *err);
parka_status pub_check_partition(pub_formats formats, const char *path, parka_error *err);
/* Those of `formats` that cannot be kept for a table at `uri`. If there are any, `why` has the reason for one. */
pub_formats pub_refused_at(pub_formats formats, const tbl_config *config, const char *uri, parka_error *why);
/* Under the lock, before a commit: refuses a schema or a partition that the table's views could not follow. */
parka_status pub_check_commit(const tbl_state *state, const tl_commit *commit, parka_error *err);

/* A key in `folder` that no other writer draws. NULL when out of memory. */
const char *pub_new_key(const tbl_env *env, arena *a, const char *folder, const char *suffix);
const char *pub_new_uuid(const tbl_env *env, arena *a);
void pub_draw_uuid(const tbl_env *env, uint8_t out[UUID_BYTES]); /* The same as bytes. */

/* The table's URI as views and catalogs spell it: file:///... with no link or ".." in it, or s3://... It is not
 * escaped. */
parka_status pub_table_uri(const tbl_env *env, arena *a, const char **out, parka_error *err);

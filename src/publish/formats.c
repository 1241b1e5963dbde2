#include "publish/formats.h"

#include <inttypes.h>
#include <limits.h>
#include <strings.h>

#include "format/avro/schema.h"

static const pub_format *const formats_by_id[PUB_FORMATS] = {[PUB_ICEBERG] = &pub_iceberg, [PUB_DELTA] = &pub_delta};

const pub_format *pub_format_of(pub_format_id id) { return formats_by_id[id]; }

static pub_formats find_format(const char *name, size_t size) {
    for (pub_format_id id = 0; id < PUB_FORMATS; id++) {
        const pub_format *format = formats_by_id[id];
        if (strlen(format->name) == size && !strncasecmp(format->name, name, size)) return PUB_BIT(id);
    }
    return 0;
}

parka_status pub_formats_parse(const char *names, pub_formats *out, parka_error *err) {
    *out = 0;
    for (const char *name = text_or(names, ""); *(name += strspn(name, ", "));) {
        size_t size = strcspn(name, ", ");
        pub_formats found = find_format(name, size);
        if (!found) {
            return err_set(err, PARKA_BAD_INPUT, "a table cannot be published as '%.*s'; choose iceberg, delta or both",
                           (int)MIN(size, 80), name);
        }
        *out |= found;
        name += size;
    }
    return PARKA_OK;
}

const char *pub_formats_text(pub_formats formats, arena *a) {
    buf text = {.mem = a->mem};
    PUB_FOR_EACH(id, formats) buf_printf(&text, "%s%s", text.size ? "," : "", formats_by_id[id]->name);
    return arena_adopt(a, &text);
}

parka_status pub_check_schema(pub_formats formats, const col_field *user, parka_error *err) {
    PUB_FOR_EACH(id, formats) TRY(formats_by_id[id]->check_schema(user, err));
    return PARKA_OK;
}

parka_status pub_check_partition(pub_formats formats, const char *path, parka_error *err) {
    PUB_FOR_EACH(id, formats) TRY(formats_by_id[id]->check_partition(path, err));
    return PARKA_OK;
}

pub_formats pub_refused_at(pub_formats formats, const tbl_config *config, const char *uri, parka_error *why) {
    pub_formats refused = 0;
    PUB_FOR_EACH(id, formats) {
        if (formats_by_id[id]->check_location(config, uri, refused ? NULL : why)) refused |= PUB_BIT(id);
    }
    return refused;
}

static parka_status check_new_schema(const tbl_state *state, pub_formats formats, const char *json, parka_error *err) {
    const tl_instant *source = schema_source(&state->timeline, TL_NOW);
    if (!json || !*json || (source && !strcmp(source->commit->schema, json))) return PARKA_OK;

    arena a = {.mem = state->env->mem};
    const avro_schema *avro;
    col_field columns;
    parka_status rc = avro_schema_parse(&a, span_of_text(json), &avro, err);
    if (!rc) rc = avro_schema_to_field(&a, avro, &columns, err);
    if (!rc) rc = pub_check_schema(formats, &columns, err);
    arena_clear(&a);
    return rc;
}

parka_status pub_check_commit(const tbl_state *state, const tl_commit *commit, parka_error *err) {
    pub_formats formats;
    if (!state->config.is_published || commit->moves_rows_only) return PARKA_OK;
    TRY(pub_formats_stored(&state->config, &formats, err));

    /* A partition that another engine made can still be emptied or dropped. */
    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        if (!stat->prev_commit) TRY(pub_check_partition(formats, stat->partition, err));
    }
    return check_new_schema(state, formats, commit->schema, err);
}

const char *pub_new_key(const tbl_env *env, arena *a, const char *folder, const char *suffix) {
    uint64_t high = env->clock->random(env->clock), low = env->clock->random(env->clock);
    return arena_printf(a, "%s/%016" PRIx64 "%08" PRIx32 "%s", folder, high, (uint32_t)low, suffix);
}

void pub_draw_uuid(const tbl_env *env, uint8_t out[UUID_BYTES]) {
    uint64_t halves[] = {env->clock->random(env->clock), env->clock->random(env->clock)};
    memcpy(out, halves, UUID_BYTES);
    out[6] = (out[6] & 0x0F) | 0x40; /* Version 4, */
    out[8] = (out[8] & 0x3F) | 0x80; /* of the usual variant. */
}

const char *pub_new_uuid(const tbl_env *env, arena *a) {
    uint8_t bytes[UUID_BYTES], text[UUID_TEXT_BYTES];
    pub_draw_uuid(env, bytes);
    uuid_format(bytes, text);
    return arena_strndup(a, text, sizeof text);
}

parka_status pub_table_uri(const tbl_env *env, arena *a, const char **out, parka_error *err) {
    const char *uri = env->store->uri;
    char path[PATH_MAX];
    if (store_names_s3(uri)) *out = arena_printf(a, "s3%s", strchr(uri, ':'));
    else *out = arena_printf(a, "file://%s", realpath(uri, path) ? path : uri);
    return *out ? PARKA_OK : err_memory(err);
}

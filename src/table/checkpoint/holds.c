#include "table/checkpoint/holds.h"

#include "table/timeline/avro_models.h"
#include "table/timeline/commit.h"

#define HOLDS_FILE ".hoodie/parka.holds"

static bool is_sound(json_t *holds) {
    const char *name;
    json_t *time;
    bool sound = json_is_object(holds);
    json_object_foreach(holds, name, time) sound &= text_digits(text_or(json_string_value(time), "")) > 0;
    return sound;
}

static parka_status parse_holds(const tbl_env *env, span text, json_t **out, parka_error *err) {
    parka_status rc = text.size ? tl_body_parse(env->mem, text, out, err) : PARKA_CORRUPT;
    if (rc == PARKA_NO_MEMORY || (!rc && is_sound(*out))) return rc;
    return err_set(err, PARKA_CORRUPT, HOLDS_FILE " is damaged; delete it, and start the table's readers again");
}

/* The caller frees `*out` even after a failure. */
static parka_status read_holds(const tbl_env *env, json_t **out, parka_error *err) {
    buf text = {.mem = env->mem};
    parka_status rc = store_read(env->store, HOLDS_FILE, &text, err);
    *out = NULL;
    if (rc == PARKA_NOT_FOUND) rc = (*out = json_object()) ? PARKA_OK : err_memory(err);
    else if (!rc) rc = parse_holds(env, buf_span(&text), out, err);
    buf_clear(&text);
    return rc;
}

parka_status holds_load(const tbl_env *env, arena *a, properties *out, parka_error *err) {
    json_t *holds, *time;
    const char *name;
    *out = (properties){.a = a};
    parka_status rc = read_holds(env, &holds, err);
    if (!rc) json_object_foreach(holds, name, time) props_set(out, name, json_string_value(time));
    json_decref(holds);
    return rc ? rc : props_status(out, err);
}

parka_status holds_set(const tbl_env *env, const char *name, const char *time, parka_error *err) {
    store *s = env->store;
    json_t *holds;
    buf text = {.mem = env->mem};
    parka_status rc;

    TRY_DONE(read_holds(env, &holds, err));
    const char *stored = json_text_at(holds, name);
    if (time ? text_equal(stored, time) : !stored) goto done;
    if (!time) json_object_del(holds, name);
    TRY_DONE(json_print_checked(!time || json_put(holds, name, json_string(time)) ? holds : NULL, &text, err));
    rc = s->ops->replace(s, HOLDS_FILE, buf_span(&text), err);

done:
    buf_clear(&text);
    json_decref(holds);
    return rc;
}

#include "mirror/requests.h"

#include "util/encoding/json.h"

#define REQUESTS_FOLDER "requests"

static const char *const suffixes[] = {[REQUEST_RESYNC] = ".resync", [REQUEST_VERIFY] = ".verify"};

static request request_named(request_kind kind, uint64_t token) {
    request made = {.kind = kind};
    (void)snprintf(made.key, sizeof made.key, REQUESTS_FOLDER "/%016" PRIx64 "%s", token, suffixes[kind]);
    (void)snprintf(made.answer_key, sizeof made.answer_key, REQUESTS_FOLDER "/%016" PRIx64 ".answer", token);
    return made;
}

parka_status request_find(mirror *m, request *out, bool *out_found, parka_error *err) {
    store *s = m->home->env.store;
    arena a = {.mem = mirror_mem(m)};
    store_listing files;
    parka_status rc = s->ops->list(s, REQUESTS_FOLDER, false, &a, &files, err);

    *out_found = false;
    for (size_t i = 0; !rc && !*out_found && i < files.count * COUNT_OF(suffixes); i++) {
        const char *name = files.at[i / COUNT_OF(suffixes)].name;
        *out = request_named((request_kind)(i % COUNT_OF(suffixes)), strtoull(name, NULL, 16));
        *out_found = !strcmp(out->key + sizeof REQUESTS_FOLDER, name);
    }
    arena_clear(&a);
    return rc;
}

parka_status request_read(mirror *m, const char *key, buf *out, bool *out_found, parka_error *err) {
    parka_status rc = store_read(m->home->env.store, key, out, err);
    *out_found = !rc;
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

parka_status request_answer(mirror *m, const request *asked, const json_t *answer, parka_error *err) {
    store *s = m->home->env.store;
    buf text = {.mem = mirror_mem(m)};
    parka_status rc = json_print(answer, &text, err);
    if (!rc) rc = s->ops->replace(s, asked->answer_key, buf_span(&text), err);
    buf_clear(&text);
    return rc;
}

parka_status request_remove(mirror *m, const request *asked, parka_error *err) {
    store *s = m->home->env.store;
    if (!*asked->key) return PARKA_OK;
    TRY(s->ops->remove(s, asked->key, false, err));
    return s->ops->remove(s, asked->answer_key, false, err);
}

parka_status request_make(mirror *m, request_kind kind, const char *text, request *out, buf *out_answer,
                          parka_error *err) {
    store *s = m->home->env.store;
    *out = (request){0};
    for (;;) {
        parka_status rc = mirror_lock(m, 0, err);
        if (rc != PARKA_CONFLICT) return rc ? rc : request_remove(m, out, err);
        if (!*out->key) {
            *out = request_named(kind, mirror_random(m));
            TRY(s->ops->create(s, out->key, span_of_text(text), err));
        }
        TRY(mirror_nap(m, err));

        bool is_answered, is_waiting;
        TRY(request_read(m, out->answer_key, out_answer, &is_answered, err));
        if (is_answered) return PARKA_OK;
        TRY(request_read(m, out->key, out_answer, &is_waiting, err));
        out_answer->size = 0;
        if (!is_waiting) return PARKA_OK;
    }
}

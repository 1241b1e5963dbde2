/* The members of a JSON object as runs of its text, for moving them about without reading their values. */
#pragma once

#include "format/text/json/scan.h"

/* Start as json_members_of(...). A name lasts until the next call, and the text must have MEM_SLACK after it. */
typedef struct {
    json_cursor cursor;
    bool begun;
    span name, value;
    span formatted; /* The name with its quotes and colon, and the value. */
} json_members;

static inline bool json_is_object_text(span text) { return text.size && text.at[0] == '{'; }
static inline bool json_is_null_text(span text) { return !text.size || span_is(text, "null"); }

/* `object` starts with its brace. */
static inline json_members json_members_of(span object, buf *scratch, parka_error *err) {
    return (json_members){.cursor = {object.at, object.at + object.size, true, scratch, err}};
}

static inline parka_status json_members_next(json_members *m, bool *more) {
    json_cursor *c = &m->cursor;
    TRY(json_next_item(c, !m->begun, '}', more));
    m->begun = true;
    if (!*more) return PARKA_OK;
    json_peek(c);
    json_cursor name = *c;
    TRY(json_take_key(c, &m->name));
    json_peek(c);
    const uint8_t *value = c->at;
    TRY(json_skip_value(c, 1));
    m->value = (span){value, (size_t)(c->at - value)};
    m->formatted = (span){name.at, (size_t)(c->at - name.at)};
    /* The value may have taken the scratch from a name with escapes. */
    return m->name.at == name.at + 1 ? PARKA_OK : json_take_key(&name, &m->name);
}

/* Gives the values of the members that have these names, and empty spans for the others, or if it is no object. */
static inline parka_status json_members_pick(span object, buf *scratch, const char *const *names, span *out,
                                             size_t count, parka_error *err) {
    json_members members = json_members_of(object, scratch, err);
    memset(out, 0, count * sizeof *out);
    for (bool more = json_is_object_text(object); more;) {
        TRY(json_members_next(&members, &more));
        for (size_t i = 0; more && i < count; i++) {
            if (span_is(members.name, names[i])) out[i] = members.value;
        }
    }
    return PARKA_OK;
}

/* Gives an array's next item, or at its end an empty span. For the `first`, the cursor is at the bracket. */
static inline parka_status json_items_next(json_cursor *c, bool first, span *out) {
    bool more;
    TRY(json_next_item(c, first, ']', &more));
    if (more) json_peek(c);
    out->at = c->at;
    if (more) TRY(json_skip_value(c, 1));
    out->size = (size_t)(c->at - out->at);
    return PARKA_OK;
}

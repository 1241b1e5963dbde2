/* Walks the members of a JSON object as spans of its text, so that they can be copied or picked out without parsing
 * their values. */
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

static inline parka_status json_members_next(json_members *members, bool *more) {
    json_cursor *in = &members->cursor;
    TRY(json_next_item(in, !members->begun, '}', more));
    members->begun = true;
    if (!*more) return PARKA_OK;

    json_peek(in);
    json_cursor name = *in;
    TRY(json_take_key(in, &members->name));
    json_peek(in);
    const uint8_t *value = in->at;
    TRY(json_skip_value(in, 1));

    members->value = (span){value, (size_t)(in->at - value)};
    members->formatted = (span){name.at, (size_t)(in->at - name.at)};
    /* A name with escapes lies in the scratch buffer, which skipping the value may have overwritten. */
    return members->name.at == name.at + 1 ? PARKA_OK : json_take_key(&name, &members->name);
}

/* Gives the values of the members that have these names. A span is empty if that member is absent, or if `object` is no
 * object. */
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
static inline parka_status json_items_next(json_cursor *in, bool first, span *out) {
    bool more;
    TRY(json_next_item(in, first, ']', &more));
    if (more) json_peek(in);
    out->at = in->at;
    if (more) TRY(json_skip_value(in, 1));
    out->size = (size_t)(in->at - out->at);
    return PARKA_OK;
}

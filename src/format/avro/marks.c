#include "format/avro/marks.h"

#include "column/text/format.h"
#include "util/text.h"

static const char *mark_of(const json_t *field, const char *key) {
    return json_string_value(json_object_get(field, key));
}

static bool copy_mark(arena *a, const char *text, const char **out) {
    *out = text ? arena_strdup(a, text) : NULL;
    return *out || !text;
}

parka_status avro_marks_parse(arena *a, const json_t *field, avro_marks *out, parka_error *err) {
    const char *depth = mark_of(field, "parka.untyped");
    out->inferred = text_equal(mark_of(field, "parka.inferred"), "true");
    out->untyped_depth = depth ? (unsigned)strtoul(depth, NULL, 10) : 0;
    bool copied = copy_mark(a, mark_of(field, "parka.name"), &out->original_name) &&
                  copy_mark(a, mark_of(field, "parka.form"), &out->text_form);
    return copied ? PARKA_OK : err_memory(err);
}

parka_status avro_marks_apply(arena *a, const avro_marks *marks, col_field *column, parka_error *err) {
    if (!copy_mark(a, marks->original_name, &column->original_name)) return err_memory(err);
    for (unsigned depth = 1;; depth++, column = col_item(column)) {
        column->inferred = marks->inferred;
        column->untyped = depth == marks->untyped_depth && column->nullable;
        if (col_is_repeated(column)) continue;
        return copy_mark(a, marks->text_form, &column->text_form) ? PARKA_OK : err_memory(err);
    }
}

static void put_mark(buf *out, const char *key, const char *text) {
    if (!text) return;
    buf_printf(out, ",\"%s\":", key);
    format_json_string(out, span_of_text(text));
}

void avro_marks_put(const col_field *column, buf *out) {
    put_mark(out, "parka.name", column->original_name);
    put_mark(out, "parka.inferred", column->inferred ? "true" : NULL);

    const col_field *innermost = column;
    while (col_is_repeated(innermost)) innermost = col_item(innermost);
    put_mark(out, "parka.form", innermost->text_form);

    unsigned depth = 1;
    for (; !column->untyped && col_is_repeated(column); depth++) column = col_item(column);
    if (column->untyped) buf_printf(out, ",\"parka.untyped\":\"%u\"", depth);
}

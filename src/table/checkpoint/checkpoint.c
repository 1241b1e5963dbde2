#include "table/checkpoint/checkpoint.h"

#include "table/timeline/avro_models.h"

parka_status checkpoint_format(const checkpoint *range, buf *out, parka_error *err) {
    json_error_t problem;
    json_t *json = json_pack_ex(&problem, 0, "{ss ss? ss sO*}", "source", range->source, "from", range->from, "to",
                                range->to, "details", range->details);
    if (!json && json_error_code(&problem) == json_error_invalid_utf8)
        return err_set(err, PARKA_BAD_INPUT, "a checkpoint must be UTF-8");
    parka_status rc = json_print(json, out, err);
    json_decref(json);
    return rc;
}

parka_status checkpoint_parse(const char *text, checkpoint *out, parka_error *err) {
    json_t *json = json_loads(text, 0, NULL);
    *out = (checkpoint){json_text_at(json, "source"), json_text_at(json, "from"), json_text_at(json, "to"), json,
                        json_object_get(json, "details")};
    return out->source && out->to ? PARKA_OK
                                  : err_set(err, PARKA_BAD_INPUT,
                                            "'%.200s' is not a checkpoint: give the one of a scan or of a table", text);
}

void checkpoint_clear(checkpoint *range) {
    json_decref(range->parsed);
    *range = (checkpoint){0};
}

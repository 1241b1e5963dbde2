#include "index/key_text.h"

#include "column/text/format.h"

parka_status key_texts_of(const tbl_keys *keys, const col_array *typed, key_texts *out, parka_error *err) {
    *out = (key_texts){.texts = typed};
    if (keys->type == &keymap_strings) return PARKA_OK;
    col_array *formatted = &out->formatted;
    out->texts = formatted;
    TRY(col_init(col_mem(typed), &keymap_strings, formatted, err));

    size_t formats = keys->config->keygen == KEYGEN_SIMPLE ? 1 : 2;
    for (size_t i = 0; i < formats * typed->length; i++) {
        char digits[20];
        if (i >= typed->length) buf_printf(&formatted->values, "%s:", keys->config->key_fields.at[0]);
        buf_put(&formatted->values, digits, format_integer(digits, COL_VALUES(typed, int64_t)[i % typed->length]));
        buf_put_le32(&formatted->offsets, (uint32_t)formatted->values.size);
    }
    return col_commit_rows(formatted, formats * typed->length, NULL, err);
}

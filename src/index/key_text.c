#include "index/key_text.h"

#include "column/format.h"

parka_status key_texts_of(const tbl_keys *keys, const col_array *typed, key_texts *out, parka_error *err) {
    *out = (key_texts){.texts = typed};
    if (keys->type == &keymap_strings) return PARKA_OK;
    col_array *spelt = &out->spelt;
    out->texts = spelt;
    TRY(col_init(col_mem(typed), &keymap_strings, spelt, err));
    size_t spellings = keys->config->keygen == KEYGEN_SIMPLE ? 1 : 2;
    for (size_t i = 0; i < spellings * typed->length; i++) {
        char digits[20];
        if (i >= typed->length) buf_printf(&spelt->values, "%s:", keys->config->key_fields.at[0]);
        buf_put(&spelt->values, digits, spell_integer(digits, COL_VALUES(typed, int64_t)[i % typed->length]));
        buf_put_le32(&spelt->offsets, (uint32_t)spelt->values.size);
    }
    return col_commit_rows(spelt, spellings * typed->length, NULL, err);
}

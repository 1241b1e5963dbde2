/* The public functions that need no table: the version, text, and sizes. */
#include "column/text/numeral.h"
#include "column/text/parse.h"
#include "util/message/escape.h"

const char *parka_version(void) { return PARKA_VERSION; }

void parka_text_free(char *text) { mem_free(text); }

parka_status parka_text_escape(const char *text, bool keep_layout, char **out_text, parka_error *err) {
    buf escaped = {.mem = mem_pool_new(0)};
    *out_text = NULL;
    if (!escaped.mem) return err_memory(err);
    escape_put(&escaped, span_of_text(text ? text : ""), keep_layout);
    buf_put_byte(&escaped, 0);
    parka_status rc = buf_status(&escaped, err);
    if (rc) buf_clear(&escaped);
    else *out_text = (char *)escaped.data;
    mem_pool_release(escaped.mem);
    return rc;
}

/* The power of 1024 that a unit such as "", "B", "M", "MB" or "MiB" stands for, or -1. */
static int unit_power(span unit) {
    static const char prefixes[] = "kmgtp";
    if (!unit.size || parse_is_word(unit, "b")) return 0;
    const char *prefix = strchr(prefixes, unit.at[0] | 0x20);
    span rest = {unit.at + 1, unit.size - 1};
    if (!prefix || (rest.size && !parse_is_word(rest, "b") && !parse_is_word(rest, "ib"))) return -1;
    return (int)(prefix - prefixes) + 1;
}

parka_status parka_parse_size(const char *text, uint64_t *out_bytes, parka_error *err) {
    enum { DECIMALS = 6 };
    char shown[PARSE_SHOWN_SIZE];
    span whole = span_of_text(text ? text : ""), unit = whole, digits = {0};
    numeral number;
    col_decimal scaled;
    cur_take(&unit, strspn((const char *)whole.at, "0123456789."), &digits);
    parse_take_byte(&unit, ' ');
    int power = unit_power(unit);
    if (power < 0 || !numeral_scan(digits, &number))
        return err_set(err, PARKA_BAD_INPUT, "%s is not a size; write one like 512MB or 1.5GiB",
                       parse_show(whole, shown));

    col_decimal one = decimal_power(DECIMALS);
    if (numeral_floor(&number, DECIMALS, &scaled) == NUMERAL_TOO_LARGE || scaled / one > INT64_MAX >> (10 * power))
        return err_set(err, PARKA_BAD_INPUT, "the size %s is too large", parse_show(whole, shown));
    *out_bytes = (uint64_t)((scaled << (10 * power)) / one);
    return PARKA_OK;
}

#include "format/log/targets.h"

#include "util/cursor.h"
#include "util/encoding/base64.h"

parka_status log_targets_format(const char *base_name, const uint32_t *positions, size_t count, buf *out,
                                parka_error *err) {
    buf steps = {.mem = out->mem};
    for (size_t i = 0; i < count; i++) buf_put_zigzag(&steps, (int64_t)positions[i] - (i ? positions[i - 1] : 0));
    buf_printf(out, "%s/", base_name);
    base64_encode(out, buf_span(&steps));
    parka_status rc = buf_status(&steps, err);
    buf_clear(&steps);
    return rc ? rc : buf_status(out, err);
}

static bool take_positions(span steps, uint64_t base_rows, uint32_t *positions, size_t count) {
    uint64_t position = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t step;
        if (!cur_zigzag(&steps, &step) || (position += (uint64_t)step) >= base_rows) return false;
        positions[i] = (uint32_t)position;
    }
    return !steps.size;
}

parka_status log_targets_parse(mem_pool *mem, span note, const char *base_name, uint64_t base_rows, uint32_t *positions,
                               size_t count, bool *found, parka_error *err) {
    span name, slash;
    *found = cur_take(&note, strlen(base_name), &name) && span_is(name, base_name) && cur_take(&note, 1, &slash) &&
             span_is(slash, "/");
    if (!*found) return PARKA_OK;
    buf steps = {.mem = mem};
    bool valid = base64_decode(&steps, note) && take_positions(buf_span(&steps), base_rows, positions, count);
    parka_status rc = buf_status(&steps, err);
    buf_clear(&steps);
    return rc || valid ? rc : err_set(err, PARKA_CORRUPT, "the log block's " LOG_TARGETS_KEY " does not fit its rows");
}

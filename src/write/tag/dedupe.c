#include "write/tag/dedupe.h"

#include "write/stage/convert.h"

parka_status dedupe_keys_of(const staged_input *staged, const col_array *rows, col_array *out, parka_error *err) {
    const write_target *target = staged->target;
    if (rows->field != &staged->key_row) return keys_of_batch(&target->keys, rows, out, err);
    TRY(col_init(target->env->mem, target->keys.type, out, err));
    return col_append_range(out, rows->children, 0, rows->length, err);
}

const char *dedupe_show_key(const keymap *keys, uint32_t key, char shown[PARSE_SHOWN_SIZE]) {
    if (keys->keys.offsets.size) return parse_show(col_bytes_at(&keys->keys, key), shown);
    shown[format_integer(shown, COL_VALUES(&keys->keys, int64_t)[key])] = 0;
    return shown;
}

parka_status dedupe_refuse_key(const staged_input *staged, const keymap *keys, uint32_t key, const char *why,
                               parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];

    return err_set(err, PARKA_BAD_INPUT, "the key %s %s%s", dedupe_show_key(keys, key, shown), why,
                   staged->options.unique_keys ? "" : "; append takes only new keys, and upsert takes any");
}

static parka_status append_flags(const staged_input *staged, const col_array *rows, incoming_keys *out,
                                 parka_error *err) {
    const write_target *target = staged->target;
    uint8_t *flags = buf_extend(&out->flags, rows->length);
    if (!flags) return err_memory(err);
    bool whole_rows = rows->field != &staged->key_row && staged->options.mode != PARKA_DELETE_KEYS;
    uint8_t all = INCOMING_UNORDERED;
    memset(flags, 0, rows->length);
    if (whole_rows && target->keys.order_type) {
        TRY(keys_append_order(&target->keys, rows, &out->orders, err));
        keys_mark_null_order(&target->keys, rows, flags);
        all = 0;
    }

    if (staged->options.mode == PARKA_DELETE_KEYS) all |= INCOMING_DELETE;
    if (staged->options.mode == PARKA_APPEND) all |= INCOMING_FORCED;
    const uint8_t *deleted = whole_rows ? staged_flags(staged, rows) : NULL;
    for (size_t row = 0; row < rows->length; row++) {
        flags[row] =
            (uint8_t)(all | (flags[row] ? INCOMING_UNORDERED : 0) | (deleted && deleted[row] ? INCOMING_DELETE : 0));
    }
    return PARKA_OK;
}

/* Lets `row` compete with its key's winner so far. The result is that of applying the rows one by one: after an
 * unconditional delete, the winner has no stored row left to beat. */
static void contest(incoming_keys *incoming, uint32_t *winner, uint32_t row) {
    uint8_t *flags = incoming->flags.data;
    const uint8_t unconditional_delete = INCOMING_DELETE | INCOMING_UNORDERED;
    key_version later = {flags[row] & INCOMING_UNORDERED ? NULL : &incoming->orders, row};
    key_version earlier = {flags[*winner] & INCOMING_UNORDERED ? NULL : &incoming->orders, *winner};
    if (!version_wins(later, earlier)) {
        incoming->num_late++;
        return;
    }
    if (flags[*winner] & INCOMING_FORCED || (flags[*winner] & unconditional_delete) == unconditional_delete)
        flags[row] |= INCOMING_FORCED;
    *winner = row;
}

/* A forced delete keeps its ordering value against the rest of the batch and for its tombstone, but needs none against
 * what is stored. */
static void unorder_forced_deletes(incoming_keys *incoming) {
    const uint8_t both = INCOMING_DELETE | INCOMING_FORCED;
    for (uint8_t *flags = incoming->flags.data; flags < incoming->flags.data + incoming->flags.size; flags++) {
        if ((*flags & (both | INCOMING_UNORDERED)) == both) *flags |= INCOMING_UNORDERED | INCOMING_KEEPS_ORDER;
    }
}

static bool may_follow(const staged_input *staged, const incoming_keys *incoming, uint32_t winner, uint32_t row) {
    const uint8_t *flags = incoming->flags.data;
    return staged->options.mode != PARKA_APPEND &&
           (!staged->options.unique_keys || (flags[winner] | flags[row]) & INCOMING_DELETE);
}

parka_status dedupe_add_rows(const staged_input *staged, const col_array *rows, incoming_keys *out, uint32_t *numbers,
                             parka_error *err) {
    uint32_t first = (uint32_t)out->flags.size;
    col_array keys = {0};
    parka_status rc;

    TRY_DONE(VEC_RESERVE(&out->winners, rows->length) ? PARKA_OK : err_memory(err));
    TRY_DONE(append_flags(staged, rows, out, err));
    TRY_DONE(dedupe_keys_of(staged, rows, &keys, err));
    TRY_DONE(keymap_add(&out->keys, &keys, numbers, err));
    for (uint32_t i = 0; i < rows->length; i++) {
        if (numbers[i] == out->winners.count) VEC_PUSH(&out->winners, first + i);
        else if (may_follow(staged, out, out->winners.at[numbers[i]], first + i))
            contest(out, out->winners.at + numbers[i], first + i);
        else TRY_DONE(dedupe_refuse_key(staged, &out->keys, numbers[i], "is repeated in the input", err));
    }
done:
    col_clear(&keys);
    return rc;
}

parka_status incoming_keys_init(const staged_input *staged, incoming_keys *out, parka_error *err) {
    const write_target *target = staged->target;
    mem_pool *mem = target->env->mem;
    *out = (incoming_keys){.keys.mem = mem, .winners.mem = mem, .flags.mem = mem};
    return target->keys.order_type ? col_init(mem, target->keys.order_type, &out->orders, err) : PARKA_OK;
}

/* A probe holds the stored keys and ordering values beside these. */
static uint64_t weigh_values(const incoming_keys *incoming) {
    return 2 * incoming->keys.keys.values.size + 4 * incoming->orders.values.size;
}

parka_status dedupe_rows(const staged_input *staged, const spool *rows, uint64_t room_bytes, incoming_keys *out,
                         run_bounds *run_ends, parka_error *err) {
    spool_reader reader = {.from = rows};
    vec_u32 numbers = {.mem = staged->target->env->mem};
    const col_array *run;
    parka_status rc = PARKA_OK;
    TRY(incoming_keys_init(staged, out, err));
    if (rows->rows > INT32_MAX) return err_set(err, PARKA_UNSUPPORTED, "one key has more than 2^31 rows in the input");

    TRY(keymap_reserve(&out->keys, (size_t)rows->rows, err));
    while (weigh_values(out) <= room_bytes && !(rc = spool_next(&reader, &run, err)) && run) {
        TRY_DONE(VEC_RESERVE(&numbers, run->length) ? PARKA_OK : err_memory(err));
        TRY_DONE(dedupe_add_rows(staged, run, out, numbers.at, err));
        TRY_DONE(progress_poll(&staged->target->progress, err));
        VEC_PUSH(run_ends, (uint32_t)out->flags.size);
    }
    if (staged->has_flag && out->flags.size) unorder_forced_deletes(out);
done:
    VEC_CLEAR(&numbers);
    spool_reader_clear(&reader);
    return rc ? rc : VEC_STATUS(run_ends, err);
}

void incoming_keys_clear(incoming_keys *incoming) {
    keymap_clear(&incoming->keys);
    VEC_CLEAR(&incoming->winners);
    buf_clear(&incoming->flags);
    col_clear(&incoming->orders);
}

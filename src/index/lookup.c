#include "index/lookup.h"

#include <assert.h>

#include "index/bucket.h"
#include "index/key_text.h"
#include "index/record_index.h"
#include "index/uniqueness.h"
#include "metadata/layout.h"
#include "table/config/features.h"
#include "table/config/options.h"

parka_status index_settle(const properties *options, const tbl_config *config, tbl_index *out, parka_error *err) {
    TRY(index_choice_settle(options, config, out, err));
    bool is_partitioned = mdt_listed(config) & MDT_PER_PARTITION;
    bool wants_other_form = is_partitioned
                                ? out->kind == INDEX_RECORD
                                : record_index_is_listed(config) && text_equal(out->type, PARTITIONED_RECORD_INDEX);
    if (options && wants_other_form) {
        return err_set(err, PARKA_BAD_INPUT,
                       OPTION_INDEX_TYPE " is %s, but the table's record index is %s; `parka index drop TABLE "
                                         "record_index` removes it",
                       out->type, is_partitioned ? "partitioned" : "global");
    }
    if (text_equal(out->type, PARTITIONED_RECORD_INDEX) && !tbl_has_partitioned_record_indexes(config))
        return err_set(err, PARKA_UNSUPPORTED, "the index " PARTITIONED_RECORD_INDEX " needs table version 9");

    if (record_index_is_listed(config)) index_choice_add_record_index(out);
    return PARKA_OK;
}

/* A counting sort of the texts by slot. */
static parka_status sort_by_slot(index_lookup *lookup, const uint32_t *slots, size_t count, size_t num_keys,
                                 parka_error *err) {
    TRY(ARENA_NEW(&lookup->a, lookup->starts, lookup->num_slots + 3, err));
    TRY(ARENA_NEW(&lookup->a, lookup->numbers, count, err));
    uint32_t *next = lookup->starts + 1;
    for (size_t i = 0; i < count; i++) {
        if (slots[i] != KEY_ABSENT) next[slots[i] + 1]++;
    }
    for (size_t slot = 0; slot <= lookup->num_slots; slot++) next[slot + 1] += next[slot];
    for (size_t i = 0; i < count; i++) {
        if (slots[i] != KEY_ABSENT) lookup->numbers[next[slots[i]]++] = (uint32_t)(i % num_keys);
    }
    return PARKA_OK;
}

static parka_status route_by_bucket(const tbl_config *config, const tbl_index *index, const col_array *texts,
                                    size_t num_keys, index_lookup *lookup, parka_error *err) {
    bool may_be_old = !options_were_stored(config); /* Only recent releases can write a table that parka made. */
    uint32_t *slots;
    TRY(ARENA_NEW(&lookup->a, slots, texts->length, err));
    lookup->kind = INDEX_BUCKET;
    lookup->num_slots = index->buckets;
    for (size_t i = 0; i < texts->length; i++) {
        span key = col_bytes_at(texts, i);
        slots[i] = may_be_old && bucket_is_disputed(config, key) ? lookup->num_slots : bucket_of_key(index, key);
    }
    return sort_by_slot(lookup, slots, texts->length, num_keys, err);
}

static parka_status route_by_record(const tbl_view *view, const col_array *texts, size_t num_keys, index_lookup *lookup,
                                    parka_error *err) {
    record_locations found;
    TRY(record_index_find(view->state, texts, &lookup->a, &found, err));
    if (!found.answered) return PARKA_OK;

    lookup->kind = INDEX_RECORD;
    lookup->file_groups = found.file_groups;
    lookup->num_slots = (uint32_t)found.file_groups.count;
    lookup->slots = found.file_group_of;
    bool *is_gone; /* Old releases left the entries of replaced file groups in the index. */
    TRY(ARENA_NEW(&lookup->a, is_gone, found.file_groups.count + 1, err));
    for (size_t i = 0; i < found.file_groups.count; i++) {
        const view_file_group *file_group =
            view_find(view, found.file_groups.at[i].partition, found.file_groups.at[i].file_id);
        is_gone[i] = !file_group || file_group->replaced_by;
    }

    for (size_t i = 0; i < texts->length; i++) {
        uint32_t slot = found.file_group_of[i];
        if (slot != KEY_ABSENT) lookup->slots[i % num_keys] = is_gone[slot] ? lookup->num_slots : slot;
    }
    return sort_by_slot(lookup, lookup->slots, num_keys, num_keys, err);
}

/* The record index has one place for a key, so it is believed only while no key can be there twice. In a table that
 * another engine made, that also takes the user's word that its writers use this index, or a build by parka. */
parka_status index_record_is_trusted(const tbl_state *state, const tbl_index *index, bool *out, parka_error *err) {
    bool is_chosen = index_type_is_global_record(index->type);
    *out = false;
    bool was_built_here = props_get(&state->config.props, PROP_KEYS_PROVEN);
    return is_chosen || was_built_here || options_were_stored(&state->config) ? uniqueness_is_proven(state, out, err)
                                                                              : PARKA_OK;
}

parka_status index_lookup_find(const read_context *context, const tbl_index *index, const tbl_view *view,
                               const keymap *keys, index_lookup *out, parka_error *err) {
    size_t count = keymap_count(keys);
    key_texts formatted;
    *out = (index_lookup){.a.mem = context->env->mem};
    if (index->kind == INDEX_PROBE || (!view->count && index->kind != INDEX_BUCKET) || !count) return PARKA_OK;
    bool is_usable = true;
    if (index->kind == INDEX_RECORD) TRY(index_record_is_trusted(context->state, index, &is_usable, err));
    if (!is_usable) return PARKA_OK;

    parka_status rc;
    TRY_DONE(key_texts_of(context->keys, &keys->keys, &formatted, err));
    switch (index->kind) {
    case INDEX_RECORD: rc = route_by_record(view, formatted.texts, count, out, err); break;
    case INDEX_BUCKET: rc = route_by_bucket(&context->state->config, index, formatted.texts, count, out, err); break;
    case INDEX_PROBE: break;
    }
done:
    key_texts_clear(&formatted);
    return rc;
}

static void put_slot(const index_lookup *lookup, size_t slot, key_numbers *numbers) {
    assert(slot <= lookup->num_slots);
    size_t count = lookup->starts[slot + 1] - lookup->starts[slot];
    uint32_t *into = VEC_EXTEND(numbers, count);
    if (into && count) memcpy(into, lookup->numbers + lookup->starts[slot], count * sizeof *into);
}

bool index_lookup_into(const index_lookup *lookup, const view_file_group *file_group, key_numbers *numbers) {
    if (lookup->kind == INDEX_PROBE) return false;
    if (lookup->kind == INDEX_BUCKET) {
        uint32_t bucket = bucket_of_file(file_group->file_id);
        if (bucket >= lookup->num_slots) return false;
        put_slot(lookup, bucket, numbers);
    } else if (lookup->num_slots) {
        const tl_file_group_id *named =
            bsearch(file_group, lookup->file_groups.at, lookup->num_slots, sizeof *named, tl_file_group_order);
        if (named) put_slot(lookup, (size_t)(named - lookup->file_groups.at), numbers);
    }
    put_slot(lookup, lookup->num_slots, numbers);
    return true;
}

bool index_lookup_rules_out(const index_lookup *lookup, const view_file_group *file_group) {
    key_numbers numbers = {.mem = lookup->a.mem};
    bool is_ruled_out = index_lookup_into(lookup, file_group, &numbers) && !numbers.count && !numbers.failed;
    VEC_CLEAR(&numbers);
    return is_ruled_out;
}

parka_status index_lookup_pick(const keymap *keys, const key_numbers *numbers, keymap *out, parka_error *err) {
    col_array picked;
    TRY(VEC_STATUS(numbers, err));
    TRY(col_init(keys->mem, keys->keys.field, &picked, err));
    parka_status rc = col_append_taken(&picked, &keys->keys, numbers->at, numbers->count, err);
    if (!rc) rc = keymap_add(out, &picked, NULL, err);
    col_clear(&picked);
    return rc;
}

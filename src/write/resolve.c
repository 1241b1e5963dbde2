/* Only keys and ordering values are held in memory. A partition with too many for that is split by the hash of the key,
 * and each piece is resolved by itself. */
#include "write/resolve.h"

#include "write/dedupe.h"
#include "write/place.h"

#define BYTES_PER_ROW 96 /* Of the hash table and the lists below, with room to grow. */
#define MOST_PIECES 64
#define MOST_SPLITS 4

enum { KEY_LIVE = 1, KEY_TAKEN = 2 };

typedef struct {
    write_job *job;
    write_partition *partition;
    arrivals incoming;
    buf *found;      /* For each group, its located_keys. */
    uint8_t *states; /* For each key. */
    buf placements;
} resolver;

static parka_status locate_in_group(void *self, size_t index, parka_error *err) {
    const resolver *r = self;
    write_group *group = &r->partition->groups[index];
    r->found[index].mem = r->job->env->mem;
    TRY(job_poll(r->job, err));
    return locate_keys(&r->job->reader, &group->slice, &r->incoming, &r->found[index], &group->group_ends, err);
}

static parka_status open_edits(write_job *job, write_group *group, parka_error *err) {
    size_t count = MAX(BUF_COUNT(&group->group_ends, uint64_t), 1);
    TRY(MEM_NEW(job->env->mem, group->edits, count, err));
    group->num_spools = count;
    for (size_t i = 0; i < count; i++) group->edits[i] = (spool){.area = &job->spill, .schema = &job->edit};
    return PARKA_OK;
}

/* Counts what the row does to a stored key, and gives whether it has to be written there. */
static bool count_verdict(resolver *r, write_group *group, const located_key *found, bool deletes) {
    uint8_t *state = &r->states[found->key];
    if (!found->live && *state) return false; /* The key lives in another group, or came back in one. */
    *state |= KEY_TAKEN;
    if (!found->wins) {
        r->partition->late += found->live || !deletes;
        return false;
    }
    if (!found->live && deletes) return found->tombstone;
    if (deletes) group->counts.deletes++;
    else if (found->live) group->counts.updates++;
    else group->counts.inserts++;
    return true;
}

static parka_status place_in_group(resolver *r, size_t index, parka_error *err) {
    write_job *job = r->job;
    write_group *group = &r->partition->groups[index];
    const located_key *found = BUF_ITEMS(&r->found[index], located_key);
    const uint64_t *ends = BUF_ITEMS(&group->group_ends, uint64_t);
    /* The compaction will drop a deleted key from the base file, and a key in a log alone is lost to Spark's index. */
    bool compacting = tl_groups_have(&job->pending.compacting, r->partition->path, group->slice.group->file_id);
    for (size_t i = 0, row_group = 0; i < BUF_COUNT(&r->found[index], located_key); i++) {
        if (job->streamed) { /* The key is in a new file already, so its dead copy has to go. */
            group->rewrites = true;
            break;
        }
        uint32_t row = BUF_ITEMS(&r->incoming.winners, uint32_t)[found[i].key];
        uint8_t flags = r->incoming.flags.data[row];
        if (!count_verdict(r, group, &found[i], flags & ARRIVAL_DELETE)) continue;
        if (!group->edits) TRY(open_edits(job, group, err));
        group->rewrites |= !job->keys.config->mor || !found[i].folds || (!found[i].live && compacting);
        while (found[i].position != KEY_ABSENT && found[i].position >= ends[row_group]) row_group++;
        edit_kind kind = flags & ARRIVAL_UNORDERED ? EDIT_DELETE : EDIT_DELETE_IF_NEWER;
        row_placement placed = {&group->edits[row_group], row, found[i].position,
                                flags & ARRIVAL_DELETE ? kind : EDIT_PUT};
        BUF_PUSH(&r->placements, placed);
    }
    return buf_status(&r->placements, err);
}

static bool must_be_new(const resolver *r, uint32_t key) {
    const parka_write_options *options = &r->job->options;
    if (!options->unique_keys || options->mode == PARKA_APPEND) return options->mode == PARKA_APPEND;
    return !(r->incoming.flags.data[BUF_ITEMS(&r->incoming.winners, uint32_t)[key]] &
             (ARRIVAL_DELETE | ARRIVAL_FORCED));
}

static parka_status mark_live_keys(const resolver *r, parka_error *err) {
    for (size_t group = 0; group < r->partition->num_groups; group++) {
        const located_key *found = BUF_ITEMS(&r->found[group], located_key);
        for (size_t i = 0; i < BUF_COUNT(&r->found[group], located_key); i++) {
            if (!found[i].live) continue;
            if (must_be_new(r, found[i].key))
                return dedupe_refuse_key(r->job, &r->incoming.keys, found[i].key, "is already in the table", err);
            r->states[found[i].key] = KEY_LIVE;
        }
    }
    return PARKA_OK;
}

static parka_status place_all(resolver *r, const spool *rows, const buf *run_ends, parka_error *err) {
    uint8_t *is_new;
    size_t num_new = 0;
    TRY(MEM_NEW(r->job->env->mem, is_new, rows->rows + 1, err));
    for (size_t key = 0; key < keymap_count(&r->incoming.keys); key++) {
        uint32_t row = BUF_ITEMS(&r->incoming.winners, uint32_t)[key];
        is_new[row] = !r->states[key] && !(r->incoming.flags.data[row] & ARRIVAL_DELETE);
        num_new += is_new[row];
    }
    arrivals_clear(&r->incoming);
    parka_status rc = PARKA_OK;
    if (num_new == rows->rows && rows == &r->partition->input->input) r->partition->inserts = rows;
    else if (num_new || r->placements.size)
        rc = place_rows(r->job, rows, run_ends, &r->placements, is_new, &r->partition->new_rows, err);
    mem_free(is_new);
    return rc;
}

static parka_status resolve_piece(write_job *job, write_partition *partition, const spool *rows, parka_error *err) {
    mem_pool *mem = job->env->mem;
    resolver r = {.job = job, .partition = partition, .placements.mem = mem};
    buf run_ends = {.mem = mem};
    parka_status rc;
    TRY_DONE(dedupe_rows(job, rows, &r.incoming, &run_ends, err));
    if (job->options.mode != PARKA_DELETE_KEYS && !job->options.unique_keys)
        partition->late += (int64_t)(rows->rows - keymap_count(&r.incoming.keys));
    TRY_DONE(MEM_NEW(mem, r.states, keymap_count(&r.incoming.keys) + 1, err));
    TRY_DONE(MEM_NEW(mem, r.found, partition->num_groups + 1, err));
    TRY_DONE(pool_for(job->env->pool, partition->num_groups, locate_in_group, &r, err));
    TRY_DONE(mark_live_keys(&r, err));
    for (size_t i = 0; i < partition->num_groups; i++) {
        TRY_DONE(place_in_group(&r, i, err));
        buf_clear(&r.found[i]);
    }
    if (!job->streamed) rc = place_all(&r, rows, &run_ends, err);
done:
    for (size_t i = 0; r.found && i < partition->num_groups; i++) buf_clear(&r.found[i]);
    mem_free(r.found);
    mem_free(r.states);
    buf_clear(&r.placements);
    buf_clear(&run_ends);
    arrivals_clear(&r.incoming);
    return rc;
}

static parka_status split_run(const write_job *job, const col_array *run, unsigned depth, spool *pieces, size_t count,
                              parka_error *err) {
    uint32_t *order = mem_alloc(job->env->mem, run->length * (sizeof *order + 1));
    if (!order) return err_memory(err);
    uint8_t *piece_of = (uint8_t *)(order + run->length);
    size_t ends[MOST_PIECES + 1] = {0};
    col_array keys = {0};
    parka_status rc;
    TRY_DONE(dedupe_keys_of(job, run, &keys, err));
    for (size_t row = 0; row < run->length; row++) {
        piece_of[row] = (uint8_t)((keymap_spread(&keys, row) >> 16 * depth & 0xFFFF) * count >> 16);
        ends[piece_of[row] + 1]++;
    }
    for (size_t i = 1; i < count; i++) ends[i] += ends[i - 1];
    for (size_t row = 0; row < run->length; row++) order[ends[piece_of[row]]++] = (uint32_t)row;
    for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
        TRY_DONE(spool_open_tail(&pieces[i], err));
        TRY_DONE(col_append_taken(&pieces[i].tail, run, order + start, ends[i] - start, err));
        TRY_DONE(spool_settle(&pieces[i], err));
    }
done:
    col_clear(&keys);
    mem_free(order);
    return rc;
}

static size_t count_pieces(const write_job *job, const spool *rows) {
    uint64_t room = MAX(mem_limit(job->env->mem) / 4 / pool_threads(job->env->pool), 1 << 20);
    uint64_t key_bytes = job->keys.type == &keymap_strings ? MIN(rows->bytes, rows->rows * 128) : 0;
    return (size_t)MIN((rows->rows * BYTES_PER_ROW + key_bytes) / MIN(room, UINT64_C(2) << 30) + 1, MOST_PIECES);
}

static parka_status resolve_rows(write_job *job, write_partition *partition, const spool *rows, unsigned depth,
                                 parka_error *err) {
    size_t count = depth < MOST_SPLITS ? count_pieces(job, rows) : 1;
    if (count == 1) return rows->rows ? resolve_piece(job, partition, rows, err) : PARKA_OK;
    if (count < MOST_PIECES) count++; /* So that an uneven piece need not be split again. */
    spool_reader reader = {.from = rows};
    const col_array *run;
    spool *pieces;
    parka_status rc;
    TRY(MEM_NEW(job->env->mem, pieces, count, err));
    for (size_t i = 0; i < count; i++) pieces[i] = (spool){.area = &job->spill, .schema = rows->schema};
    while (!(rc = spool_next(&reader, &run, err)) && run) {
        TRY_DONE(split_run(job, run, depth, pieces, count, err));
        TRY_DONE(job_poll(job, err));
    }
    spool_reader_clear(&reader);
    for (size_t i = 0; !rc && i < count; i++) rc = spool_spill(&pieces[i], err);
    for (size_t i = 0; !rc && i < count; i++) rc = resolve_rows(job, partition, &pieces[i], depth + 1, err);
done:
    spool_reader_clear(&reader);
    for (size_t i = 0; i < count; i++) spool_clear(&pieces[i]);
    mem_free(pieces);
    return rc;
}

parka_status resolve_partition(write_job *job, write_partition *partition, parka_error *err) {
    const write_input *input = partition->input;
    bool by_key = job_is_keyed(job) || job->options.mode == PARKA_DELETE_KEYS;
    partition->new_rows = (spool){.area = &job->spill, .schema = &job->staged};
    partition->inserts = by_key || job->streamed ? &partition->new_rows : &input->input;
    if (!by_key || (job->streamed && !input->unsorted && !partition->num_groups)) return PARKA_OK;
    TRY(resolve_rows(job, partition, &input->input, 0, err));
    for (write_group *group = partition->groups; group < partition->groups + partition->num_groups; group++) {
        for (size_t i = 0; i < group->num_spools; i++) TRY(spool_seal(&group->edits[i], err));
    }
    return spool_seal(&partition->new_rows, err);
}

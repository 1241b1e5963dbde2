#include "ingest/folder/delivery.h"

#include <strings.h>
#include <xxhash.h>

#include "input/decompress.h"
#include "input/folder_columns.h"
#include "os/os.h"

enum { STEP_BYTES = 256 << 10, NANOS_IN_SECOND = 1000000000 };

static parka_status hash_input(mem_pool *mem, io_input *input, uint64_t prefix_bytes, uint64_t *out,
                               uint64_t *out_prefix, parka_error *err) {
    XXH3_state_t *hasher = XXH3_createState();
    uint8_t *block = mem_alloc(mem, MIN(input->size + 1, (uint64_t)STEP_BYTES));
    parka_status rc = hasher && block && XXH3_64bits_reset(hasher) == XXH_OK ? PARKA_OK : err_memory(err);
    for (uint64_t offset = 0; !rc && offset < input->size;) {
        uint64_t end = offset < prefix_bytes ? MIN(prefix_bytes, input->size) : input->size;
        size_t size = MIN(end - offset, (uint64_t)STEP_BYTES);
        if ((rc = io_read(input, offset, block, size, err))) break;
        XXH3_64bits_update(hasher, block, size);
        offset += size;
        if (offset == prefix_bytes) *out_prefix = XXH3_64bits_digest(hasher);
    }

    if (!rc) *out = XXH3_64bits_digest(hasher);
    XXH3_freeState(hasher);
    mem_free(block);
    return rc;
}

parka_status delivery_hash(mem_pool *mem, io_input *input, uint64_t *out, parka_error *err) {
    return hash_input(mem, input, 0, out, &(uint64_t){0}, err);
}

/* Leaves `file` open on the decompressed bytes. A file that cannot be decompressed stays as it is, for its reader to
 * refuse. */
static parka_status digest_input(mem_pool *mem, input_file *file, uint64_t prefix_bytes, delivery_digest *out,
                                 parka_error *err) {
    TRY(input_file_open(mem, file, err));
    TRY(hash_input(mem, file->input, prefix_bytes, &out->hash, &out->prefix_hash, err));
    out->content = out->hash;

    io_input *unpacked;
    parka_status rc = input_decompress(mem, file->input, file->name, &unpacked, err);
    if (rc) return rc == PARKA_BAD_INPUT || rc == PARKA_UNSUPPORTED ? PARKA_OK : rc;
    if (unpacked) {
        io_close(file->input);
        file->input = unpacked;
        file->spooled = true;
        TRY(delivery_hash(mem, unpacked, &out->content, err));
    }
    return input_is_blank(file->input, &out->is_blank, err);
}

parka_status delivery_read(mem_pool *mem, const folder_file *file, store_options storage, uint64_t prefix_bytes,
                           delivery_digest *out, io_input **out_copy, parka_error *err) {
    *out = (delivery_digest){0};
    if (folder_file_is_being_written(file)) return PARKA_OK;

    input_file opened = {.path = file->path, .storage_options = storage};
    parka_status rc = digest_input(mem, &opened, prefix_bytes, out, err);
    out->is_ready = !opened.is_missing && folder_file_is_unchanged(file);
    if (!rc && out->is_ready && opened.spooled && out_copy) *out_copy = opened.input;
    else input_file_close(&opened);
    return out->is_ready ? rc : PARKA_OK;
}

/* ---- What names say ---- */

static span base_name(const char *name) {
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    return (span){(const uint8_t *)base, input_decompressed_name_length(base)};
}

static span folder_part(const char *name) {
    return (span){(const uint8_t *)name, (size_t)((const char *)base_name(name).at - name)};
}

static bool is_letter(uint8_t byte) { return (uint8_t)((byte | 0x20) - 'a') < 26; }

static bool has_word(span text, const char *word) {
    size_t size = strlen(word);
    for (size_t i = 0; i + size <= text.size; i++) {
        bool stands_alone =
            (!i || !is_letter(text.at[i - 1])) && (i + size == text.size || !is_letter(text.at[i + size]));
        if (stands_alone && !strncasecmp((const char *)text.at + i, word, size)) return true;
    }
    return false;
}

/* Whether `text` has a word such as "done" or "backup" that `original` lacks. */
static bool gains_archive_word(span text, span original) {
    static const char *const words[] = {"done", "processed", "archive", "archived", "archives", "backup", "backups",
                                        "bak",  "old",       "orig",    "copy",     "ingested", "loaded", "imported"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (has_word(text, words[i]) && !has_word(original, words[i])) return true;
    }
    return false;
}

/* Whether `name` is like done/a.csv, a.csv.bak or "a copy.csv", where `original` is a.csv. */
static bool is_named_as_put_aside(const char *name, const char *original) {
    span base = base_name(name), original_base = base_name(original);
    const uint8_t *dot = os_find_last_byte(original_base.at, '.', original_base.size);
    size_t stem_bytes = dot ? (size_t)(dot - original_base.at) : original_base.size;
    if (!memmem(base.at, base.size, original_base.at, stem_bytes)) return false;
    return gains_archive_word(folder_part(name), folder_part(original)) || gains_archive_word(base, original_base);
}

/* Accepts those names, and also a.csv.gz or a.csv.1 beside a.csv. */
static bool is_named_as_copy(const char *name, const char *original) {
    size_t length = input_decompressed_name_length(original);
    bool adds_suffix = !strncmp(name, original, length) && (name[length] == '.' || !name[length]);
    return adds_suffix || is_named_as_put_aside(name, original);
}

/* Whether the file has its old name in a folder below its old one. A folder beside the old one does not count:
 * 02/sales.csv is another day's file than 01/sales.csv. */
static bool is_named_as_moved_down(const char *name, const char *original) {
    span folder = folder_part(original);
    return span_equal(base_name(name), base_name(original)) && !strncmp(name, original, folder.size);
}

/* ---- Deciding ---- */

/* Whether the file has the earlier one's date, as after cp -p. Files that are written at the same moment share a date
 * too, so this counts only if the date is older than the file itself. Some tools drop the fraction of a second. */
static bool carries_date(const folder_file *file, const seen_file *earlier) {
    int64_t whole_ns = earlier->modified_ns - earlier->modified_ns % NANOS_IN_SECOND;
    return file->date_is_older && !seen_file_is_bare(earlier) &&
           (file->modified_ns == earlier->modified_ns || file->modified_ns == whole_ns);
}

static bool has_same_bytes(const delivery_digest *digest, const seen_file *earlier) {
    return digest->content == earlier->content || digest->hash == earlier->hash;
}

static bool is_listed(const seen_files *seen, const seen_file *earlier) {
    return earlier->state == SEEN_PRESENT && earlier->listing == seen->listing;
}

/* The entry of this very file, whatever its name and bytes are now. */
static seen_file *find_same_file(seen_files *seen, const folder_file *file) {
    seen_file *found = seen_files_named(seen, file->name);
    if (!found || !file->identity || found->identity != file->identity || found->state != SEEN_PRESENT)
        found = seen_files_identified(seen, file->identity);
    if (!found || !file->identity_recurs || found->modified_ns == file->modified_ns) return found;
    return found->state == SEEN_PRESENT && !strcmp(found->name, file->name) ? found : NULL;
}

seen_file *delivery_predecessor(seen_files *seen, const folder_file *file) {
    seen_file *same = find_same_file(seen, file);
    return same ? same : seen_files_named(seen, file->name);
}

bool delivery_is_copy(const folder_file *file, const seen_file *original) {
    if (file->identity && file->identity == original->identity) return true; /* A link. */
    if (folder_columns_differ(file->name, original->name)) return false;

    /* The files of one archive often have one date, in whole seconds. */
    bool has_own_date = file->modified_ns % NANOS_IN_SECOND != 0;
    return (has_own_date && carries_date(file, original)) || is_named_as_copy(file->name, original->name);
}

static bool is_moved(const folder_file *file, const seen_file *earlier) {
    if (folder_columns_differ(file->name, earlier->name)) return false;
    if (carries_date(file, earlier) || is_named_as_put_aside(file->name, earlier->name)) return true;
    if (earlier->state != SEEN_PRESENT) return false;

    /* The earlier file went between the same two listings in which this one came. Where files have identities, a rename
     * would have kept that, so the name must show the move too. */
    return !file->identity || !earlier->identity || is_named_as_copy(file->name, earlier->name) ||
           is_named_as_moved_down(file->name, earlier->name);
}

/* Looks for the file's origin among its twins: the entries that have the same content. */
static delivery classify_by_twins(seen_files *seen, const folder_file *file, uint64_t content) {
    delivery found = {DELIVERY_NEW, seen_files_with_content(seen, content)};
    for (seen_file *twin = found.earlier; twin; twin = seen_files_older_twin(seen, twin)) {
        /* A twin under the file's own name is no origin, since that name has had other bytes in between. */
        if (!strcmp(twin->name, file->name)) continue;
        if (twin->state == SEEN_MOVED) { /* It may have been copied to two places before it went. */
            bool went_just_now = twin->listing == seen->listing;
            if (went_just_now && is_named_as_copy(file->name, twin->name)) return (delivery){DELIVERY_COPIED, twin};
        } else if (!is_listed(seen, twin)) {
            if (is_moved(file, twin)) return (delivery){DELIVERY_MOVED, twin};
        } else if (delivery_is_copy(file, twin)) {
            found = (delivery){DELIVERY_COPIED, twin};
        }
    }
    return found;
}

/* Another file has taken the name of `named`, with the same bytes. Says whether it was restored or copied with its
 * folder, and not delivered again. */
static bool is_restored(const folder_file *file, const seen_file *named, uint64_t folder) {
    bool folder_is_a_copy = seen_file_is_bare(named) || named->folder != folder;
    if (named->state == SEEN_PRESENT) return folder_is_a_copy || carries_date(file, named);
    return folder_is_a_copy && carries_date(file, named);
}

/* A name that has had a file before is likely to get a new one, so it takes more proof that such a file is old. */
static bool surely_comes_from(const folder_file *file, delivery found) {
    if (found.kind == DELIVERY_NEW) return false;
    const seen_file *twin = found.earlier;
    if (found.kind == DELIVERY_MOVED && twin->state == SEEN_PRESENT && carries_date(file, twin)) return true;
    return strlen(file->name) > strlen(twin->name) && is_named_as_copy(file->name, twin->name);
}

delivery delivery_classify(seen_files *seen, const folder_file *file, const delivery_digest *digest, uint64_t folder,
                           bool table_has_key) {
    seen_file *same = find_same_file(seen, file), *named = seen_files_named(seen, file->name);
    /* The very same file, unchanged. */
    if (same && has_same_bytes(digest, same)) {
        if (!strcmp(same->name, file->name)) return (delivery){DELIVERY_TOUCHED, same};
        return (delivery){is_listed(seen, same) ? DELIVERY_COPIED : DELIVERY_MOVED, same};
    }

    bool repeats_named = !same && named && has_same_bytes(digest, named);
    if (repeats_named && is_restored(file, named, folder)) return (delivery){DELIVERY_TOUCHED, named};

    /* Another file with the same content. */
    delivery found = classify_by_twins(seen, file, digest->content);
    bool is_compressed = digest->hash != digest->content; /* A bare entry has only the hash of the compressed bytes. */
    if (!found.earlier && is_compressed) found = classify_by_twins(seen, file, digest->hash);
    bool is_delivered_again = (same || repeats_named) && !surely_comes_from(file, found);
    if (found.kind != DELIVERY_NEW && !is_delivered_again) return found;

    /* A file that has grown. */
    seen_file *before = same ? same : named;
    bool extends = before && before->size < file->size && before->hash == digest->prefix_hash;
    bool repeats_old_rows =
        extends && (same || (named->state == SEEN_PRESENT && (!table_has_key || seen_file_is_bare(named))));
    if (repeats_old_rows) return (delivery){DELIVERY_GROWN, before};
    return (delivery){DELIVERY_NEW, found.earlier};
}

const seen_file *delivery_find_elsewhere(seen_files *other, const folder_file *file, const delivery_digest *digest) {
    const seen_file *same = find_same_file(other, file);
    if (same && has_same_bytes(digest, same)) return same;

    /* Release 0.1.0 kept one record for all folders. */
    const uint64_t hashes[] = {digest->content, digest->hash};
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        for (seen_file *twin = seen_files_with_content(other, hashes[i]); twin;
             twin = seen_files_older_twin(other, twin)) {
            if (!strcmp(twin->name, file->name) && (seen_file_is_bare(twin) || carries_date(file, twin))) return twin;
        }
    }
    return NULL;
}

/* Whether a file in a folder is a new delivery, or one that was taken before and has been moved, packed or copied.
 *
 * Equal bytes are needed for the second but do not prove it, since a source may well send the same rows again. The
 * proof is the file's identity, or a date that was carried over, or a name that people give to what they put aside.
 * Without any of these a file is new: a repeated row can be seen and removed, and a lost one cannot. */
#pragma once

#include "ingest/folder/seen_files.h"
#include "input/folder_listing.h"

typedef struct {
    bool is_ready; /* It is as it was listed, and nobody is known to be writing it. Else the rest means nothing. */
    bool is_blank;
    uint64_t hash, content;
    uint64_t prefix_hash; /* Of as many bytes as were asked for, if it has more. */
} delivery_digest;

/* Reads the file once. If that took a private copy, of a packed file or one on S3, and `out_copy` is not NULL, it gets
 * the unpacked bytes, which the caller closes. */
parka_status delivery_read(mem_pool *mem, const folder_file *file, store_options storage, uint64_t prefix_bytes,
                           delivery_digest *out, io_input **out_copy, parka_error *err);

/* The digest's `hash`. */
parka_status delivery_hash(mem_pool *mem, io_input *input, uint64_t *out, parka_error *err);

typedef enum {
    DELIVERY_NEW,     /* `earlier` may be a file with the same bytes. */
    DELIVERY_GROWN,   /* It is `earlier` with more bytes at the end. */
    DELIVERY_TOUCHED, /* It is `earlier`, under the same name. */
    DELIVERY_MOVED,
    DELIVERY_COPIED, /* `earlier` is still there. */
} delivery_kind;

typedef struct {
    delivery_kind kind;
    seen_file *earlier; /* A loan, as from seen_files_named. */
} delivery;

/* The entry whose size to give delivery_read as the prefix, or NULL. */
seen_file *delivery_predecessor(seen_files *seen, const folder_file *file);

/* `folder` is the identity of the folder that is listed. In a table with no key, old rows that came again would repeat.
 */
delivery delivery_judge(seen_files *seen, const folder_file *file, const delivery_digest *digest, uint64_t folder,
                        bool table_has_key);
/* The entry in another folder's record that the file surely is, or NULL. */
const seen_file *delivery_find_elsewhere(seen_files *other, const folder_file *file, const delivery_digest *digest);
/* Whether the file is a copy of `original`, which has the same content and is still there. */
bool delivery_is_copy(const folder_file *file, const seen_file *original);

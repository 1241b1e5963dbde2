/* Decides whether a file in an ingested folder is a new delivery, or one that was taken before and has since been
 * moved, compressed or copied.
 *
 * An old file must have the same bytes as one that was taken, but that alone is no proof, since a source may well send
 * the same rows again. The proof is the file's identity (see folder_file), or a date that was carried over from the
 * earlier file, or a name such as people give to what they put aside. Without any of these a file counts as new: a
 * repeated row can be seen and removed, and a lost one cannot. */
#pragma once

#include "ingest/folder/seen_files.h"
#include "input/folder_listing.h"

typedef struct {
    bool is_ready; /* The file is as it was listed, and nobody is known to be writing it. If not, the rest means
                      nothing. */
    bool is_blank;
    uint64_t hash, content; /* Of the bytes as they are, and decompressed. */
    uint64_t prefix_hash;   /* Of the first `prefix_bytes`, if the file has more. It shows a file that has grown. */
} delivery_digest;

/* Reads the file once, and hashes it. A compressed file or one on S3 is copied for that. If `out_copy` is not NULL it
 * then gets the copy, decompressed, which the caller closes. */
parka_status delivery_read(mem_pool *mem, const folder_file *file, store_options storage, uint64_t prefix_bytes,
                           delivery_digest *out, io_input **out_copy, parka_error *err);

/* Computes only the digest's `hash`. */
parka_status delivery_hash(mem_pool *mem, io_input *input, uint64_t *out, parka_error *err);

typedef enum {
    DELIVERY_NEW,     /* `earlier` may be a file with the same bytes. */
    DELIVERY_GROWN,   /* It is `earlier` with more bytes at the end. */
    DELIVERY_TOUCHED, /* It is `earlier`, under the same name. */
    DELIVERY_MOVED,   /* It is `earlier`, under another name. */
    DELIVERY_COPIED,  /* `earlier` is still there. */
} delivery_kind;

typedef struct {
    delivery_kind kind;
    seen_file *earlier; /* Borrowed, as from seen_files_named. */
} delivery;

/* The entry that the file may have grown from, or NULL. Its size is the `prefix_bytes` for delivery_read. */
seen_file *delivery_predecessor(seen_files *seen, const folder_file *file);

/* `folder` is the identity of the folder that is being listed. `table_has_key` matters for a new file that starts with
 * the bytes of the one it replaced: a table with a key can take those rows again, but any other would repeat them. */
delivery delivery_classify(seen_files *seen, const folder_file *file, const delivery_digest *digest, uint64_t folder,
                           bool table_has_key);
/* Looks in the record of another folder for an entry that the file certainly is. NULL if there is none. */
const seen_file *delivery_find_elsewhere(seen_files *other, const folder_file *file, const delivery_digest *digest);
/* Whether the file is a copy of `original`, which has the same content and is still there. */
bool delivery_is_copy(const folder_file *file, const seen_file *original);

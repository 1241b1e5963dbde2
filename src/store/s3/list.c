/* Listings, by ListObjectsV2. Keys come URL-encoded, since XML cannot carry every key. */
#include <xxhash.h>

#include "store/s3/s3.h"
#include "util/vec.h"

typedef struct {
    const char *prefix;
    bool encoded;
    arena *a;
    VEC(store_entry) entries;
} listing_builder;

static bool is_hidden(const store_entry *entry) {
    if (!*entry->name) return true; /* The marker of the folder itself. */
    if (entry->is_folder) return false;
    return (entry->name[0] == '.' && text_ends(entry->name, ".crc")) || text_ends(entry->name, "_$folder$");
}

/* The milliseconds of a time such as "2013-05-24T00:00:00.250Z", which xml_parse_time leaves out. */
static int64_t milliseconds_of(const char *time) {
    const char *point = strchr(time, '.');
    return point && text_digits(point + 1) == 3 ? strtol(point + 1, NULL, 10) : 0;
}

static parka_status add_entry(listing_builder *listing, const xml_element *element, bool is_folder, parka_error *err) {
    char *key = arena_strdup(listing->a, xml_text(element, is_folder ? "Prefix" : "Key"));
    const char *size = is_folder ? "0" : xml_text(element, "Size");
    if (!key) return err_memory(err);
    if (listing->encoded) TRY(url_decode(key, err));
    if (!text_starts(key, listing->prefix) || !text_digits(size))
        return err_set(err, PARKA_IO, "the listing has a wrong entry for '%s'", key);

    char *name = key + strlen(listing->prefix), *slash = strchr(name, '/');
    if (slash) *slash = 0;
    const char *modified = xml_text(element, "LastModified"), *etag = xml_text(element, "ETag");
    store_entry entry = {name, slash != NULL, strtoull(size, NULL, 10),
                         xml_parse_time(modified) + milliseconds_of(modified), XXH3_64bits(etag, strlen(etag))};
    if (!is_hidden(&entry)) VEC_PUSH(&listing->entries, entry);
    return PARKA_OK;
}

/* A page may be empty and yet not the last. `*token` becomes NULL after the last. */
static parka_status add_page(listing_builder *listing, xml_document answer, const char **token, parka_error *err) {
    const xml_element *page = answer.is_well_formed ? xml_find(answer.top, NULL, "ListBucketResult") : NULL;
    const char *truncated = page ? xml_text(page, "IsTruncated") : "";
    bool more = !strcmp(truncated, "true");
    if (!more && strcmp(truncated, "false") != 0) return err_set(err, PARKA_IO, "the answer is no S3 listing");

    listing->encoded = !strcmp(xml_text(page, "EncodingType"), "url");
    for (const xml_element *file = NULL; (file = xml_find(page, file, "Contents"));)
        TRY(add_entry(listing, file, false, err));
    for (const xml_element *folder = NULL; (folder = xml_find(page, folder, "CommonPrefixes"));)
        TRY(add_entry(listing, folder, true, err));

    const char *next = arena_strdup(listing->a, xml_text(page, "NextContinuationToken"));
    if (!next) return err_memory(err);
    if (more && (!*next || text_equal(next, *token)))
        return err_set(err, PARKA_IO, "the listing is cut short, and does not say where it goes on");
    *token = more ? next : NULL;
    return PARKA_OK;
}

static parka_status add_pages(s3_store *s, listing_builder *listing, parka_error *err) {
    s3_reply reply = s3_reply_new(s);
    const char *token = NULL;
    parka_status rc;
    do {
        s3_call call = {
            .method = "GET",
            .query = {4,
                      {{"list-type", "2"}, {"delimiter", "/"}, {"encoding-type", "url"}, {"prefix", listing->prefix}}}};
        http_add(&call.query, "continuation-token", token);

        arena scratch = {.mem = s->mem};
        xml_document answer;
        rc = s3_send(s, &call, &reply, err);
        if (!rc) rc = xml_parse(&scratch, buf_span(&reply.http.body), &answer, err);
        if (!rc) rc = add_page(listing, answer, &token, err);
        arena_clear(&scratch);
    } while (!rc && token);
    s3_reply_clear(&reply);
    return rc == PARKA_NOT_FOUND ? PARKA_IO : rc; /* A missing folder is an empty listing, so this is something else. */
}

static int order_entries(const void *left, const void *right) {
    const store_entry *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : a->is_folder - b->is_folder;
}

parka_status s3_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out, parka_error *err) {
    (void)sizes;
    s3_store *s = (s3_store *)self;
    *out = (store_listing){0};
    if (*folder && !store_key_is_safe(folder))
        return err_set(err, PARKA_CORRUPT, "the path '%s' leaves the table", folder);

    listing_builder listing = {
        arena_printf(a, "%s%s%s", s->settings.root, folder, *folder ? "/" : ""), false, a, {.mem = a->mem}};
    parka_status rc = listing.prefix ? add_pages(s, &listing, err) : err_memory(err);
    size_t count, kept = 0;
    store_entry *at;
    parka_status adopted = VEC_ADOPT(&listing.entries, a, &at, &count, rc ? NULL : err);
    if (rc) return err_wrap(err, rc, "cannot list %s/%s", self->uri, folder);
    TRY(adopted);

    sort_items(at, count, sizeof *at, order_entries);
    for (size_t i = 0; i < count; i++) { /* Two pages may name one folder. */
        if (!kept || order_entries(&at[kept - 1], &at[i])) at[kept++] = at[i];
    }
    *out = (store_listing){kept, at};
    return PARKA_OK;
}

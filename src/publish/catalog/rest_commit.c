#include "publish/catalog/rest_commit.h"

#define LAST_ADDED (-1)

static bool same_but_for_spaces(const char *one, const char *other) {
    for (;; one++, other++) {
        one += strspn(one, " ");
        other += strspn(other, " ");
        if (*one != *other || !*one) return *one == *other;
    }
}

/* As json_equal, but a catalog may print "decimal(9,2)" as "decimal(9, 2)". */
static bool same_type(json_t *one, json_t *other) {
    if (json_is_string(one) && json_is_string(other) && text_starts(json_string_value(one), "decimal"))
        return same_but_for_spaces(json_string_value(one), json_string_value(other));
    if (json_is_array(one) && json_is_array(other)) {
        bool same = json_array_size(one) == json_array_size(other);
        for (size_t i = 0; same && i < json_array_size(one); i++)
            same = same_type(json_array_get(one, i), json_array_get(other, i));
        return same;
    }
    if (!json_is_object(one) || !json_is_object(other)) return json_equal(one, other);

    const char *name;
    json_t *member;
    json_object_foreach(one, name, member) {
        if (!same_type(member, json_object_get(other, name))) return false;
    }
    return true;
}

/* The item of the array `list` in `metadata` whose member `id_name` is `id`, or NULL. */
static json_t *find_by_id(const json_t *metadata, const char *list, const char *id_name, json_int_t id) {
    const json_t *items = json_object_get(metadata, list);
    for (size_t i = json_array_size(items); i--;) {
        if (member_integer(json_array_get(items, i), id_name) == id) return json_array_get(items, i);
    }
    return NULL;
}

/* Manifests name their partition spec by its id, and a commit cannot choose the id of a spec that it adds. */
bool rest_can_follow(const json_t *theirs, const json_t *ours) {
    const json_t *specs = json_object_get(ours, "partition-specs");
    for (size_t i = 0; i < json_array_size(specs); i++) {
        json_t *spec = json_array_get(specs, i);
        if (!same_type(spec, find_by_id(theirs, "partition-specs", "spec-id", member_integer(spec, "spec-id"))))
            return false;
    }
    return text_equal(member_text(theirs, "table-uuid"), member_text(ours, "table-uuid")) &&
           member_integer(theirs, "default-spec-id") == member_integer(ours, "default-spec-id") &&
           member_integer(theirs, "format-version") == member_integer(ours, "format-version");
}

typedef struct {
    json_t *theirs, *ours;
    json_t *schemas; /* Those that the catalog will have, under its ids. */
    json_t *updates; /* NULL once memory has run out. */
    json_int_t last_added_schema;
} commit_draft;

static void add_update(commit_draft *draft, json_t *update) { draft->updates = json_with_item(draft->updates, update); }

/* Gives the catalog's id for one of our schemas, which it adds if need be. A catalog numbers schemas by itself: it
 * reuses the id of an equal one, and otherwise takes the next. */
static json_int_t ensure_schema(commit_draft *draft, json_int_t our_id) {
    json_t *schema = find_by_id(draft->ours, "schemas", "schema-id", our_id);
    json_int_t next_id = 0;
    for (size_t i = 0; i < json_array_size(draft->schemas); i++) {
        json_t *known = json_array_get(draft->schemas, i);
        json_int_t id = member_integer(known, "schema-id");
        if (same_type(json_object_get(schema, "fields"), json_object_get(known, "fields"))) return id;
        if (id >= next_id && id < INT32_MAX) next_id = id + 1;
    }

    json_t *renumbered = json_with_member(json_copy(schema), "schema-id", json_integer(next_id));
    bool failed = json_array_append(draft->schemas, renumbered);
    add_update(draft, json_pack("{ss so sI}", "action", "add-schema", "schema", renumbered, "last-column-id",
                                member_integer(draft->ours, "last-column-id")));
    if (failed) add_update(draft, NULL);
    return draft->last_added_schema = next_id;
}

static void follow_schema(commit_draft *draft) {
    json_int_t id = ensure_schema(draft, member_integer(draft->ours, "current-schema-id"));
    if (id != member_integer(draft->theirs, "current-schema-id")) {
        add_update(draft, json_pack("{ss sI}", "action", "set-current-schema", "schema-id",
                                    id == draft->last_added_schema ? LAST_ADDED : id));
    }
}

/* The snapshots' ids as the names of an object, so that a long history is not searched once for each. */
static json_t *snapshot_ids(const json_t *metadata) {
    const json_t *snapshots = json_object_get(metadata, "snapshots");
    json_t *ids = json_object();
    for (size_t i = 0; i < json_array_size(snapshots); i++) {
        char id[24];
        (void)snprintf(id, sizeof id, "%lld", member_integer(json_array_get(snapshots, i), "snapshot-id"));
        ids = json_with_member(ids, id, json_true());
    }
    return ids;
}

static bool has_snapshot(const json_t *ids, const json_t *snapshot) {
    char id[24];
    (void)snprintf(id, sizeof id, "%lld", member_integer(snapshot, "snapshot-id"));
    return json_object_get(ids, id);
}

static void add_snapshots(commit_draft *draft, const json_t *their_ids) {
    const json_t *snapshots = json_object_get(draft->ours, "snapshots");
    json_int_t last_sequence = member_integer(draft->theirs, "last-sequence-number");
    for (size_t i = 0; i < json_array_size(snapshots); i++) {
        json_t *snapshot = json_array_get(snapshots, i);
        if (has_snapshot(their_ids, snapshot)) continue;

        json_t *copy = json_copy(snapshot);
        if (json_object_get(snapshot, "schema-id")) {
            json_int_t schema_id = ensure_schema(draft, member_integer(snapshot, "schema-id"));
            copy = json_with_member(copy, "schema-id", json_integer(schema_id));
        }
        /* Another engine's commit has used this sequence number. Only a snapshot without a parent may use it again. */
        if (member_integer(snapshot, "sequence-number") <= last_sequence) json_object_del(copy, "parent-snapshot-id");
        add_update(draft, json_pack("{ss so}", "action", "add-snapshot", "snapshot", copy));
    }
}

static void remove_snapshots(commit_draft *draft, const json_t *our_ids) {
    const json_t *snapshots = json_object_get(draft->theirs, "snapshots");
    for (size_t i = 0; i < json_array_size(snapshots); i++) {
        const json_t *snapshot = json_array_get(snapshots, i);
        if (has_snapshot(our_ids, snapshot)) continue;
        /* One to an update, since older catalogs take no more. */
        add_update(draft, json_pack("{ss s[I]}", "action", "remove-snapshots", "snapshot-ids",
                                    member_integer(snapshot, "snapshot-id")));
    }
}

/* 0 for none, which metadata gives as -1, as null, or not at all. */
static json_int_t current_snapshot(const json_t *metadata) {
    json_int_t id = member_integer(metadata, "current-snapshot-id");
    return id == -1 ? 0 : id;
}

static void follow_snapshots(commit_draft *draft) {
    json_t *their_ids = snapshot_ids(draft->theirs), *our_ids = snapshot_ids(draft->ours);
    json_int_t current = current_snapshot(draft->ours);
    if (!their_ids || !our_ids) add_update(draft, NULL);
    add_snapshots(draft, their_ids);
    if (current && current != current_snapshot(draft->theirs)) {
        add_update(draft, json_pack("{ss ss ss sI}", "action", "set-snapshot-ref", "ref-name", "main", "type", "branch",
                                    "snapshot-id", current));
    }
    remove_snapshots(draft, our_ids);
    json_decref(their_ids);
    json_decref(our_ids);
}

static void follow_properties(commit_draft *draft) {
    const json_t *theirs = json_object_get(draft->theirs, "properties");
    json_t *changed = json_object(), *value;
    const char *name;
    json_object_foreach(json_object_get(draft->ours, "properties"), name, value) {
        if (!json_equal(value, json_object_get(theirs, name)))
            changed = json_with_member(changed, name, json_incref(value));
    }
    if (changed && !json_object_size(changed)) json_decref(changed);
    else add_update(draft, json_pack("{ss so}", "action", "set-properties", "updates", changed));
}

json_t *rest_commit_request(json_t *theirs, json_t *ours) {
    json_t *their_schemas = json_object_get(theirs, "schemas");
    commit_draft draft = {theirs, ours, json_is_array(their_schemas) ? json_copy(their_schemas) : json_array(),
                          json_array(), LAST_ADDED};
    follow_schema(&draft);
    follow_snapshots(&draft);
    follow_properties(&draft);
    json_decref(draft.schemas);

    json_int_t current = current_snapshot(theirs);
    json_t *requirements = json_pack(
        "[{ss ss} {ss ss so} {ss sI}]", "type", "assert-table-uuid", "uuid", member_text(ours, "table-uuid"), "type",
        "assert-ref-snapshot-id", "ref", "main", "snapshot-id", current ? json_integer(current) : json_null(), "type",
        "assert-current-schema-id", "current-schema-id", member_integer(theirs, "current-schema-id"));
    return json_pack("{so so}", "requirements", requirements, "updates", draft.updates);
}

#include "mirror/mirror.h"

#include <stdarg.h>

#include "mirror/receive.h"
#include "publish/choice.h"
#include "table/config/options.h"

#define NAP_US 20000

#define FORMAT_INTO(message, format)                                                                                   \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        (void)vsnprintf(message, sizeof(message), format, arguments);                                                  \
        va_end(arguments);                                                                                             \
    } while (0)

parka_status mirror_open_home(const char *lake, const parka_open_options *open_options, parka_table **out,
                              parka_error *err) {
    if (!*lake) return err_set(err, PARKA_BAD_INPUT, "the lake's path is empty");
    size_t size = strlen(lake) + sizeof "/" MIRROR_FOLDER;
    char *uri = malloc(size); /* The handle will have the first allocator. */
    if (!uri) return err_memory(err);

    (void)snprintf(uri, size, "%s%s" MIRROR_FOLDER, lake, text_ends(lake, "/") ? "" : "/");
    parka_status rc = tbl_handle_new(uri, open_options, out, err);
    free(uri);
    return rc;
}

static parka_status check_table_options(parka_table *home, parka_error *err) {
    static const char *const fixed[] = {PROP_NAME,         PROP_KEY_FIELDS, PROP_PARTITION_FIELDS, PROP_ORDERING_FIELDS,
                                        PROP_PARTIAL_MODE, PROP_MERGE_MODE, PROP_PUBLISH};
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (props_get(&home->options, fixed[i]))
            return err_set(err, PARKA_BAD_INPUT, "a mirror sets %s for each table by itself", fixed[i]);
    }
    return PARKA_OK;
}

/* Puts the formats in the form that tables store. */
static parka_status check_views(mirror *m, parka_error *err) {
    const char *catalog = m->options.catalog;
    if (catalog && strchr(catalog, '@')) return err_set(err, PARKA_BAD_INPUT, "a catalog's URI cannot hold a login");
    if (!m->options.publish || !*m->options.publish) return PARKA_OK;

    TRY(options_add(&m->home->options, PROP_PUBLISH, m->options.publish, err));
    TRY(publish_check_option(m->home, err));
    m->options.publish = text_or(props_get(&m->home->options, PROP_PUBLISH), "");
    return PARKA_OK;
}

static void pass_notice_on(void *m, const char *message) { mirror_notice(m, "%s", message); }

parka_status mirror_open(const char *source, const char *lake, const parka_open_options *open_options,
                         const parka_mirror_options *options, mirror *out, parka_error *err) {
    bool has_password;
    *out = (mirror){.options = *options, .open_options = *open_options};
    TRY(pg_check_source(source, &has_password, err));
    TRY(mirror_open_home(lake, open_options, &out->home, err));
    TRY(check_table_options(out->home, err));
    TRY(check_views(out, err));

    arena *a = &out->a;
    const char *home = out->home->env.store->uri;
    a->mem = mirror_mem(out);
    out->server = (pg_server){source, a->mem, mirror_proceeds, out};
    out->retry = (retry_policy){options->job, mirror_proceeds, pass_notice_on, .user_data = out};
    out->lake = arena_strndup(a, home, strlen(home) - sizeof MIRROR_FOLDER);

    const char *shown_source = has_password ? "URI" : text_shell_word(a, source),
               *shown_lake = text_shell_word(a, lake);
    if (shown_source && shown_lake) out->command = arena_printf(a, "parka mirror %s %s", shown_source, shown_lake);
    return out->lake && out->command ? PARKA_OK : err_memory(err);
}

void mirror_end_session(mirror *m) {
    receiver_close(m);
    pg_close(&m->control);
    pg_catalog_clear(&m->catalog);
    mirror_state_clear(&m->state);
    spill_clear(&m->spill);
    m->spill = (spill_area){0};
}

void mirror_close(mirror *m) {
    mirror_end_session(m);
    mirror_unlock(m);
    arena_clear(&m->a);
    tbl_handle_release(m->home);
}

static bool proceeds_while_waiting(void *m, const parka_progress *progress) {
    (void)progress;
    return mirror_proceeds(m);
}

parka_status mirror_lock(mirror *m, uint64_t wait_ms, parka_error *err) {
    const tbl_env *env = &m->home->env;
    TRY(env->store->ops->make_folder(env->store, ".hoodie", err));
    store_lease *lock;
    parka_status rc = tbl_lock(env, (wait_policy){wait_ms, proceeds_while_waiting, m}, &lock, err);
    if (!rc) m->lock = lock;
    return rc == PARKA_CONFLICT ? err_set(err, rc, "another process is mirroring into %s", m->lake) : rc;
}

void mirror_unlock(mirror *m) {
    if (m->lock) m->lock->release(m->lock);
    m->lock = NULL;
}

bool mirror_proceeds(void *self) {
    mirror *m = self;
    if (!m->is_stopping && m->options.proceed) m->is_stopping = !m->options.proceed(m->options.user_data);
    return !m->is_stopping;
}

parka_status mirror_nap(mirror *m, parka_error *err) {
    util_clock *clock = m->home->env.clock;
    clock->sleep_us(clock, store_is_remote(m->home->env.store) ? 10 * NAP_US : NAP_US);
    return pg_check_proceeds(&m->server, err);
}

void mirror_notice(const mirror *m, const char *format, ...) {
    parka_error notice;
    FORMAT_INTO(notice.message, format);
    err_describe(&notice, PARKA_OK, "%s", notice.message); /* Which escapes the source's names. */
    if (m->options.on_notice) m->options.on_notice(m->options.user_data, notice.message);
}

/* ---- Tables ---- */

parka_job *table_job(mirror *m, mirror_table *table) {
    if (!table->job && parka_job_table(m->options.job, table->label, &table->job, NULL)) table->job = NULL;
    return table->job;
}

void table_enter_phase(mirror *m, mirror_table *table, table_phase phase, const char *reason) {
    if (table->phase == phase && (text_equal(table->reason, reason) || (!reason && !table->reason))) return;
    bool had_failed = table_has_failed(table);
    table->phase = phase;
    mem_free(table->reason);
    table->reason = reason ? mem_strdup(mirror_mem(m), reason) : NULL;
    m->review_is_due |= phase != TABLE_MIRRORED;

    /* Asking for a job again is what revives it. */
    if (had_failed) {
        table->job = NULL;
        (void)table_job(m, table);
    }
    if (table_has_failed(table)) parka_job_stopped(table_job(m, table));

    static const char *const sayings[TABLE_PHASES] = {
        [TABLE_COPYING] = "will be copied again", [TABLE_SKIPPED] = "is skipped", [TABLE_BLOCKED] = "is blocked",
        [TABLE_STOPPED] = "has stopped",          [TABLE_DROPPED] = "is gone",    [TABLE_UNSELECTED] = "is left out"};
    if (reason) mirror_notice(m, "%s %s: %s", table->label, sayings[phase], reason);
}

void table_copy_again(mirror *m, mirror_table *table, const char *format, ...) {
    parka_error reason;
    FORMAT_INTO(reason.message, format);
    table->dropped_at = 0;
    if (table->phase == TABLE_DROPPED && !table->is_in_catalog) return;

    table->copy_id = mirror_random(m);
    table->copy_after_ms = 0;
    table_enter_phase(m, table, TABLE_COPYING, table_has_copy(table) ? reason.message : NULL);
    m->review_is_due = true;
}

parka_status table_keep_as_text(mirror *m, mirror_table *table, size_t column, parka_error *err) {
    char type[COL_TYPE_TEXT_SIZE];
    const char *name = table->definition->names.at[column];
    mirror_notice(m, "%s: column '%s' has a value that a %s cannot hold, so the column is kept as PostgreSQL's text",
                  table->label, name, col_type_text(&table->definition->schema.children[column], type));
    table_copy_again(m, table, "column '%s' becomes text", name);
    return json_object_set_new(table->text_columns, name, json_true()) ? err_memory(err) : PARKA_OK;
}

/* PostgreSQL's keys are unique and never null. So if a write refuses one, then it is empty, or it has the same text in
 * Hudi as another (table/keygen/aliases.h). */
bool table_drops_key_after(mirror *m, mirror_table *table, const parka_error *failure) {
    const table_definition *d = table->definition;
    bool has_bytes = false;
    for (size_t i = 0; i < d->identity.count; i++) has_bytes |= col_is_bytes(&d->schema.children[d->identity.at[i]]);
    if (failure->code != PARKA_BAD_INPUT || !d->is_keyed || !has_bytes || !strstr(failure->message, "key"))
        return false;

    mirror_notice(m, "%s: Hudi's record key cannot hold every key of this table (%s), so its copy has no record key",
                  table->label, failure->message);
    table->is_keyless = true;
    table_copy_again(m, table, "it loses its record key");
    return true;
}

void table_stop(mirror *m, mirror_table *table, const char *format, ...) {
    char cause[512];
    parka_error reason;
    FORMAT_INTO(cause, format);
    table->dropped_at = 0;
    if (table->phase == TABLE_DROPPED) return;

    arena a = {.mem = mirror_mem(m)};
    err_describe(&reason, PARKA_OK, "%s; to copy it again, run `%s --resync %s`", cause, m->command,
                 text_or(text_shell_word(&a, table->label), table->label));
    table_enter_phase(m, table, TABLE_STOPPED, reason.message);
    arena_clear(&a);
}

parka_status table_bear_failure(mirror *m, mirror_table *table, parka_status rc, parka_error *err) {
    switch (rc) {
    case PARKA_OK:
    case PARKA_CANCELLED: return rc;
    case PARKA_CONFLICT: /* The next session looks at the table again, and finds out who else wrote it. */
        err_mark_temporary(err);
        /* fall through */
    case PARKA_IO:
    case PARKA_NO_MEMORY:
    case PARKA_COMMIT_UNKNOWN: return err_wrap(err, rc, "%s", table->label);
    default: table_stop(m, table, "%s", err->message); return PARKA_OK;
    }
}

#include "write/redefine.h"

#include "table/config/announced.h"
#include "table/config/changes.h"
#include "table/config/options.h"
#include "table/constraints.h"

/* The properties with the options that a new table would have stored. A write stores the rest by itself. */
static parka_status apply_options(const write_target *target, arena *a, tbl_config *out, parka_error *err) {
    const properties *options = &target->table->options;
    config_changes changes = {{.a = a}, {.a = a}};
    for (const parka_option *option = options->at; option < options->at + options->count; option++) {
        if (options_is_fixed(option->key)) continue;
        if (config_changes_add(&changes, option->key, option->value, NULL) == PARKA_NO_MEMORY) return err_memory(err);
    }
    return changes.set.count ? config_changes_apply(&changes, target->env, options, &target->state->config, a, out, err)
                             : config_load(target->env, a, out, err);
}

parka_status redefine_announce(const write_target *target, parka_error *err) {
    arena a = {.mem = target->env->mem};
    tbl_config stored, next;
    parka_status rc;
    TRY_DONE(config_load(target->env, &a, &stored, err));
    TRY_DONE(apply_options(target, &a, &next, err));

    constraints_remove(&next.props);
    constraints_copy(&target->table->options, &next.props);
    TRY_DONE(props_status(&next.props, err));
    TRY_DONE(constraints_settle(&next.props, &target->schema.user, err));
    rc = announced_store(target->env, &stored.props, &next.props, txn_instant(target->txn), err);
done:
    arena_clear(&a);
    return rc;
}

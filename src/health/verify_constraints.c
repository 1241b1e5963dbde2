/* Finds the rows that break a constraint, which only another engine can have written. */
#include "health/verify.h"
#include "read/constraint_scan.h"

#define KIND "broken_constraint"

typedef struct {
    findings *found;
    finding *each; /* For each constraint. */
} constraint_findings;

static parka_status note_row(void *context, const broken_row *broken, parka_error *err) {
    const constraint_findings *self = context;
    arena *a = self->found->a;
    finding *f = &self->each[broken->number];
    if (!f->count) {
        parka_error first;
        if (constraint_refuse(broken->constraint, broken->rows, broken->row, broken->outcome, broken->key_fields,
                              &first) == PARKA_NO_MEMORY)
            return err_memory(err);
        *f = (finding){.kind = KIND, .message = arena_strdup(a, first.message)};
    }

    buf key = {.mem = a->mem};
    if (f->items.count == FINDING_MOST_ITEMS) return finding_note(a, f, "", 0, err);
    constraint_put_key(broken->rows, broken->row, broken->key_fields, &key);
    buf_put_byte(&key, 0);
    return finding_note(a, f, arena_adopt(a, &key), 0, err);
}

static parka_status add_findings(const constraint_findings *self, size_t count, parka_error *err) {
    for (finding *f = self->each; f < self->each + count; f++) {
        if (f->count > 1 && f->message) {
            f->message = arena_printf(self->found->a, "%s; so %s %s", f->message, f->count == 2 ? "does" : "do",
                                      figure_of_count(f->count - 1, "other row").text);
        }
        if (f->count) TRY(findings_add(self->found, f, err));
    }
    return PARKA_OK;
}

parka_status verify_constraints(verify_job *job, parka_error *err) {
    const properties *props = &job->state->config.props;
    constraint_findings self = {.found = job->found};
    if (!constraints_exist(props)) return PARKA_OK;
    for (size_t i = 0; i < job->view.count; i++) {
        if (job->damaged[i]) return PARKA_OK; /* A scan would fail, and the damage has its finding. */
    }

    TRY(ARENA_NEW(&job->a, self.each, props->count, err));
    constraint_scan scan = {.constraints = props, .on_broken = note_row, .context = &self, .passed.mem = job->a.mem};
    parka_error problem;
    parka_status rc = constraint_scan_run(&scan, job->state, &problem);
    VEC_CLEAR(&scan.passed);

    if (rc == PARKA_BAD_INPUT) return verify_add_finding(job, KIND, "", CONFIG_FILE, problem.message, err);
    return rc ? err_set(err, rc, "%s", problem.message) : add_findings(&self, props->count, err);
}

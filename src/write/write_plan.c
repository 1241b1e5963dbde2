#include "write/write_plan.h"

#include "write/tombstones.h"

void write_partition_clear(write_partition *p) {
    for (write_group *group = p->groups; group < p->groups + p->num_groups; group++) {
        for (size_t i = 0; i < group->num_spools; i++) spool_clear(&group->edits[i]);
        mem_free(group->edits);
        buf_clear(&group->group_ends);
    }
    spool_clear(&p->new_rows);
    spool_clear(&p->absent_keys);
    for (write_bucket *bucket; (bucket = p->buckets); mem_free(bucket)) {
        p->buckets = bucket->next;
        spool_clear(&bucket->rows);
    }
}

void write_plan_clear_partitions(write_plan *plan) {
    for (size_t i = 0; i < plan->num_partitions; i++) write_partition_clear(&plan->partitions[i]);
    plan->num_partitions = 0;
}

void write_plan_clear(write_plan *plan) {
    write_plan_clear_partitions(plan);
    tombstones_end(plan);
    arena_clear(&plan->a);
}

#include "write/write_plan.h"

#include "write/tombstones.h"

void write_partition_clear(write_partition *partition) {
    for (write_file_group *file_group = partition->file_groups;
         file_group < partition->file_groups + partition->num_file_groups; file_group++) {
        for (size_t i = 0; i < file_group->num_spools; i++) spool_clear(&file_group->edits[i]);
        mem_free(file_group->edits);
        VEC_CLEAR(&file_group->row_group_ends);
    }

    spool_clear(&partition->new_rows);
    spool_clear(&partition->absent_keys);
    for (write_bucket *bucket; (bucket = partition->buckets); mem_free(bucket)) {
        partition->buckets = bucket->next;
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

#include "write/staged_input.h"

#include "datafile/rolling_writer.h"

void staged_input_clear(staged_input *staged) {
    for (size_t i = 0; i < staged->inputs.count; i++) {
        write_input *input = staged->inputs.at[i];
        pool_cancel(staged->target->env->pool, &input->job);
        rolling_writer_free(input->stream);
        col_clear(&input->rows_in_flight);
        col_clear(&input->last_key);
        spool_clear(&input->streamed_keys);
        spool_clear(&input->input);
        VEC_CLEAR(&input->partition_values);
    }
    spool_clear(&staged->origins);
    VEC_CLEAR(&staged->inputs);
}

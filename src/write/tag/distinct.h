/* A quick proof that a write's keys all differ, which spares a load the comparison of the keys themselves. */
#pragma once

#include "write/tag/absent.h"

/* Sets `*out` false if a key may be in the sets twice, or if the proof would take more than `most_bytes`. */
parka_status distinct_prove(const staged_input *staged, const absent_set *sets, size_t num_sets, uint64_t most_bytes,
                            bool *out, parka_error *err);

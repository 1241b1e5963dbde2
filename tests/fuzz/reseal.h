/* Puts checksums right after a mutation, which would otherwise get no further than they. */
#pragma once

#include "fuzz.h"

/* Each changes the bytes in place, and leaves alone what it cannot make out. */
void fuzz_reseal_parquet(span file);
void fuzz_reseal_log(span file);
/* Spoils the labels of the checksums that other engines' files lack, which are then not looked at. */
void fuzz_drop_checksums(span file);

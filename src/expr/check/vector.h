/* The values of one node for a block of rows. */
#pragma once

#include "expr/check/tree.h"

enum { BLOCK_ROWS = 256 };

/* An operation on several values has the greatest of their states. An overflow is a state, and no error, since it does
 * not count where AND, OR or CASE has no use for the value. */
typedef enum { STATE_VALUE, STATE_NULL, STATE_OVERFLOW, STATE_UNDECIDED } check_state;

typedef struct {
    check_value values[BLOCK_ROWS];
    uint8_t states[BLOCK_ROWS];
} check_vector;

/* Loops `i` over the rows that have a value. */
#define FOR_EACH_VALUE(i, vector, count)                                                                               \
    for (size_t i = 0; (i) < (count); (i)++)                                                                           \
        if ((vector)->states[i] == STATE_VALUE)

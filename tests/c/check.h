/* What every C test includes: cmocka, a pool that must end empty, and seeded randomness. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "util/mem.h"

extern mem_pool *test_mem;
extern parka_error test_error;

int check_setup(void **state);
int check_teardown(void **state); /* Fails the test if it leaked. */
#define TEST(name) cmocka_unit_test_setup_teardown(name, check_setup, check_teardown)

/* The call takes &test_error as its error argument. */
void check_status(parka_status got, parka_status wanted, const char *words, const char *file, int line);
#define CHECK_OK(call) check_status((call), PARKA_OK, "", __FILE__, __LINE__)
#define CHECK_FAILS(call, code, words) check_status((call), (code), (words), __FILE__, __LINE__)

uint64_t test_random(uint64_t *seed);

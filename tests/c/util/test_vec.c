#include "check.h"
#include "util/vec.h"

/* Its size is no power of two, so a block never holds a whole number of them. */
typedef struct {
    uint32_t number, square, cube;
} powers;

typedef VEC(powers) powers_list;

static void push_powers(powers_list *list, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) VEC_PUSH(list, (powers){i, i * i, i * i * i});
}

static void check_powers(const powers_list *list) {
    for (uint32_t i = 0; i < list->count; i++)
        assert_true(list->at[i].number == i && list->at[i].square == i * i && list->at[i].cube == i * i * i);
}

static void items_survive_growth_and_a_reset_keeps_the_memory(void **state) {
    (void)state;
    powers_list list = {.mem = test_mem};
    push_powers(&list, 1000);
    CHECK_OK(VEC_STATUS(&list, &test_error));
    assert_int_equal(list.count, 1000);
    check_powers(&list);

    const powers *before = list.at;
    VEC_RESET(&list);
    push_powers(&list, 999);
    assert_ptr_equal(list.at, before);
    assert_int_equal(list.count, 999);
    VEC_CLEAR(&list);
}

static void an_array_can_push_its_own_items_and_be_extended(void **state) {
    (void)state;
    VEC(size_t) numbers = {.mem = test_mem};
    assert_true(VEC_RESERVE(&numbers, 0));
    assert_non_null(numbers.at);
    VEC_PUSH(&numbers, 7);
    for (int i = 0; i < 100; i++) VEC_PUSH(&numbers, numbers.at[numbers.count - 1] + 1);

    size_t *added = VEC_EXTEND(&numbers, 500);
    assert_ptr_equal(added, numbers.at + 101);
    assert_int_equal(numbers.count, 601);
    assert_int_equal(numbers.at[100], 107);

    VEC_APPEND(&numbers, ((size_t[]){3, 4}), 2);
    assert_int_equal(numbers.count, 603);
    assert_int_equal(numbers.at[601], 3);
    assert_int_equal(VEC_LAST(&numbers), 4);
    VEC_CLEAR(&numbers);
}

static void a_failed_allocation_sticks_until_the_array_is_cleared(void **state) {
    (void)state;
    powers_list list = {.mem = test_mem};
    for (uint64_t nth = 1; nth <= 4; nth++) {
        mem_fail_nth(test_mem, nth);
        push_powers(&list, 1000);
        assert_int_equal(VEC_STATUS(&list, NULL), PARKA_NO_MEMORY);
        assert_int_equal(list.count > 0, nth > 1);
        assert_true(list.count < 1000);
        check_powers(&list);
        VEC_CLEAR(&list);
    }

    /* The size in bytes of this many would wrap round to a small one. */
    push_powers(&list, 1);
    assert_null(VEC_EXTEND(&list, SIZE_MAX / sizeof(powers) + 1));
    push_powers(&list, 1);
    assert_int_equal(list.count, 1);
    assert_int_equal(VEC_STATUS(&list, NULL), PARKA_NO_MEMORY);
    VEC_CLEAR(&list);
}
static void an_arena_adopts_the_items_unless_memory_ran_out(void **state) {
    (void)state;
    arena a = {.mem = test_mem};
    powers_list list = {.mem = test_mem}, adopted = {0};
    CHECK_OK(VEC_ADOPT(&list, &a, &adopted.at, &adopted.count, &test_error));
    assert_int_equal(adopted.count, 0);

    for (uint64_t nth = 0; nth <= 5; nth++) {
        mem_fail_nth(test_mem, nth);
        push_powers(&list, 1000);
        parka_status rc = VEC_ADOPT(&list, &a, &adopted.at, &adopted.count, NULL);
        assert_int_equal(rc, nth ? PARKA_NO_MEMORY : PARKA_OK);
        assert_int_equal(adopted.count, nth ? 0 : 1000);
        check_powers(&adopted);
        assert_null(list.at);
    }
    arena_clear(&a);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(items_survive_growth_and_a_reset_keeps_the_memory),
        TEST(an_array_can_push_its_own_items_and_be_extended),
        TEST(a_failed_allocation_sticks_until_the_array_is_cleared),
        TEST(an_arena_adopts_the_items_unless_memory_ran_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "check.h"
#include "util/arena.h"
#include "util/buf.h"
#include "util/pages.h"
#include "util/spare_pages.h"

static void blocks_keep_their_bytes_and_are_counted(void **state) {
    (void)state;
    uint8_t *blocks[16] = {0};
    size_t sizes[16] = {0};
    uint64_t seed = 3;
    for (int round = 0; round < 400; round++) {
        size_t slot = test_random(&seed) % 16, size = test_random(&seed) % ((size_t)2 << round % 20), total = 0;
        for (size_t i = 0; i < sizes[slot]; i += 97) assert_int_equal(blocks[slot][i], slot);
        mem_free(blocks[slot]);
        blocks[slot] = mem_alloc(test_mem, size);
        assert_true(blocks[slot] && (uintptr_t)blocks[slot] % 16 == 0 && mem_usable(blocks[slot]) >= size);
        memset(blocks[slot], (int)slot, mem_usable(blocks[slot]) + MEM_SLACK);
        sizes[slot] = size;
        for (size_t i = 0; i < 16; i++) total += sizes[i];
        assert_in_range(mem_live_bytes(test_mem), total, mem_peak_bytes(test_mem));
        if (round % 3) continue;
        mem_free(blocks[slot]);
        blocks[slot] = NULL;
        sizes[slot] = 0;
    }
    for (size_t i = 0; i < 16; i++) mem_free(blocks[i]);
}

static void a_block_outlives_its_pool(void **state) {
    (void)state;
    mem_pool *mem = mem_pool_new(0);
    assert_true(mem_limit(mem) > 0);
    char *large = mem_zalloc(mem, 1000, 1000), *text = mem_strdup(mem, "kept");
    mem_pool_release(mem);
    assert_int_equal(large[999999], 0);
    mem_free(large);
    assert_string_equal(text, "kept");
    mem_free(text);
}

static void only_the_nth_allocation_and_impossible_ones_fail(void **state) {
    (void)state;
    arena a = {.mem = test_mem};
    assert_null(mem_alloc(test_mem, SIZE_MAX - 8));
    assert_null(mem_zalloc(test_mem, SIZE_MAX / 2 + 2, 2));
    assert_null(arena_alloc(&a, SIZE_MAX / 2 + 2, 2));
    mem_fail_nth(test_mem, 3);
    for (int nth = 1; nth <= 5; nth++) {
        void *block = mem_alloc(test_mem, 1);
        assert_int_equal(!block, nth == 3);
        assert_int_equal(mem_fault_fired(test_mem), nth >= 3);
        mem_free(block);
    }
}

static void freed_pages_are_reused_up_to_a_cap(void **state) {
    (void)state;
    page_heap heap;
    pages_init(&heap, 1 << 20, 0);
    for (size_t wanted = PAGES_SMALLEST; wanted < 40 << 20; wanted += wanted / 3) {
        size_t size = pages_round(wanted), kept = heap.kept_bytes;
        assert_in_range(size, wanted, wanted + wanted / 4);
        uint8_t *first = pages_take(&heap, size), *second = pages_take(&heap, size);
        first[size - 1] = second[size - 1] = 1;
        assert_true((uintptr_t)first + size <= (uintptr_t)second || (uintptr_t)second + size <= (uintptr_t)first);
        pages_give(&heap, first, size);
        if (kept + size <= 1 << 20) assert_ptr_equal(pages_take(&heap, size), first);
        if (kept + size <= 1 << 20) pages_give(&heap, first, size);
        pages_give(&heap, second, size);
        assert_in_range(heap.kept_bytes, 1, 1 << 20);
    }
    pages_destroy(&heap);
}

static void drop_spare_pages(void) { assert_null(spare_pages_take(SIZE_MAX, SIZE_MAX).at); }

static void spare_pages_join_and_serve_the_next_heap(void **state) {
    (void)state;
    enum { BLOCKS = 64, BLOCK = 512 << 10, ALL = BLOCKS * BLOCK };
    uint8_t *blocks[BLOCKS];
    page_heap heap;
    drop_spare_pages();
    pages_init(&heap, 0, ALL);
    for (size_t i = 0; i < BLOCKS; i++) blocks[i] = memset(pages_take(&heap, BLOCK), 1, BLOCK);
    for (size_t i = 0; i < BLOCKS; i++) pages_give(&heap, blocks[i * 27 % BLOCKS], BLOCK);
    pages_destroy(&heap);
    assert_int_equal(spare_pages_bytes(), ALL);

    /* A heap with no spare limit takes such pages, and leaves none. */
    pages_init(&heap, 0, 0);
    assert_ptr_equal(memset(pages_take(&heap, ALL), 2, ALL), blocks[0]);
    pages_give(&heap, blocks[0], ALL);
    pages_destroy(&heap);
    assert_int_equal(spare_pages_bytes(), 0);
}

static void spare_pages_never_overlap_a_live_block_or_pass_their_limit(void **state) {
    (void)state;
    enum { LIMIT = 48 << 20 };
    page_range live[40] = {0};
    page_heap heap;
    uint64_t seed = 1;
    drop_spare_pages();
    pages_init(&heap, 1 << 20, LIMIT);
    for (size_t step = 0; step < 3000; step++) {
        page_range *block = &live[test_random(&seed) % COUNT_OF(live)];
        if (block->at) pages_give(&heap, block->at, block->size);
        size_t size = pages_round((PAGES_SMALLEST + test_random(&seed) % PAGES_SMALLEST) << test_random(&seed) % 9);
        *block = (page_range){pages_take(&heap, size), size};
        block->at[0] = block->at[size - 1] = (uint8_t)(block - live + 1);

        assert_in_range(spare_pages_bytes(), 0, LIMIT);
        for (const page_range *other = live; other < live + COUNT_OF(live); other++) {
            if (!other->at || other == block) continue;
            assert_true((uintptr_t)other->at + other->size <= (uintptr_t)block->at ||
                        (uintptr_t)block->at + size <= (uintptr_t)other->at);
            assert_true(other->at[0] == other - live + 1 && other->at[other->size - 1] == other->at[0]);
        }
    }

    for (size_t i = 0; i < COUNT_OF(live); i++) pages_give(&heap, live[i].at, live[i].size);
    pages_destroy(&heap);
    drop_spare_pages();
    assert_int_equal(spare_pages_bytes(), 0);
}

static void an_arena_gives_zeroed_memory_that_stays_put(void **state) {
    (void)state;
    arena a = {.mem = test_mem};
    const char *text = arena_printf(&a, "%s-%d", arena_strndup(&a, "abcdef", 3), 7);
    for (size_t size = 1; size < 200000; size += size / 2 + 1) {
        uint8_t *block = arena_alloc(&a, size, 1);
        assert_true((uintptr_t)block % 16 == 0 && !block[0] && !block[size - 1]);
        memset(block, 0xFF, size);
    }
    assert_string_equal(text, "abc-7");
    arena_clear(&a);
    assert_string_equal(arena_strdup(&a, "again"), "again");
    arena_clear(&a);
}

static void a_buffers_failure_sticks_until_it_is_cleared(void **state) {
    (void)state;
    buf b = {.mem = test_mem};
    buf_printf(&b, "%03d", 7);
    mem_fail_nth(test_mem, 1);
    buf_fill(&b, 'x', 1000);
    buf_put_byte(&b, 'y');
    assert_int_equal(b.size, 3);
    assert_string_equal(buf_text(&b), "");
    CHECK_FAILS(buf_status(&b, &test_error), PARKA_NO_MEMORY, "out of memory");
    buf_clear(&b);
    buf_printf(&b, "%0100d", 7);
    assert_int_equal(strlen(buf_text(&b)), 100);
    CHECK_OK(buf_status(&b, &test_error));
    buf_clear(&b);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(blocks_keep_their_bytes_and_are_counted),
        TEST(a_block_outlives_its_pool),
        TEST(only_the_nth_allocation_and_impossible_ones_fail),
        TEST(freed_pages_are_reused_up_to_a_cap),
        TEST(spare_pages_join_and_serve_the_next_heap),
        TEST(spare_pages_never_overlap_a_live_block_or_pass_their_limit),
        TEST(an_arena_gives_zeroed_memory_that_stays_put),
        TEST(a_buffers_failure_sticks_until_it_is_cleared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

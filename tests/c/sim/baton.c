#include "sim/baton.h"

static void wait_turn(baton_runner *runner) {
    while (sem_wait(&runner->turn)) continue;
}

static void hand_on(baton *b) {
    baton_runner *awake[BATON_MOST_RUNNERS];
    size_t count = 0;
    int64_t earliest_us = INT64_MAX;
    for (size_t i = 0; i < b->count; i++) {
        if (!b->runners[i].finished) earliest_us = MIN(earliest_us, b->runners[i].wakes_us);
    }
    if (earliest_us == INT64_MAX) return;
    b->disk->now_us = MAX(b->disk->now_us, earliest_us);
    for (baton_runner *runner = b->runners; runner < b->runners + b->count; runner++) {
        if (!runner->finished && runner->wakes_us <= b->disk->now_us) awake[count++] = runner;
    }
    if (count) sem_post(&awake[disk_random(b->disk, count)]->turn);
}

void baton_pass(baton *b, size_t runner, int64_t duration_us) {
    b->runners[runner].wakes_us = duration_us ? b->disk->now_us + duration_us : 0;
    hand_on(b);
    wait_turn(&b->runners[runner]);
}

static void *run_thread(void *self) {
    baton_runner *runner = self;
    baton *b = runner->owner;
    wait_turn(runner);
    b->run(b->context, (size_t)(runner - b->runners));
    runner->finished = true;
    hand_on(b);
    return NULL;
}

void baton_race(baton *b) {
    for (baton_runner *runner = b->runners; runner < b->runners + b->count; runner++) {
        *runner = (baton_runner){.owner = b};
        assert_int_equal(sem_init(&runner->turn, 0, 0), 0);
        assert_int_equal(pthread_create(&runner->thread, NULL, run_thread, runner), 0);
    }
    hand_on(b);
    for (size_t i = 0; i < b->count; i++) pthread_join(b->runners[i].thread, NULL);
    for (size_t i = 0; i < b->count; i++) sem_destroy(&b->runners[i].turn);
}

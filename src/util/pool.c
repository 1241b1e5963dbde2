#include "util/pool.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "os/os.h"

#define MAX_THREADS 1024

struct thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pool_job *queue; /* Jobs with calls yet to begin: the deepest first, and among equals the oldest. */
    unsigned threads, started;
    pid_t process; /* A forked child has none of the workers. */
    bool stopping;
    pthread_t workers[];
};

/* How many jobs this thread is inside. A waiter helps only with jobs as deep as its own, which bounds its stack. */
static _Thread_local unsigned current_depth;

static void unqueue(thread_pool *pool, pool_job *job) {
    pool_job **link = &pool->queue;
    while (*link && *link != job) link = &(*link)->later;
    if (*link) *link = job->later;
    job->next = job->count;
}

static parka_status call(pool_job *job, size_t index, parka_error *err) {
    unsigned depth = current_depth;
    current_depth = job->depth + 1;
    err->message[0] = 0;
    err->code = job->fn(job->context, index, err);
    current_depth = depth;
    return err->code;
}

/* Entered and left with the lock held. */
static void run_next(thread_pool *pool, pool_job *job) {
    size_t index = job->next++;
    if (job->next == job->count) unqueue(pool, job);
    job->running++;
    pthread_mutex_unlock(&pool->lock);
    parka_error error;
    parka_status rc = call(job, index, &error);
    pthread_mutex_lock(&pool->lock);
    if (rc && (!job->error.code || index < job->failed_index)) {
        job->error = error;
        job->failed_index = index;
        unqueue(pool, job);
    }
    if (!--job->running && job->next == job->count) pthread_cond_broadcast(&pool->changed);
}

static void *work(void *argument) {
    thread_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        if (pool->queue) run_next(pool, pool->queue);
        else pthread_cond_wait(&pool->changed, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Workers leave signals to the program's own threads. If one cannot start, the waiters do its share. */
static void start_workers(thread_pool *pool, size_t wanted) {
    sigset_t all, before;
    if (pool->started + 1 >= pool->threads) return;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; wanted && pool->started + 1 < pool->threads; wanted--) {
        if (pthread_create(&pool->workers[pool->started], NULL, work, pool)) break;
        pool->started++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

parka_status pool_new(mem_pool *mem, unsigned threads, thread_pool **out, parka_error *err) {
    threads = MIN(threads ? threads : os_usable_cores(), MAX_THREADS);
    thread_pool *pool = mem_zalloc(mem, 1, sizeof *pool + threads * sizeof(pthread_t));
    if (!pool) return err_memory(err);
    pool->threads = threads;
    pool->process = getpid();
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    *out = pool;
    return PARKA_OK;
}

static bool has_workers(const thread_pool *pool) { return pool && pool->threads > 1 && pool->process == getpid(); }

void pool_free(thread_pool *pool) {
    if (has_workers(pool)) {
        pthread_mutex_lock(&pool->lock);
        pool->stopping = true;
        pthread_cond_broadcast(&pool->changed);
        pthread_mutex_unlock(&pool->lock);
        for (unsigned i = 0; i < pool->started; i++) pthread_join(pool->workers[i], NULL);
        pthread_cond_destroy(&pool->changed);
        pthread_mutex_destroy(&pool->lock);
    }
    mem_free(pool);
}

unsigned pool_threads(const thread_pool *pool) { return pool ? pool->threads : 1; }

static void prepare(pool_job *job, size_t count, pool_fn *fn, void *context) {
    job->fn = fn;
    job->context = context;
    job->count = count;
    job->next = job->running = 0;
    job->later = NULL;
    job->depth = current_depth;
    job->error.code = PARKA_OK;
}

void pool_start(thread_pool *pool, pool_job *job, size_t count, pool_fn *fn, void *context) {
    prepare(job, count, fn, context);
    if (!count || !has_workers(pool)) return;
    pthread_mutex_lock(&pool->lock);
    pool_job **link = &pool->queue;
    while (*link && (*link)->depth >= job->depth) link = &(*link)->later;
    job->later = *link;
    *link = job;
    start_workers(pool, count);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

parka_status pool_finish(thread_pool *pool, pool_job *job, parka_error *err) {
    if (has_workers(pool)) {
        pthread_mutex_lock(&pool->lock);
        while (job->next < job->count || job->running) {
            if (job->next < job->count) run_next(pool, job);
            else if (pool->queue && pool->queue->depth >= job->depth) run_next(pool, pool->queue);
            else pthread_cond_wait(&pool->changed, &pool->lock);
        }
        pthread_mutex_unlock(&pool->lock);
    } else {
        while (job->next < job->count && !job->error.code) call(job, job->next++, &job->error);
        job->next = job->count;
    }
    if (job->error.code && err) *err = job->error;
    return job->error.code;
}

void pool_cancel(thread_pool *pool, pool_job *job) {
    if (!has_workers(pool)) {
        job->next = job->count;
        return;
    }
    pthread_mutex_lock(&pool->lock);
    unqueue(pool, job);
    while (job->running) pthread_cond_wait(&pool->changed, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

parka_status pool_for(thread_pool *pool, size_t count, pool_fn *fn, void *context, parka_error *err) {
    if (count ==
        1) { /* It runs at the caller's own depth, so that other waiters may help with the jobs that it starts. */
        parka_error unread;
        return fn(context, 0, err ? err : &unread);
    }
    pool_job job;
    pool_start(pool, &job, count, fn, context);
    return pool_finish(pool, &job, err);
}

#include "base/threads.h"

#include "base/monitor.h"

static void run_alone(size_t count, clb_task task, void *context) {
  for (size_t index = 0; index < count; index++) task(context, index, 0);
}

#ifdef CLB_HAVE_THREADS

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

/* A sampler posts jobs microseconds apart, so workers spin this long before they sleep. */
static const double seconds_to_spin = 3e-4;

/* Worker w of n owns the tasks w, w + n, ..., so a job that is repeated finds its data in the same
 * core's cache. Each count has a cache line of its own. */
typedef struct {
  _Alignas(128) atomic_size_t taken;
} own_tasks;

static struct {
  own_tasks own[CLB_MAX_THREADS];
  pthread_t workers[CLB_MAX_THREADS];
  size_t worker_count;
  long process; /* a forked child inherits this record but none of the threads */
  pthread_mutex_t lock;
  pthread_cond_t wake;
  atomic_size_t sleepers;
  atomic_bool stopping, busy;

  atomic_size_t generation; /* odd while a job is open */
  atomic_size_t inside;     /* workers that may be reading the job */
  size_t count, threads;
  clb_task task;
  void *context;
} pool;

static void relax(unsigned turn) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
  if (turn % 256 == 255) (void)sched_yield();
}

/* Its own first, and then those that the others have not reached. */
static void take_tasks(size_t worker) {
  const size_t threads = pool.threads, count = pool.count;
  for (size_t turn = 0; turn < threads; turn++) {
    const size_t owner = (worker + turn) % threads;
    atomic_size_t *taken = &pool.own[owner].taken;
    while (owner + atomic_load(taken) * threads < count) {
      const size_t index = owner + atomic_fetch_add(taken, 1) * threads;
      if (index < count) pool.task(pool.context, index, worker);
    }
  }
}

static bool has_news(size_t seen) {
  const size_t generation = atomic_load(&pool.generation);
  return (generation % 2 == 1 && generation != seen) || atomic_load(&pool.stopping);
}

static void await_news(size_t seen) {
  const double start = clb_now();
  for (unsigned turn = 1; turn % 64 != 0 || clb_now() - start < seconds_to_spin; turn++) {
    if (has_news(seen)) return;
    relax(turn);
  }
  (void)pthread_mutex_lock(&pool.lock);
  atomic_fetch_add(&pool.sleepers, 1);
  if (!has_news(seen)) (void)pthread_cond_wait(&pool.wake, &pool.lock);
  atomic_fetch_sub(&pool.sleepers, 1);
  (void)pthread_mutex_unlock(&pool.lock);
}

static void *work(void *own) {
  const size_t worker = (size_t)((own_tasks *)own - pool.own);
  size_t seen = 0;
  while (!atomic_load(&pool.stopping)) {
    await_news(seen);
    atomic_fetch_add(&pool.inside, 1);
    const size_t generation = atomic_load(&pool.generation);
    if (generation % 2 == 1 && generation != seen) {
      seen = generation;
      if (worker < pool.threads) take_tasks(worker);
    }
    atomic_fetch_sub(&pool.inside, 1);
  }
  return NULL;
}

static void wake_workers(void) {
  (void)pthread_mutex_lock(&pool.lock);
  (void)pthread_cond_broadcast(&pool.wake);
  (void)pthread_mutex_unlock(&pool.lock);
}

static void adopt_process(void) {
  if (pool.process == (long)getpid()) return;
  pool.process = (long)getpid();
  pool.worker_count = 0;
  atomic_store(&pool.sleepers, 0);
  atomic_store(&pool.inside, 0);
  (void)pthread_mutex_init(&pool.lock, NULL);
  (void)pthread_cond_init(&pool.wake, NULL);
}

/* Workers block all signals, so that R's handlers run on the main thread. If the system refuses
 * a thread, the job runs on those there are. */
static void start_workers(size_t wanted) {
  if (pool.worker_count >= wanted) return;
#ifndef _WIN32
  sigset_t all, before;
  (void)sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before);
#endif
  while (pool.worker_count < wanted && pthread_create(&pool.workers[pool.worker_count], NULL, work,
                                                      &pool.own[pool.worker_count + 1]) == 0) {
    pool.worker_count++;
  }
#ifndef _WIN32
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
#endif
}

void clb_parallel_for(size_t threads, size_t count, clb_task task, void *context) {
  if (threads > count) threads = count;
  if (threads > CLB_MAX_THREADS) threads = CLB_MAX_THREADS;
  if (threads <= 1 || atomic_exchange(&pool.busy, true)) {
    run_alone(count, task, context);
    return;
  }
  adopt_process();
  start_workers(threads - 1);
  pool.task = task;
  pool.context = context;
  pool.count = count;
  pool.threads = threads;
  for (size_t k = 0; k < threads; k++) {
    atomic_store_explicit(&pool.own[k].taken, 0, memory_order_relaxed);
  }
  atomic_fetch_add(&pool.generation, 1);
  if (atomic_load(&pool.sleepers) > 0) wake_workers();
  take_tasks(0);
  /* Closing the job means that a worker which the system has not scheduled is not waited for. */
  atomic_fetch_add(&pool.generation, 1);
  for (unsigned turn = 0; atomic_load(&pool.inside) > 0; turn++) relax(turn);
  atomic_store(&pool.busy, false);
}

void clb_threads_stop(void) {
  adopt_process();
  atomic_store(&pool.stopping, true);
  wake_workers();
  while (pool.worker_count > 0) (void)pthread_join(pool.workers[--pool.worker_count], NULL);
  atomic_store(&pool.stopping, false);
}

#else

void clb_parallel_for(size_t threads, size_t count, clb_task task, void *context) {
  (void)threads;
  run_alone(count, task, context);
}

void clb_threads_stop(void) {}

#endif

typedef struct {
  clb_task task;
  void *context;
  size_t first;
} round_of_tasks;

static void run_in_round(void *context, size_t index, size_t worker) {
  const round_of_tasks *round = context;
  round->task(round->context, round->first + index, worker);
}

clb_status clb_run_rounds(size_t threads, size_t count, size_t most, clb_task task, void *context,
                          clb_error *err) {
  for (size_t first = 0; first < count; first += most) {
    if (first > 0) CLB_TRY(clb_poll(err));
    clb_parallel_for(threads, count - first < most ? count - first : most, run_in_round,
                     &(round_of_tasks){task, context, first});
  }
  return CLB_OK;
}

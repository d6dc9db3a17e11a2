// A caller hires a worker, offers it a job, and later takes the offer back unless the worker has begun.
//
//   IDLE --caller--> OFFERED --worker--> WORKING --worker--> IDLE
//                       '------caller------> IDLE
//
// There is no lock, and so no handler for `fork`: a child sees that the workers bear another process's id.

#include "workers.h"
#include "call.h"
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Waking a thread takes as long as a short loop, so each side polls for a while before it sleeps.
static const Time CALLER_POLLING = 300 * MICROSECOND, WORKER_POLLING = 500 * MICROSECOND;
// After this an idle worker lets any other thread have its core. On a busy machine it then loses
// the core between jobs, when nobody waits for it.
static const Time WORKER_YIELDS_AFTER = 10 * MICROSECOND;
enum { POLLS_PER_CLOCK_READING = 32 };

// From <linux/futex.h>, which a C library's headers do not include.
enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

typedef enum { IDLE, OFFERED, WORKING, DISMISSED } State;

// Not zero while its one owner is asleep or about to be.
typedef atomic_int Bell;

struct Worker {
  _Alignas(CACHE_LINE) _Atomic State state;
  Bell own_bell, callers_bell;
  const Team *team;
  int seat;

  // The rest is for callers, and stays off the cache line that the worker polls.
  // The id of the process in which a caller has hired it.
  _Alignas(CACHE_LINE) _Atomic pid_t hired_in;
  // The id of the process that has its thread.
  pid_t started_in;
  pthread_t thread;
  Worker *next_member;
};

static Worker pool[MOST_THREADS - 1];
// No worker from this number on has ever been started.
static atomic_int high_water;

static void set_state(Worker *worker, State state, Bell *bell) {
  worker->state = state;
  if (*bell && atomic_exchange(bell, 0))
    syscall(SYS_futex, bell, FUTEX_WAKE_PRIVATE, 1);
}

static bool poll_for_change(const Worker *worker, State from, Time duration, Time yield_after) {
  for (Time start = 0, time = 0; time - start < duration;) {
    for (int poll = 0; poll < POLLS_PER_CLOCK_READING; poll++) {
      if (worker->state != from)
        return true;
      spin_hint();
    }
    if (time - start > yield_after)
      sched_yield();
    time = now();
    start = start ? start : time;
  }
  return false;
}

// It may wake early.
static void sleep_until_change(const Worker *worker, State from, Bell *bell, const struct timespec *timeout) {
  *bell = 1;
  if (worker->state == from)
    syscall(SYS_futex, bell, FUTEX_WAIT_PRIVATE, 1, timeout);
  *bell = 0;
}

static void *serve(void *self) {
  Worker *worker = self;
  cpu_set_t cores = {0};
  prctl(PR_SET_NAME, "toy-worker");
  while (worker->state != DISMISSED) {
    if (!poll_for_change(worker, IDLE, WORKER_POLLING, WORKER_YIELDS_AFTER))
      sleep_until_change(worker, IDLE, &worker->own_bell, NULL);
    if (!atomic_compare_exchange_strong(&worker->state, &(State){OFFERED}, WORKING))
      continue;
    const Team *team = worker->team;
    if (!CPU_EQUAL(&cores, &team->resources->cores)) {
      cores = team->resources->cores;
      sched_setaffinity(0, sizeof cores, &cores);
    }
    if (float_mode() != team->float_mode)
      set_float_mode(team->float_mode);
    team->job(team->data, worker->seat, worker - pool);
    set_state(worker, IDLE, &worker->callers_bell);
  }
  return NULL;
}

static bool start(Worker *worker, const Resources *resources) {
  worker->state = IDLE;
  // The host's signals belong to its own threads. Faults and profiling concern the thread that they hit.
  sigset_t blocked, callers;
  sigfillset(&blocked);
  static const int OWN_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
  for (size_t each = 0; each < sizeof OWN_SIGNALS / sizeof *OWN_SIGNALS; each++)
    sigdelset(&blocked, OWN_SIGNALS[each]);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, worker_stack());
  pthread_sigmask(SIG_SETMASK, &blocked, &callers);
  bool has_started = pthread_create(&worker->thread, &attributes, serve, worker) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  pthread_attr_destroy(&attributes);
  if (has_started) {
    worker->started_in = resources->process;
    __c11_atomic_fetch_max(&high_water, worker - pool + 1, memory_order_seq_cst);
    // It would otherwise queue behind a caller that is pinned to one core.
    pthread_setaffinity_np(worker->thread, sizeof resources->cores, &resources->cores);
  }
  return has_started;
}

static bool hire(Worker *worker, pid_t process) {
  pid_t employer = worker->hired_in;
  return employer != process && atomic_compare_exchange_strong(&worker->hired_in, &employer, process);
}

static void let_go(Worker *worker) { atomic_store_explicit(&worker->hired_in, 0, memory_order_release); }

void recruit(Team *team) {
  const Resources *resources = team->resources;
  // However many threads call, the pool grows no larger than one of them could use.
  Worker *end = pool + MAX(team->wanted, resources->usable - 1);
  for (Worker *worker = pool; worker < end && team->size < team->wanted; worker++) {
    if (!hire(worker, resources->process))
      continue;
    if (worker->started_in != resources->process && !start(worker, resources)) {
      team->wanted = team->size;
      let_go(worker);
      return;
    }
    worker->next_member = team->members;
    team->members = worker;
    worker->team = team;
    worker->seat = ++team->size;
    set_state(worker, OFFERED, &worker->own_bell);
  }
}

bool disband(Team *team, Time patience) {
  for (Worker *worker = team->members; worker; worker = worker->next_member)
    if (worker->state == OFFERED)
      atomic_compare_exchange_strong(&worker->state, &(State){OFFERED}, IDLE);
  for (Worker *worker; (worker = team->members);) {
    if (!poll_for_change(worker, WORKING, CALLER_POLLING, CALLER_POLLING)) {
      struct timespec timeout = {patience / SECOND, patience % SECOND};
      sleep_until_change(worker, WORKING, &worker->callers_bell, &timeout);
      if (worker->state == WORKING)
        return false;
    }
    team->members = worker->next_member;
    let_go(worker);
  }
  return true;
}

void end_idle_workers(void) {
  pid_t process = getpid();
  for (Worker *worker = pool; worker < pool + high_water; worker++) {
    if (!hire(worker, process))
      continue;
    if (worker->started_in == process) {
      set_state(worker, DISMISSED, &worker->own_bell);
      pthread_join(worker->thread, NULL);
      worker->started_in = 0;
    }
    let_go(worker);
  }
}

// Drives the runtime as compiled code would. The first argument names a scene.

#include "call.h"
#include "resources.h"
#include <assert.h>
#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TASKS = 97, CALLERS = 4, THREADS = 4, ROUNDS = 200 };

static Outcome call(Action *entry, void *data, int threads, bool (*should_stop)(void)) {
  Outcome outcome;
  run(&(Request){.entry = entry, .leaves = data, .threads = threads, .should_stop = should_stop}, &outcome);
  return outcome;
}

static void on_callers(void *(*caller)(void *)) {
  pthread_t threads[CALLERS];
  for (int each = 0; each < CALLERS; each++)
    pthread_create(&threads[each], NULL, caller, NULL);
  for (int each = 0; each < CALLERS; each++)
    pthread_join(threads[each], NULL);
}

// Gives how many workers the process has, after calling `visit` with the id of each.
static int workers(void (*visit)(pid_t)) {
  int count = 0;
  DIR *threads = opendir("/proc/self/task");
  for (struct dirent *thread; (thread = readdir(threads));) {
    char path[300], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", thread->d_name);
    FILE *file = fopen(path, "r");
    if (file && fgets(name, sizeof name, file) && strcmp(name, "toy-worker\n") == 0) {
      count++;
      if (visit)
        visit(atoi(thread->d_name));
    }
    if (file)
      fclose(file);
  }
  closedir(threads);
  return count;
}

// The counts are plain integers, so ThreadSanitizer sees whether loops are ordered as they must be.
typedef struct {
  int counts[TASKS];
  int failing_task;
} Tally;

static void count_tasks(void *captures, int64_t first, int64_t end) {
  Tally *tally = captures;
  for (int64_t task = first; task < end; task++) {
    size_t bytes = 1 + 100 * task;
    char *scratch = memset(allocate(bytes, 0), 1, bytes);
    if (task == tally->failing_task)
      fail(7, "task %d", (int)task);
    tally->counts[task] += scratch[bytes - 1];
    release(scratch);
  }
}

static void two_loops(void *tally) {
  parallel(count_tasks, tally, TASKS, false);
  parallel(count_tasks, tally, TASKS, true);
}

static void expect_every_task_once(int threads) {
  Tally tally = {.failing_task = -1};
  assert(call(two_loops, &tally, threads, NULL).ending == RETURNED);
  for (int task = 0; task < TASKS; task++)
    assert(tally.counts[task] == 2);
}

static void *call_and_fail(void *unused) {
  for (int round = 0; round < ROUNDS; round++) {
    expect_every_task_once(1 + round % THREADS);
    Outcome outcome = call(two_loops, &(Tally){.failing_task = round % TASKS}, THREADS, NULL);
    assert(outcome.ending == FAILED && outcome.site == 7 && atoi(outcome.message + 5) == round % TASKS);
    if (round % 50 == 0) {
      end_idle_workers();
      free_idle_memory();
    }
  }
  return unused;
}

static void callers_share_one_pool(void) {
  on_callers(call_and_fail);
  assert(attention == 0);
  assert(workers(NULL) < THREADS || workers(NULL) < thread_count(0));
}

// Each task waits for all the others, so every thread takes exactly one.
typedef struct {
  pthread_barrier_t barrier;
  void (*task)(void);
} Meeting;

static void attend_meeting(void *captures, int64_t first, int64_t end) {
  Meeting *meeting = captures;
  assert(end == first + 1);
  pthread_barrier_wait(&meeting->barrier);
  meeting->task();
}

static void hold_meeting(void *meeting) { parallel(attend_meeting, meeting, THREADS, true); }

static Outcome on_every_thread(void (*task)(void), bool (*should_stop)(void)) {
  Meeting meeting = {.task = task};
  pthread_barrier_init(&meeting.barrier, NULL, THREADS);
  // A meeting stalls the caller, after which a short loop would get no workers for a while.
  usleep(200 * 1000);
  return call(hold_meeting, &meeting, THREADS, should_stop);
}

static void nothing(void) {}

static void expect_rounding_up(void) {
  volatile double one = 1, tiny = 1e-30;
  assert(one + tiny > 1);
}

static void expect_rounding_to_nearest(void) {
  volatile double one = 1, tiny = 1e-30;
  assert(one + tiny == 1);
}

static void workers_round_as_the_caller_does(void) {
  on_every_thread(expect_rounding_to_nearest, NULL);
  fesetround(FE_UPWARD);
  on_every_thread(expect_rounding_up, NULL);
  fesetround(FE_TONEAREST);
  on_every_thread(expect_rounding_to_nearest, NULL);
}

static void spin(void) {
  if (current_part->worker == 0)
    ask_to_stop();
  // The caller has left its task, and learns of the request while it waits.
  while (current_part->worker != CALLER)
    if (attention)
      attend();
}

static bool agree(void) { return true; }

static void a_request_to_stop_reaches_every_thread(void) {
  assert(on_every_thread(spin, agree).ending == INTERRUPTED);
  expect_every_task_once(THREADS);
}

static sem_t frozen;

static void freeze(int signal) {
  sem_post(&frozen);
  for (;;)
    pause();
}

static void send_freeze(pid_t worker) {
  tgkill(getpid(), worker, SIGPROF);
  sem_wait(&frozen);
}

static void workers_that_never_begin_delay_nobody(void) {
  on_every_thread(nothing, NULL);
  sem_init(&frozen, 0, 0);
  signal(SIGPROF, freeze);
  assert(workers(send_freeze) == THREADS - 1);
  for (int round = 0; round < ROUNDS; round++)
    expect_every_task_once(THREADS);
}

static void the_count_follows_settings_and_affinity(void) {
  cpu_set_t all, one = {0};
  sched_getaffinity(0, sizeof all, &all);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  assert(thread_count(0) == 1);
  sched_setaffinity(0, sizeof all, &all);
  usleep(5000);
  int cores = CPU_COUNT(&all), quota = cgroup_quota("");
  assert(thread_count(0) == (cores < quota ? cores : quota));
  setenv("OMP_NUM_THREADS", "5,2", true);
  assert(thread_count(0) == 5);
  setenv("TOY_NUM_THREADS", "many", true);
  assert(thread_count(0) == 5);
  setenv("TOY_NUM_THREADS", "6", true);
  assert(thread_count(0) == 6 && thread_count(7) == 7);
}

static sem_t has_failed;

static void fail_or_stay(void) {
  if (current_part->worker != CALLER)
    fail(0, "");
  while (!attention) {
  }
  sem_post(&has_failed);
  pause();
}

static void *stay_in_a_failed_call(void *unused) {
  on_every_thread(fail_or_stay, NULL);
  return unused;
}

static void a_child_forgets_its_parents_calls(void) {
  sem_init(&has_failed, 0, 0);
  pthread_create(&(pthread_t){0}, NULL, stay_in_a_failed_call, NULL);
  sem_wait(&has_failed);
  if (fork() == 0) {
    expect_every_task_once(THREADS);
    _exit(attention);
  }
  int status;
  wait(&status);
  assert(status == 0);
}

static void print_quota(void) { printf("%d", cgroup_quota(".")); }

#define SCENE(name) {#name, name}

static const struct {
  const char *name;
  void (*play)(void);
} SCENES[] = {
    SCENE(callers_share_one_pool),
    SCENE(workers_round_as_the_caller_does),
    SCENE(a_request_to_stop_reaches_every_thread),
    SCENE(workers_that_never_begin_delay_nobody),
    SCENE(the_count_follows_settings_and_affinity),
    SCENE(a_child_forgets_its_parents_calls),
    SCENE(print_quota),
};

int main(int count, char **arguments) {
  alarm(120);
  for (size_t each = 0; each < sizeof SCENES / sizeof *SCENES; each++)
    if (strcmp(SCENES[each].name, arguments[1]) == 0) {
      SCENES[each].play();
      return 0;
    }
  return 2;
}

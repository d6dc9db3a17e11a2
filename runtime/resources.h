// What the system and the environment allow a call's threads.

#pragma once
#include <sched.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct {
  // Those that the calling thread or the process's main thread may run on.
  cpu_set_t cores;
  // How many of them the process's quota can keep busy.
  int usable;
  pid_t process;
} Resources;

// The calling thread's own record, as of its last `thread_count`.
const Resources *resources(void);

// How many threads a call may use, given its request's `threads`.
int thread_count(int requested);

// The size of a worker's stack, in bytes.
size_t worker_stack(void);

// How many cores the tightest cgroup quota over this process amounts to. `root` goes before each path.
int cgroup_quota(const char *root);

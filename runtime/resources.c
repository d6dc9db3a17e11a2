#include "resources.h"
#include "call.h"
#include "clock.h"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

// The system's answers can change, and are kept just long enough that asking costs a short call nothing.
static const Time AFFINITY_LIFETIME = MILLISECOND, QUOTA_LIFETIME = SECOND;

enum { USUAL_WORKER_STACK = 8 << 20, LEAST_WORKER_STACK = 256 << 10 };

// Reads the digits at `*text`, after any blanks, and moves past them. Without any it gives 0.
// `strtol` would tie the code to the C library whose headers it was compiled with.
static int read_number(const char **text) {
  int64_t number = 0;
  for (*text += strspn(*text, " \t"); **text >= '0' && **text <= '9'; ++*text)
    number = MIN(number * 10 + (**text - '0'), INT_MAX);
  return number;
}

static int number_in_variable(const char *name) {
  const char *text = getenv(name);
  return text ? read_number(&text) : 0;
}

// The first two numbers of a file. One that is missing, or is written `max` or -1, is 0.
static void read_pair(const char *folder, const char *name, int pair[2]) {
  char path[PATH_MAX + 32], line[64] = "";
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  const char *text = file && fgets(line, sizeof line, file) ? line : "";
  pair[0] = read_number(&text);
  pair[1] = read_number(&text);
  if (file)
    fclose(file);
}

static int quota_of_group(const char *folder, bool is_version_2) {
  int quota[2], period[2];
  if (is_version_2) {
    read_pair(folder, "cpu.max", quota);
    period[0] = quota[1];
  } else {
    read_pair(folder, "cpu.cfs_quota_us", quota);
    read_pair(folder, "cpu.cfs_period_us", period);
  }
  return quota[0] && period[0] ? (quota[0] - 1) / period[0] + 1 : INT_MAX;
}

// A group is bound by those above it. In a container, only the last of these folders may exist.
static int quota_of_ancestors(const char *root, bool is_version_2, const char *group) {
  char folder[PATH_MAX];
  int mount = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s", root, is_version_2 ? "" : "/cpu");
  snprintf(folder + mount, sizeof folder - mount, "%s/", strcmp(group, "/") ? group : "");
  int least = INT_MAX;
  for (char *slash; (slash = strrchr(folder + mount, '/'));) {
    *slash = '\0';
    int quota = quota_of_group(folder, is_version_2);
    least = MIN(least, quota);
  }
  return least;
}

static bool lists_cpu(char *controllers) {
  for (char *name; (name = strsep(&controllers, ","));)
    if (strcmp(name, "cpu") == 0)
      return true;
  return false;
}

int cgroup_quota(const char *root) {
  char line[PATH_MAX];
  snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
  FILE *groups = fopen(line, "re");
  int least = INT_MAX;
  // Each line is `NUMBER:CONTROLLERS:GROUP`, and version 2's lists no controller.
  while (groups && fgets(line, sizeof line, groups)) {
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    bool is_version_2 = group && !*controllers;
    int quota = is_version_2 || (group && lists_cpu(controllers)) ? quota_of_ancestors(root, is_version_2, group) : INT_MAX;
    least = MIN(least, quota);
  }
  if (groups)
    fclose(groups);
  return least;
}

static int recent_quota(Time time) {
  static atomic_int quota;
  static _Atomic Time expiry;
  if (time >= expiry) {
    quota = cgroup_quota("");
    expiry = time + QUOTA_LIFETIME;
  }
  return quota;
}

static _Thread_local Resources known;
static _Thread_local Time known_expiry;

static void survey(void) {
  Time time = now();
  pid_t process = getpid();
  if (time < known_expiry && process == known.process)
    return;
  known_expiry = time + AFFINITY_LIFETIME;
  known.process = process;
  cpu_set_t mains = {0};
  CPU_ZERO(&known.cores);
  sched_getaffinity(0, sizeof known.cores, &known.cores);
  sched_getaffinity(process, sizeof mains, &mains);
  CPU_OR(&known.cores, &known.cores, &mains);
  // The sets stay empty on a machine that has more cores than they can name.
  int cores = CPU_COUNT(&known.cores), quota = recent_quota(time);
  known.usable = MIN(cores ? cores : MOST_THREADS, MIN(quota, MOST_THREADS));
}

const Resources *resources(void) { return &known; }

int threads_in_environment(void) {
  int count = number_in_variable("TOY_NUM_THREADS");
  if (count == 0)
    count = number_in_variable("OMP_NUM_THREADS");
  return count ? count : ONE_FOR_EACH_CORE;
}

int thread_count(int requested) {
  int count = requested == AS_THE_ENVIRONMENT_SAYS ? threads_in_environment() : requested;
  if (count != 1)
    survey();
  return count > 0 ? MIN(count, MOST_THREADS) : known.usable;
}

size_t worker_stack(void) {
  const char *text = getenv("OMP_STACKSIZE"), *units = "BKMG";
  size_t size = text ? read_number(&text) : 0;
  if (size == 0)
    return USUAL_WORKER_STACK;
  char letter = text[strspn(text, " \t")];
  const char *unit = letter ? strchr(units, letter & ~('a' - 'A')) : NULL;
  size <<= 10 * (unit ? unit - units : 1);
  return MAX(size, LEAST_WORKER_STACK);
}

// What only libraries and executables need.

#include "call.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/resource.h>

// The text on either side of a message. The compiler makes a table of them from `toy.sites`.
typedef struct {
  const char *before, *after;
} Site;

// The bodies of the exported C function and of an executable's `main`.
int run_for_library(Action *entry, void *leaves, const Site *sites) SYMBOL(run_for_library);
int run_for_executable(Action *entry, void *leaves, const Site *sites) SYMBOL(run_for_executable);
// The body of `toy_free`.
void free_result(void *buffer) SYMBOL(free_result);

// Weak, so that the objects and libraries of one program share the text.
#define SHARED __attribute__((weak, visibility("default")))

SHARED _Thread_local char toy_last_error_text[2048];

SHARED const char *toy_last_error(void) { return toy_last_error_text; }

static void describe(const Outcome *outcome, const Site *sites) {
  char *text = toy_last_error_text;
  size_t room = sizeof toy_last_error_text;
  if (outcome->ending == UNWRITTEN) {
    snprintf(text, room, "error: cannot write the program's output: %s", strerror(outcome->code));
    return;
  }
  Site site = sites[outcome->site];
  if (outcome->ending == EXITED)
    snprintf(text, room, "%sthe program called exit(%d)%s", site.before, outcome->code, site.after);
  else
    snprintf(text, room, "%s%s%s", site.before, outcome->message, site.after);
}

// What precedes a result that a call allocates. A call that fails frees them through this list.
typedef struct Result {
  _Alignas(CACHE_LINE) struct Result *earlier;
  void *memory;
} Result;

static void *add_result(void *list, int64_t number, size_t bytes) {
  // Unlike malloc, glibc's aligned_alloc takes fresh pages for a large result every time.
  void *memory = malloc(CACHE_LINE + sizeof(Result) + bytes);
  if (!memory)
    return NULL;
  prefer_huge_pages(memory, bytes);
  Result **latest = list, *result = __builtin_align_up(memory, CACHE_LINE);
  *result = (Result){*latest, memory};
  *latest = result;
  return result + 1;
}

void free_result(void *buffer) {
  if (buffer)
    free(((Result *)buffer)[-1].memory);
}

int run_for_library(Action *entry, void *leaves, const Site *sites) {
  Outcome outcome;
  Result *results = NULL;
  run(&(Request){.entry = entry, .leaves = leaves, .results = {add_result, &results}}, &outcome);
  if (outcome.ending == RETURNED)
    return 0;
  describe(&outcome, sites);
  for (Result *earlier; results; results = earlier) {
    earlier = results->earlier;
    free(results->memory);
  }
  return outcome.ending;
}

// Linux leaves at least 128 MiB free below the main thread's stack, so it may grow to 120.
static void enlarge_stack(void) {
  struct rlimit limits;
  getrlimit(RLIMIT_STACK, &limits);
  limits.rlim_cur = MIN(MAX(limits.rlim_cur, 120 << 20), limits.rlim_max);
  setrlimit(RLIMIT_STACK, &limits);
  // An emulator may ignore the request. The C library is not asked, as musl counts only what is in use.
  getrlimit(RLIMIT_STACK, &limits);
  // The program's name is the topmost thing on the stack.
  set_stack(getauxval(AT_EXECFN), limits.rlim_cur);
}

int run_for_executable(Action *entry, void *leaves, const Site *sites) {
  enlarge_stack();
  Outcome outcome;
  run(&(Request){.entry = entry, .leaves = leaves}, &outcome);
  if (outcome.ending == RETURNED || outcome.ending == EXITED)
    return outcome.code;
  describe(&outcome, sites);
  fprintf(stderr, "%s\n", toy_last_error_text);
  return 1;
}

// What a host calls. build.rs makes the Rust declarations from this file.

#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// No C or Toy function can have such a name. Dumps hold the names, so they never change.
#define SYMBOL(name) __asm__("rt." #name)

// Where a program prints. Without `write`, that is C's standard output.
typedef struct {
  // Gives false if it has failed, which stops the program.
  bool (*write)(void *sink, const char *bytes, size_t count);
  void *sink;
} Output;

// Provides the memory of the results that have run-time sizes, which `number` counts.
typedef struct {
  // Gives null if it cannot, which stops the program.
  void *(*allocate)(void *owner, int64_t number, size_t bytes);
  void *owner;
} Allocator;

typedef struct {
  // Takes one pointer for each leaf of the parameters and results, and for each run-time size.
  void (*entry)(void *leaves);
  void *leaves;
  // Or one of the two below.
  int threads;
  Output output;
  Allocator results;
  // If given, it is asked on the calling thread after `ask_to_stop`.
  bool (*should_stop)(void);
} Request;

enum { AS_THE_ENVIRONMENT_SAYS = 0, ONE_FOR_EACH_CORE = -1 };

// What `TOY_NUM_THREADS` or `OMP_NUM_THREADS` asks for, or else ONE_FOR_EACH_CORE.
int threads_in_environment(void) SYMBOL(threads_in_environment);

typedef enum { RETURNED, FAILED, EXITED, UNWRITTEN, INTERRUPTED } Ending;

typedef struct {
  Ending ending;
  // Where the program failed or exited: an index into the module's `toy.sites`.
  int site;
  // The exit code, or the `errno` of a write.
  int code;
  // Set only if the program failed.
  char message[1024];
} Outcome;

void run(const Request *request, Outcome *outcome) SYMBOL(run);

// Has a running call consult its `should_stop`. A signal handler may call it.
void ask_to_stop(void) SYMBOL(ask_to_stop);
// Whether `ask_to_stop` was called since this last was.
bool was_asked_to_stop(void) SYMBOL(was_asked_to_stop);

// Any thread may call these at any time. They spare what a running call is using.
void free_idle_memory(void) SYMBOL(free_idle_memory);
void end_idle_workers(void) SYMBOL(end_idle_workers);

// The address of a symbol that compiled code uses, for the JIT. The list ends with a null name.
typedef struct {
  const char *name;
  const void *address;
} Export;
const Export *exports(void) SYMBOL(exports);

// A call in progress, as the runtime's own files see it.

#pragma once
#include "program.h"
#include <setjmp.h>

#define CACHE_LINE 64

enum { MOST_THREADS = 512 };

// The number of the thread that made the call. The pool's workers are numbered from 0.
enum { CALLER = -1 };

typedef struct {
  const Request *request;
  Outcome *outcome;
  // Set by the first thread to fail or exit, which alone writes the outcome.
  atomic_bool has_ended;
  // To standard output.
  bool has_printed;
  // 0 until the first parallel loop.
  int threads;
} Call;

// One thread's part in a call.
typedef struct Part {
  Call *call;
  int worker;
  bool is_in_parallel_loop;
  // Where `abandon` goes.
  jmp_buf *escape;
  // Null until the first allocation.
  struct Arena *arena;
  // Set along with `arena`, so that a program that allocates nothing links none of that code.
  void (*return_arena)(struct Part *);
} Part;

extern _Thread_local Part *current_part;

typedef void Action(void *data);

// Runs `action` as this thread's part in `call`.
void take_part(Call *call, int worker, Action *action, void *data);
// Runs `action`, and returns even if it is abandoned.
void attempt(Action *action, void *data);
// Leaves the innermost `attempt`.
_Noreturn void abandon(void);

// On the calling thread, ends the call if the host wants that.
void consult_host(Call *call);

// Does nothing unless there are many bytes.
void prefer_huge_pages(void *memory, size_t bytes);

// Says that this thread's stack has `bytes` below `top`.
void set_stack(uintptr_t top, size_t bytes);

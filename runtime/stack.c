// Finds the limit on the stack that recursion.c checks.

#include "call.h"
#include <pthread.h>
#include <sys/param.h>

enum {
  // What an unlimited stack counts as.
  MOST_STACK = 1 << 30,
  // A quarter of the stack, up to this, is left for calls that are not checked.
  MOST_SPARE = 1 << 20,
  // Without /proc the main thread's stack cannot be measured. It is rarely smaller.
  LEAST_STACK = 768 << 10,
};

static _Thread_local uintptr_t limit;

void set_stack(uintptr_t top, size_t bytes) {
  bytes = MIN(bytes, MOST_STACK);
  limit = top - bytes + MIN(bytes / 4, MOST_SPARE);
}

uintptr_t stack_limit(void) {
  if (limit)
    return limit;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void *bottom;
    size_t bytes;
    pthread_attr_getstack(&attributes, &bottom, &bytes);
    pthread_attr_destroy(&attributes);
    set_stack((uintptr_t)bottom + bytes, bytes);
  } else {
    set_stack((uintptr_t)&attributes, LEAST_STACK);
  }
  return limit;
}
